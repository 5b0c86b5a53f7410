package access

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

var (
	errOtherSite = errors.New("requests made by another site's page are refused")
	errOtherHost = errors.New("with no tokens, the Host header must be localhost or a loopback address")
)

// CheckListen returns an error if a server on address, a HOST:PORT, needs tokens and has none.
func (t *Tokens) CheckListen(address string) error {
	if t == nil && !IsLoopback(address) {
		return fmt.Errorf("other machines can reach %q: give --tokens FILE, or listen on 127.0.0.1", address)
	}
	return nil
}

// CheckOrigin returns an error if another site's page made the request. GET, HEAD
// and OPTIONS pass, as such a page cannot read their answers: they must change nothing.
func (t *Tokens) CheckOrigin(r *http.Request) error {
	// A page whose name was rebound to 127.0.0.1 looks same-origin, but still sends its own name.
	if t == nil && !IsLoopback(r.Host) {
		return errOtherHost
	}
	if http.NewCrossOriginProtection().Check(r) != nil {
		return errOtherSite
	}
	return nil
}

// Protect answers 403 to the requests that CheckOrigin refuses.
func (t *Tokens) Protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := t.CheckOrigin(r); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// IsLoopback takes a host with or without a port. It resolves no name, as the answer could change after the check.
func IsLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && address.IsLoopback())
}
