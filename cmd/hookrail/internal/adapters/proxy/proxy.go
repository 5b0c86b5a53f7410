// Package proxy serves modelapi's transport as a base URL, for SDKs in any language.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/propagation"
	"golang.org/x/sync/semaphore"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/agentclient/modelapi"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/headers"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/web/access"
)

const (
	// tokenHeader is not Authorization, which carries the provider's key unless the proxy holds that.
	tokenHeader = "Hookrail-Token" //nolint:gosec // A header's name.
	maxCalls    = 1024
)

// Config says where calls go and whose they are.
type Config struct {
	Upstream *url.URL
	// Key, if set, is the provider's. Callers then give their token where their SDK puts a key.
	Key string
	// Client names the tenant and the agent, and Run is the run, of a call whose token or header does not.
	Client agentclient.Options
	Run    bus.Run
	// Tokens is nil for a proxy on loopback that needs none.
	Tokens *access.Tokens
	// Transport is for each call. Its Base is set by the proxy.
	Transport modelapi.Options
	Log       *slog.Logger
}

// ParseUpstream reads a provider's address. Its errors do not quote it, as it could hold a key.
func ParseUpstream(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("it must be an http or https URL, such as https://api.openai.com")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("it must have no login, query or fragment: a key comes from the caller, or from --upstream-key")
	}
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), ""
	return u, nil
}

// Proxy is an http.Handler.
type Proxy struct {
	config Config
	conn   *nats.Conn
	base   *http.Transport
	slots  chan struct{}
	room   *semaphore.Weighted

	mu sync.Mutex
	// senders has at most one entry for each token, and one for the configured names.
	senders map[caller]*sender
}

type caller struct{ tenant, agent string }

// sender carries the calls of one tenant and agent.
type sender struct {
	client    *agentclient.Client
	transport *modelapi.Transport
	forward   *httputil.ReverseProxy
}

// New returns a proxy on a connection that the caller keeps.
func New(conn *nats.Conn, config Config) (*Proxy, error) {
	base := http.DefaultTransport.(*http.Transport).Clone()
	base.MaxIdleConns, base.MaxIdleConnsPerHost = maxCalls, maxCalls
	if config.Transport.Base = base; config.Key != "" {
		config.Transport.Base = keyHolder{base, config.Key}
	}
	p := &Proxy{config: config, conn: conn, base: base, slots: make(chan struct{}, maxCalls), room: semaphore.NewWeighted(maxHeldBytes), senders: map[caller]*sender{}}
	if _, err := p.senderOf(access.Grant{}); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Proxy) senderOf(grant access.Grant) (*sender, error) {
	options := p.config.Client
	options.Tenant, options.Agent = cmp.Or(grant.Tenant, options.Tenant), cmp.Or(grant.Agent, options.Agent)
	key := caller{options.Tenant, options.Agent}
	p.mu.Lock()
	defer p.mu.Unlock()
	if s, ok := p.senders[key]; ok {
		return s, nil
	}
	client, err := agentclient.New(p.conn, options)
	if err != nil {
		return nil, err
	}
	transport, err := modelapi.NewTransport(client, p.config.Transport)
	if err != nil {
		return nil, errors.Join(err, client.Close(context.Background()))
	}
	p.senders[key] = &sender{client, transport, &httputil.ReverseProxy{
		Rewrite: p.rewrite, Transport: transport, ErrorHandler: p.unreachable,
		ErrorLog: slog.NewLogLogger(p.config.Log.Handler(), slog.LevelDebug),
	}}
	return p.senders[key], nil
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := p.config.Tokens.CheckOrigin(r); err != nil {
		refuse(w, http.StatusForbidden, "forbidden", err)
		return
	}
	grant, err := p.config.Tokens.Agent(r, p.tokenHeaderOf(r))
	if err != nil {
		refuse(w, http.StatusUnauthorized, "unauthorized", err)
		return
	}
	if err := checkUser(r, grant); err != nil {
		refuse(w, http.StatusForbidden, "forbidden", err)
		return
	}
	s, err := p.senderOf(grant)
	if err != nil {
		refuse(w, http.StatusForbidden, string(bus.CodeUnreachable), err)
		return
	}
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	default:
		refuse(w, http.StatusTooManyRequests, string(bus.CodeOverloaded), errors.New("the proxy is at its limit of 1,024 calls at once"))
		return
	}
	// Room is only taken as bytes arrive, but a request that cannot fit now is told so before it is read.
	expected := min(max(r.ContentLength, 0), bus.MaxEventBytes)
	if !p.room.TryAcquire(expected) {
		refuse(w, http.StatusTooManyRequests, string(bus.CodeOverloaded), errNoRoom)
		return
	}
	p.room.Release(expected)
	body := &meteredBody{ReadCloser: r.Body, control: http.NewResponseController(w), room: p.room}
	defer body.release()
	run := p.config.Run
	run.User = cmp.Or(grant.User, run.User)
	ctx := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
	r = r.WithContext(agentclient.WithRun(ctx, run))
	r.Body = body
	s.forward.ServeHTTP(w, r)
}

func (p *Proxy) tokenHeaderOf(r *http.Request) string {
	if p.config.Key != "" && r.Header.Get(tokenHeader) == "" {
		for _, name := range slices.Backward(keyHeaders[:]) {
			if r.Header.Get(name) != "" {
				return name
			}
		}
	}
	return tokenHeader
}

// checkUser makes the run's header name the user that the token is bound to, unless it claims another.
func checkUser(r *http.Request, grant access.Grant) error {
	values := r.Header.Values(modelapi.RunHeader)
	if grant.User == "" || len(values) != 1 {
		return nil // The transport refuses a header that is given twice.
	}
	text := headers.Run(values[0])
	run, err := bus.ParseRun(text)
	if err != nil {
		return fmt.Errorf("the %s header: %w", modelapi.RunHeader, err)
	}
	if err := grant.Bind(&bus.Event{Data: bus.Data{Run: run}}); err != nil {
		return err
	}
	bound, err := bus.WithMember(text, "user", bus.String(grant.User))
	r.Header.Set(modelapi.RunHeader, string(bound))
	return err
}

func refuse(w http.ResponseWriter, status int, code string, err error) {
	modelapi.WriteError(w, status, code, "Hookrail refused the call: "+err.Error()+".")
}

// rewrite takes the host from the configuration alone, whatever the request names.
func (p *Proxy) rewrite(r *httputil.ProxyRequest) {
	upstream := *p.config.Upstream
	// OpenAI's base URL ends with /v1, and users give it here and to their SDK alike.
	if strings.HasPrefix(r.In.URL.Path, "/v1/") {
		upstream.Path = strings.TrimSuffix(upstream.Path, "/v1")
	}
	r.SetURL(&upstream)
}

func (p *Proxy) unreachable(w http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() != nil {
		return
	}
	p.config.Log.Warn("the provider cannot be reached", "error", err)
	modelapi.WriteError(w, http.StatusBadGateway, "provider_error", "Hookrail could not reach the provider: "+err.Error()+".")
}

// Close waits for the after events of calls that have ended. The server must have stopped.
func (p *Proxy) Close(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var errs []error
	for _, s := range p.senders {
		s.transport.Wait()
		errs = append(errs, s.client.Close(ctx))
	}
	p.base.CloseIdleConnections()
	return errors.Join(errs...)
}
