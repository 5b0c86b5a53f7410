// Package console serves the operators' web console: static files, the JSON API that they call, and the approvals API.
package console

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/web/access"
	"github.com/hookrail/hookrail/processors/state"
	"github.com/hookrail/hookrail/processors/unstable/report"
)

//go:embed static
var embedded embed.FS

const (
	root = "/console/"
	// With Trusted Types required and none allowed, the browser refuses to parse any string as markup.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

	maxBodyBytes   = 128 << 10
	requestTimeout = 30 * time.Second
)

// Console holds nothing but a cache of what it has counted, and does no work between requests.
type Console struct {
	conn     *nats.Conn
	js       jetstream.JetStream
	store    *state.Store
	source   *report.Source
	counting *semaphore.Weighted

	tokens    *access.Tokens
	signIn    func(token string) (state.Operator, error)
	madeToken string
}

// New returns the console of a server that listens on address. The connection stays the caller's.
// Without the workers' state key, approvers can neither read `show` values nor edit a call.
func New(conn *nats.Conn, tokens *access.Tokens, address, stateKey string) (*Console, error) {
	js, err := bus.JetStream(conn)
	if err != nil {
		return nil, err
	}
	store, err := state.NewWithKey(conn, stateKey)
	if err != nil {
		return nil, err
	}
	c := &Console{conn: conn, js: js, store: store, source: report.NewSource(js, maxGroups, true), counting: semaphore.NewWeighted(maxCounts), tokens: tokens}
	c.signIn, c.madeToken = tokens.SignIn(address)
	return c, nil
}

// Link is the path of the first page. A token that the console made is in its fragment, which browsers never send.
func (c *Console) Link() string {
	if c.madeToken == "" {
		return root
	}
	return root + "#token=" + c.madeToken
}

// Mount adds the console's routes to mux. Each must keep to the limits of request.operator.
func (c *Console) Mount(mux *http.ServeMux) {
	files, _ := fs.Sub(embedded, "static") // The name is a valid path.
	const get, post = "GET " + root + "api/", "POST " + root + "api/"
	for pattern, handler := range map[string]http.Handler{
		"GET " + root: http.StripPrefix(root, http.FileServerFS(files)),

		get + "session":              endpoint(c, c.session),
		get + "decisions":            endpoint(c, c.decisions),
		get + "decisions/{sequence}": endpoint(c, c.decision),
		get + "history":              endpoint(c, c.charts),
		get + "report":               endpoint(c, c.report),
		get + "runs":                 endpoint(c, c.runs),
		get + "workers":              endpoint(c, c.workers),
		get + "storage":              endpoint(c, c.storage),
		get + "attention":            endpoint(c, c.attention),
		get + "budgets":              endpoint(c, c.budgets),
		get + "stops":                endpoint(c, c.stops),
		get + "senders":              endpoint(c, c.senders),
		post + "budgets/set":         endpoint(c, c.adjust(state.SetLimit)),
		post + "budgets/top-up":      endpoint(c, c.adjust(state.TopUp)),
		post + "budgets/take-back":   endpoint(c, c.adjust(state.TakeBack)),
		post + "stop":                endpoint(c, onScope(c.store.Stop)),
		post + "resume":              endpoint(c, onScope(c.store.Resume)),
	} {
		mux.Handle(pattern, withHeaders(c.tokens.Protect(handler)))
	}
	// Under /v1/ these are the stable API, which the gateway's OpenAPI file describes.
	for _, prefix := range []string{"/v1/", root + "api/"} {
		for pattern, handler := range map[string]http.Handler{
			"GET " + prefix + "approvals":               endpoint(c, c.approvals),
			"GET " + prefix + "approvals/{id}":          endpoint(c, c.approval),
			"POST " + prefix + "approvals/{id}/approve": endpoint(c, c.approve),
			"POST " + prefix + "approvals/{id}/decline": endpoint(c, c.decline),
		} {
			mux.Handle(pattern, withHeaders(c.tokens.Protect(handler)))
		}
	}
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
	operator state.Operator
}

func (r request) because(reason string) state.Operator {
	r.operator.Reason = reason
	return r.operator
}

type failure struct {
	Error string `json:"error"`
}

// endpoint checks the operator's token, and sends what answer returns as JSON.
func endpoint[T any](c *Console, answer func(context.Context, request) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Setting a deadline fails only on a connection that is already gone.
		connection := http.NewResponseController(w)
		_ = connection.SetReadDeadline(time.Now().Add(2 * requestTimeout))
		_ = connection.SetWriteDeadline(time.Now().Add(2 * requestTimeout))
		operator, err := c.signIn(access.Presented(r, "Authorization"))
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
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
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
	case errors.Is(err, state.ErrForbidden):
		return http.StatusForbidden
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

// readBody refuses unknown members: a misspelt "agent" would otherwise stop a whole tenant. No body is an empty object.
func readBody[T any](r request) (body T, err error) {
	text, err := io.ReadAll(r.Body)
	if err != nil {
		return body, invalidf("the body broke off, or is over %d bytes", maxBodyBytes)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return body, nil
	}
	// The decoder's own errors quote values.
	err = json.Unmarshal(text, &body, json.RejectUnknownMembers(true))
	wrong, isJSON := errors.AsType[*json.SemanticError](err)
	switch {
	case err == nil:
		return body, nil
	case !isJSON || wrong.JSONPointer == "":
		return body, invalidf("the body must be one JSON object, with no repeated member")
	case errors.Is(err, json.ErrUnknownName):
		return body, invalidf("the body has the unknown member %.64q", wrong.JSONPointer.LastToken())
	}
	return body, invalidf("the body's member %.64q has the wrong type", wrong.JSONPointer.LastToken())
}

type session struct {
	Operator string `json:"operator"`
	state.Identity
}

func (c *Console) session(_ context.Context, r request) (session, error) {
	return session{r.operator.Name, *r.operator.Identity}, nil
}
