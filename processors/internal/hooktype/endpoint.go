package hooktype

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"syscall"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
)

// connections outlive a reload. Go's default of two idle ones to a host would
// have a busy worker open a new one for most calls.
var connections = sync.OnceValue(func() *http.Transport {
	return &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Minute,
		TLSHandshakeTimeout: 10 * time.Second, MaxResponseHeaderBytes: 64 << 10}
})

// Endpoint is an HTTP service that a hook asks.
type Endpoint struct{ URL *url.URL }

// ParseEndpoint reads a hook's setting `url`.
func ParseEndpoint(address string) (Endpoint, error) {
	parsed, err := url.Parse(address)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Hostname() == "" {
		return Endpoint{}, errors.New("url must be an http or https address, such as http://127.0.0.1:8090/hook")
	}
	return Endpoint{parsed}, nil
}

// Post returns the headers and body of a successful answer. Its errors may be shown: they quote no address or content.
func (e Endpoint) Post(ctx context.Context, header http.Header, body []byte) (http.Header, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.URL.String(), bytes.NewReader(body))
	if err != nil {
		return nil, nil, unreachable(err)
	}
	request.Header = header
	if password, _ := e.URL.User.Password(); e.URL.User != nil && header.Get("Authorization") == "" {
		request.SetBasicAuth(e.URL.User.Username(), password)
	}
	// Unlike a client, a transport follows no redirect.
	response, err := connections().RoundTrip(request)
	if err != nil {
		return nil, nil, unreachable(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err = readAnswer(response)
	return response.Header, body, err
}

func readAnswer(response *http.Response) ([]byte, error) {
	switch response.StatusCode / 100 {
	case 2:
	case 3:
		return nil, processors.Failf("it answered with a redirect (HTTP %d), which is not followed", response.StatusCode)
	default:
		return nil, processors.Failf("it answered with HTTP %d", response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, bus.MaxEventBytes+1))
	switch {
	case err != nil:
		return nil, processors.Failf("its answer was cut off")
	case len(body) > bus.MaxEventBytes:
		return nil, processors.Failf("its answer is over the limit of 32 MiB")
	}
	return body, nil
}

// unreachable words the cause itself, as the network's errors hold addresses and may echo the request.
func unreachable(err error) error {
	cause := "the connection failed, or what came back was not HTTP"
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		cause = errno.Error()
	} else if _, ok := errors.AsType[*net.DNSError](err); ok {
		cause = "its host name was not found"
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		cause = "its TLS certificate is not trusted"
	} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		cause = "it closed the connection with no answer"
	}
	return processors.Failf("it could not be reached: %s", cause)
}
