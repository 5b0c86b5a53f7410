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
	// tokenHeader is not Authorization, which carries the provider's key.
	tokenHeader = "Hookrail-Token" //nolint:gosec // A header's name.
	maxCalls    = 1024
)

// Config says where calls go and whose they are.
type Config struct {
	Upstream *url.URL
	// Client names the tenant and the agent, and Run is the run, of a call whose token or header does not.
	Client agentclient.Options
	Run    bus.Run
	// Tokens is nil for a proxy on loopback that needs none.
	Tokens      *access.Tokens
	PassStreams bool
	Unchecked   []string
	Log         *slog.Logger
}

// ParseUpstream reads a provider's address. Its errors do not quote it, as it could hold a key.
func ParseUpstream(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("it must be an http or https URL, such as https://api.openai.com")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("it must have no login, query or fragment: callers send their own keys")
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
	// lanes has at most one entry for each token, and one for the configured names.
	lanes map[caller]*lane
}

type caller struct{ tenant, agent string }

// lane carries the calls of one tenant and agent.
type lane struct {
	client    *agentclient.Client
	transport *modelapi.Transport
	forward   *httputil.ReverseProxy
}

// New returns a proxy on a connection that the caller keeps.
func New(conn *nats.Conn, config Config) (*Proxy, error) {
	base := http.DefaultTransport.(*http.Transport).Clone()
	base.MaxIdleConns, base.MaxIdleConnsPerHost = maxCalls, maxCalls
	p := &Proxy{config: config, conn: conn, base: base, slots: make(chan struct{}, maxCalls), room: semaphore.NewWeighted(maxHeldBytes), lanes: map[caller]*lane{}}
	if _, err := p.laneOf(access.Grant{}); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Proxy) laneOf(grant access.Grant) (*lane, error) {
	options := p.config.Client
	options.Tenant, options.Agent = cmp.Or(grant.Tenant, options.Tenant), cmp.Or(grant.Agent, options.Agent)
	key := caller{options.Tenant, options.Agent}
	p.mu.Lock()
	defer p.mu.Unlock()
	if l, ok := p.lanes[key]; ok {
		return l, nil
	}
	client, err := agentclient.New(p.conn, options)
	if err != nil {
		return nil, err
	}
	transport, err := modelapi.NewTransport(client, modelapi.Options{Base: p.base, PassStreams: p.config.PassStreams, Unchecked: p.config.Unchecked})
	if err != nil {
		return nil, errors.Join(err, client.Close(context.Background()))
	}
	p.lanes[key] = &lane{client, transport, &httputil.ReverseProxy{
		Rewrite: p.rewrite, Transport: transport, ErrorHandler: p.unreachable,
		ErrorLog: slog.NewLogLogger(p.config.Log.Handler(), slog.LevelDebug),
	}}
	return p.lanes[key], nil
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := p.config.Tokens.CheckOrigin(r); err != nil {
		refuse(w, http.StatusForbidden, "forbidden", err)
		return
	}
	grant, err := p.config.Tokens.Agent(r, tokenHeader)
	if err != nil {
		refuse(w, http.StatusUnauthorized, "unauthorized", err)
		return
	}
	if err := checkUser(r, grant); err != nil {
		refuse(w, http.StatusForbidden, "forbidden", err)
		return
	}
	l, err := p.laneOf(grant)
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
	l.forward.ServeHTTP(w, r)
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
	for _, l := range p.lanes {
		l.transport.Wait()
		errs = append(errs, l.client.Close(ctx))
	}
	p.base.CloseIdleConnections()
	return errors.Join(errs...)
}
