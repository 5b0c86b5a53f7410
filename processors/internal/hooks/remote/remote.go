// Package remote is the hook that asks another program, over a NATS subject or
// HTTP. docs/remote-hooks.md describes what that program gets and returns.
package remote

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/propagation"
	"golang.org/x/net/http/httpguts"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
	"github.com/hookrail/hookrail/processors"
)

// Config is the hook's settings: Subject or URL.
type Config struct {
	Subject string            `yaml:"subject" doc:"The NATS subject that the hook answers requests on."`
	URL     string            `yaml:"url" doc:"The http or https address that events are posted to."`
	Headers map[string]string `yaml:"headers" doc:"More headers for each request, such as Authorization."`
}

// transport sends a request and returns the answer's headers and body.
type transport func(ctx context.Context, header http.Header, body []byte) (*nats.Msg, error)

type hook struct {
	name   string
	header http.Header
	ask    transport
}

// New returns the hook. The name, its own in the chain, goes into idempotency
// keys. With a nil conn, a hook on a subject loads, and fails when it runs.
func New(config Config, name string, conn *nats.Conn) (_ processors.Hook, err error) {
	h := &hook{name: name}
	subject, address := strings.TrimSpace(config.Subject), strings.TrimSpace(config.URL)
	switch {
	case (subject == "") == (address == ""):
		return nil, errors.New("give either subject or url")
	case subject != "":
		h.ask, err = overNATS(conn, subject)
	default:
		h.ask, err = overHTTP(address)
	}
	if err == nil {
		h.header, err = fixedHeaders(config.Headers)
	}
	if err != nil {
		return nil, err
	}
	return processors.Func(h.run), nil
}

func fixedHeaders(given map[string]string) (http.Header, error) {
	own := []string{"content-type", "content-length", "host", "idempotency-key", "traceparent", "tracestate", "hookrail-tenant", "hookrail-agent"}
	header := http.Header{"Content-Type": {"application/cloudevents+json"}}
	for name, value := range given {
		// A value read from a file or a secret store often ends in a line break.
		switch value = strings.TrimSpace(value); {
		case !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			return nil, errors.New("a header has a character that HTTP does not allow, such as a space in its name or a line break in its value")
		case slices.Contains(own, strings.ToLower(name)):
			return nil, fmt.Errorf("the header %s is set by Hookrail", name)
		case header.Get(name) != "":
			return nil, fmt.Errorf("the header %s is given twice", name)
		}
		header.Set(name, value)
	}
	return header, nil
}

func (h *hook) run(ctx context.Context, event *bus.Event) (processors.Outcome, error) {
	header, body, err := h.request(ctx, event)
	if err != nil {
		return processors.Outcome{}, processors.Failf("the event cannot be sent: %w", err)
	}
	answer, err := h.ask(ctx, header, body)
	if err != nil {
		return processors.Outcome{}, err
	}
	outcome, err := outcomeOf(answer, event)
	if err != nil {
		return processors.Outcome{}, processors.Failf("its answer is refused: %w", err)
	}
	return outcome, nil
}

func (h *hook) request(ctx context.Context, event *bus.Event) (http.Header, []byte, error) {
	key, err := h.idempotencyKey(event)
	if err != nil {
		return nil, nil, err
	}
	header := maps.Clone(h.header)
	header.Set("Hookrail-Tenant", event.Tenant)
	header.Set("Hookrail-Agent", event.Agent)
	header.Set("Idempotency-Key", key)

	sent := *event
	sent.Explain, sent.AcceptChunks = false, false
	if deadline, ok := ctx.Deadline(); ok {
		sent.Expires = deadline
	}
	trace := propagation.MapCarrier{}
	if (propagation.TraceContext{}).Inject(ctx, trace); len(trace) > 0 {
		sent.Traceparent, sent.Tracestate = trace["traceparent"], trace["tracestate"]
	}
	for name, value := range trace {
		// NATS headers keep their case, and W3C writes these in lower case.
		header[name] = []string{value}
	}
	msg, err := sent.Encode(bus.Structured)
	if err != nil {
		return nil, nil, err
	}
	return header, withExtensions(msg.Data, event.Tenant, event.Agent, key), nil
}

// withExtensions drops what the sender put under the same names. Letter case
// does not count, as some decoders would take "Tenant" for "tenant".
func withExtensions(cloudEvent bus.JSON, tenant, agent, key string) []byte {
	body := fmt.Appendf(make([]byte, 0, len(cloudEvent)+256), `{"tenant":%s,"agent":%s,"idempotencykey":"%s"`, bus.String(tenant), bus.String(agent), key)
	for member := range rawjson.Children(cloudEvent) {
		isOwn := func(own string) bool { return strings.EqualFold(own, member.Name) }
		if !isOwn("tenant") && !isOwn("agent") && !isOwn("idempotencykey") && (member.Name == "data" || !isOwn("data")) {
			body = append(fmt.Appendf(body, ",%s:", bus.String(member.Name)), member.Value...)
		}
	}
	return append(body, '}')
}

// idempotencyKey covers the content too, or a sender could reuse an id to get
// the answer that a hook has stored for another call.
func (h *hook) idempotencyKey(event *bus.Event) (string, error) {
	data, err := event.AsSent().EncodeData()
	if err != nil {
		return "", err
	}
	digest, members := sha256.New(), rawjson.ByName(data)
	fmt.Fprintf(digest, "%q", []string{event.Tenant, event.Agent, event.Source, event.ID, string(event.Point), h.name})
	for _, name := range [...]string{"tool", "model", "handoff", "result"} {
		fmt.Fprintf(digest, "%s,", []byte(bus.Compact(members[name])))
	}
	return hex.EncodeToString(digest.Sum(nil)[:16]), nil
}
