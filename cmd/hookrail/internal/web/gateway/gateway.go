// Package gateway takes events over HTTP and answers with their decisions.
package gateway

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/headers"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/web/access"
)

//go:embed openapi.json
var openAPI []byte

// Gateway serves POST /v1/events and its OpenAPI description.
type Gateway struct {
	client *agentclient.Client
	tokens *access.Tokens
	// room counts the bytes held for requests.
	room *semaphore.Weighted
	// ioTimeout is how long a caller has to send its event, and again to read the decision.
	ioTimeout time.Duration
}

// New returns a gateway that sends events through client, under each request's own tenant and agent.
func New(client *agentclient.Client, tokens *access.Tokens) *Gateway {
	return &Gateway{client: client, tokens: tokens, room: semaphore.NewWeighted(maxHeldBytes), ioTimeout: 30 * time.Second}
}

// Mount adds the gateway's routes to mux.
func (g *Gateway) Mount(mux *http.ServeMux) {
	mux.HandleFunc("POST /v1/events", g.serveEvent)
	mux.HandleFunc("GET /v1/openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(openAPI)
	})
}

func (g *Gateway) serveEvent(w http.ResponseWriter, r *http.Request) {
	// Setting a deadline fails only on a connection that is already gone.
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(g.ioTimeout))
	if err := g.tokens.CheckOrigin(r); err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	grant, err := g.tokens.Agent(r, "Authorization")
	if err != nil {
		w.Header().Set("WWW-Authenticate", `Bearer realm="hookrail"`)
		http.Error(w, err.Error(), http.StatusUnauthorized)
		return
	}
	// The SDK tells the mode by this header, and takes no quotes around it.
	for i, version := range r.Header["Ce-Specversion"] {
		r.Header["Ce-Specversion"][i] = headers.Attribute(version)
	}
	held := lease{room: g.room}
	defer held.release()
	decision, status := g.answer(r, grant, &held)
	_ = connection.SetWriteDeadline(time.Now().Add(g.ioTimeout))
	writeDecision(r.Context(), w, status, &decision, modeOf(r.Header))
}

func (g *Gateway) answer(r *http.Request, grant access.Grant, held *lease) (bus.Decision, int) {
	// An after event is owed its record even if the caller hangs up.
	ctx := context.WithoutCancel(r.Context())
	body, unread := held.read(r)
	text := structured(ctx, r.Header, body)
	event, bad := bus.ParseEvent(text)
	if errors.Is(unread, errNoRoom) {
		return event.Denied(bus.CodeOverloaded, "The gateway is overloaded. Try again shortly."), http.StatusOK
	}
	if err := cmp.Or(unread, readSender(r.URL.RawQuery, grant, event)); err != nil {
		return event.Refused(err), http.StatusOK
	}
	if err := grant.Bind(event); err != nil {
		return event.Denied(bus.CodePolicy, "The event was refused: "+err.Error()+"."), http.StatusForbidden
	}
	if event.Tenant == "" || event.Agent == "" {
		return event.Refused(errors.New("the URL must name its sender, as in ?tenant=acme&agent=support-bot")), http.StatusOK
	}
	if bad == nil {
		return g.client.Decide(ctx, event), http.StatusOK
	}
	// A worker sees a bad event only to record it: the refusal stands whatever it says.
	refusal := event.Refused(bad)
	refusal.Config = g.client.DecideRaw(ctx, event.Tenant, event.Agent, cmp.Or(event.Point, bus.BeforeTool), text).Config
	return refusal, http.StatusOK
}

func readSender(rawQuery string, grant access.Grant, event *bus.Event) error {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return errors.New("the URL's query is malformed")
	}
	for _, name := range []string{"tenant", "agent"} {
		if len(query[name]) > 1 {
			return fmt.Errorf("the URL gives %s twice", name)
		}
	}
	event.Tenant, event.Agent = query.Get("tenant"), query.Get("agent")
	// A default is a name that the caller did not choose, so the token's replaces it and is no conflict.
	for _, name := range query["default"] {
		switch name {
		case "tenant":
			event.Tenant = cmp.Or(grant.Tenant, event.Tenant)
		case "agent":
			event.Agent = cmp.Or(grant.Agent, event.Agent)
		case "user":
			event.Run.User = cmp.Or(grant.User, event.Run.User)
		}
	}
	return nil
}
