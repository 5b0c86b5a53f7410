// Package console serves the operators' web console: static files, and the JSON API that they call.
package console

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/web/access"
	"github.com/hookrail/hookrail/processors/state"
)

//go:embed static
var embedded embed.FS

const (
	root = "/console/"
	// With Trusted Types required and none allowed, the browser refuses to parse any string as markup.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

	maxBodyBytes = 16 << 10
	patience     = 30 * time.Second
)

// Console holds nothing but the totals behind its charts, and does no work between requests.
type Console struct {
	conn    *nats.Conn
	js      jetstream.JetStream
	store   *state.Store
	history *history

	tokens, operators *access.Tokens
	madeToken         string
}

// New returns the console of a server that listens on address. The connection stays the caller's.
func New(conn *nats.Conn, tokens *access.Tokens, address string) (*Console, error) {
	js, err := bus.JetStream(conn)
	if err != nil {
		return nil, err
	}
	store, err := state.New(conn)
	if err != nil {
		return nil, err
	}
	c := &Console{conn: conn, js: js, store: store, history: newHistory(js), tokens: tokens}
	c.operators, c.madeToken = tokens.Operators(address)
	return c, nil
}

// Link is the path of the first page. A token that the console made is in its fragment, which browsers never send.
func (c *Console) Link() string {
	if c.madeToken == "" {
		return root
	}
	return root + "#token=" + c.madeToken
}

// Mount adds the console's routes to mux.
func (c *Console) Mount(mux *http.ServeMux) {
	files, _ := fs.Sub(embedded, "static") // The name is a valid path.
	own := http.NewServeMux()
	own.Handle("GET "+root, http.StripPrefix(root, http.FileServerFS(files)))
	for _, route := range [...]struct {
		method, path string
		handler      http.Handler
	}{
		{http.MethodGet, "session", endpoint(c, c.session)},
		{http.MethodGet, "decisions", endpoint(c, c.decisions)},
		{http.MethodGet, "decisions/{sequence}", endpoint(c, c.decision)},
		{http.MethodGet, "history", endpoint(c, c.totals)},
		{http.MethodGet, "workers", endpoint(c, c.workers)},
		{http.MethodGet, "attention", endpoint(c, c.attention)},
		{http.MethodGet, "approvals", endpoint(c, c.approvals)},
		{http.MethodGet, "budgets", endpoint(c, c.budgets)},
		{http.MethodGet, "stops", endpoint(c, c.stops)},
		{http.MethodPost, "approvals/{id}/approve", endpoint(c, decide(c.store.Approve))},
		{http.MethodPost, "approvals/{id}/decline", endpoint(c, decide(c.store.Decline))},
		{http.MethodPost, "budgets/set", endpoint(c, c.adjust(state.SetLimit))},
		{http.MethodPost, "budgets/top-up", endpoint(c, c.adjust(state.TopUp))},
		{http.MethodPost, "budgets/take-back", endpoint(c, c.adjust(state.TakeBack))},
		{http.MethodPost, "stop", endpoint(c, onScope(c.store.Stop))},
		{http.MethodPost, "resume", endpoint(c, onScope(c.store.Resume))},
	} {
		own.Handle(route.method+" "+root+"api/"+route.path, route.handler)
	}
	mux.Handle(root, withHeaders(c.tokens.Protect(own)))
	mux.Handle("GET /{$}", http.RedirectHandler(root, http.StatusFound))
}

func withHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// request is a request of a signed-in operator.
type request struct {
	*http.Request
	operator string
}

type failure struct {
	Error string `json:"error"`
}

// endpoint checks the operator's token, and sends what answer returns as JSON.
func endpoint[T any](c *Console, answer func(context.Context, request) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Setting a deadline fails only on a connection that is already gone.
		connection := http.NewResponseController(w)
		_ = connection.SetReadDeadline(time.Now().Add(2 * patience))
		_ = connection.SetWriteDeadline(time.Now().Add(2 * patience))
		operator, err := c.operators.Operator(access.Presented(r, "Authorization"))
		if err != nil {
			w.Header().Set("WWW-Authenticate", `Bearer realm="hookrail console"`)
			writeJSON(w, http.StatusUnauthorized, failure{"an operator's token is needed"})
			return
		}
		ctx := r.Context()
		if r.Method == http.MethodPost {
			// Closing the tab must not leave an action half done.
			ctx, r.Body = context.WithoutCancel(ctx), http.MaxBytesReader(w, r.Body, maxBodyBytes)
		}
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		value, err := answer(ctx, request{r, operator})
		if err != nil {
			status := statusOf(err)
			// What NATS forbids would otherwise look like a timeout.
			if forbidden := c.conn.LastError(); status == http.StatusServiceUnavailable && errors.Is(forbidden, nats.ErrPermissionViolation) {
				err = fmt.Errorf("the console's NATS user needs the permissions of an auditor and an operator: %w", forbidden)
			}
			writeJSON(w, status, failure{err.Error()})
			return
		}
		writeJSON(w, http.StatusOK, value)
	})
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, state.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, state.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, state.ErrDecided):
		return http.StatusConflict
	}
	return http.StatusServiceUnavailable
}

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", state.ErrInvalid, fmt.Errorf(format, args...))
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// A failed write means that the browser has gone.
	_ = json.MarshalWrite(w, value, jsontext.AllowInvalidUTF8(true))
}

// readBody refuses unknown members: a misspelt "agent" would otherwise stop a whole tenant.
func readBody[T any](r request) (body T, err error) {
	if json.UnmarshalRead(r.Body, &body, json.RejectUnknownMembers(true)) != nil {
		return body, invalidf("the body must be a JSON object of known members, in at most %d bytes", maxBodyBytes)
	}
	return body, nil
}

type session struct {
	Operator string `json:"operator"`
}

func (c *Console) session(_ context.Context, r request) (session, error) {
	return session{r.operator}, nil
}
