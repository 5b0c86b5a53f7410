package agentclient

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hookrail/hookrail/bus"
)

// Gateway says where an HTTP gateway is, and how to sign in.
type Gateway struct {
	// URL is the gateway's address, such as https://hooks.example.org. Plain HTTP is for loopback only.
	URL string
	// Token is an agent's token from the gateway's tokens file.
	Token string
	// TLS, if set, replaces the system's roots, or adds a client certificate.
	TLS *tls.Config
}

const errNoGateway outage = "the gateway cannot be reached"

type gatewayClient struct {
	events *url.URL
	token  string
	http   *http.Client
}

// ConnectGateway returns a client that sends its events over HTTP, and so needs no NATS
// credentials. It makes no request yet. FailOpen covers a gateway that is absent, and
// not one that answers that the workers are.
func ConnectGateway(gateway Gateway, options Options) (*Client, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	address, err := gateway.address()
	if err != nil {
		return nil, err
	}
	if strings.ContainsFunc(gateway.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the gateway's token must be ASCII with no spaces")
	}
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	client := &Client{options: options, gateway: &gatewayClient{address.JoinPath("v1/events"), gateway.Token, &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: gateway.TLS.Clone(), MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute,
			// Without pings, every call would wait on a connection that died while a laptop slept.
			ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: 15 * time.Second},
		},
		// A redirect would take the token and the event elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}}
	client.observed = newObserveQueue(client)
	return client, nil
}

func (g Gateway) address() (*url.URL, error) {
	address, err := url.Parse(g.URL)
	if err != nil || address.Host == "" || address.User != nil || address.Scheme != "https" && address.Scheme != "http" {
		return nil, errors.New("the gateway's URL is not valid; it should look like https://hooks.example.org")
	}
	if ip, _ := netip.ParseAddr(address.Hostname()); address.Scheme == "http" && !ip.IsLoopback() && address.Hostname() != "localhost" {
		return nil, errors.New("the gateway's URL must start with https://, unless it is on this machine")
	}
	return address, nil
}

// post makes one request, and waits for it until the deadline: the gateway itself resends after a worker's silence.
func (g *gatewayClient) post(ctx context.Context, event *bus.Event, body []byte, deadline time.Time) (*nats.Msg, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	address, query := *g.events, g.events.Query()
	query.Set("tenant", event.Tenant)
	query.Set("agent", event.Agent)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/cloudevents+json")
	if g.token != "" {
		request.Header.Set("Authorization", "Bearer "+g.token)
	}
	response, err := g.http.Do(request)
	if err != nil {
		return nil, requestFailure(ctx, errors.Unwrap(err))
	}
	defer func() { _ = response.Body.Close() }()
	switch status := response.StatusCode; {
	case status == http.StatusOK, status == http.StatusForbidden && strings.Contains(response.Header.Get("Content-Type"), "cloudevents"):
		// A decision that is cut off cannot be read, which is a denial and no outage.
		decision, _ := io.ReadAll(io.LimitReader(response.Body, 2*bus.MaxEventBytes))
		return &nats.Msg{Data: decision}, nil
	case status == http.StatusUnauthorized:
		return nil, errors.New("the gateway needs an agent's token, and got none that it knows")
	case status == http.StatusBadGateway, status == http.StatusServiceUnavailable, status == http.StatusGatewayTimeout:
		return nil, fmt.Errorf("%w: HTTP status %d", errNoGateway, status)
	}
	return nil, fmt.Errorf("the gateway answered with HTTP status %d", response.StatusCode)
}

// requestFailure counts only the network's failures as outages. A peer that TLS refuses, or that refuses us, is there.
func requestFailure(ctx context.Context, err error) error {
	network, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case ctx.Err() != nil:
		return errNoAnswer
	case isNetwork && network.Op != "remote error", errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w: %w", errNoGateway, err)
	}
	return fmt.Errorf("the request to the gateway failed: %w", err)
}
