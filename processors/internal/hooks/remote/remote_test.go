package remote_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
	"github.com/hookrail/hookrail/processors/config"
	"github.com/hookrail/hookrail/processors/hooktest"
	"github.com/hookrail/hookrail/processors/internal/hooks/remote"
)

const toolCall = `{"tool":{"name":"t","args":{"id":1187654321098765433,"n":12.0,"s":"tulip42"},"paths":["/a"],"own":1}}`

func event(t *testing.T, point bus.Point, data string) *bus.Event {
	t.Helper()
	e, err := bus.ParseData(point, []byte(data))
	require.NoError(t, err)
	e.Tenant, e.Agent, e.Source, e.ID = "acme", "bot", "/bot", "e-1"
	return e
}

func decide(t *testing.T, url string, e *bus.Event) bus.Decision {
	t.Helper()
	loaded, err := config.Parse("c.yaml", fmt.Appendf(nil,
		`hooks: [{name: r, type: remote, timeout: 1m, with: {url: "%s/tulip42?key=tulip42", headers: {x-key: "k\n"}}}]`, url), config.Options{})
	require.NoError(t, err)
	return loaded.Chain.Run(t.Context(), e).Decision
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func answering(t *testing.T, body string) string {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
}

func TestRequestOverNATS(t *testing.T) {
	s := hooktest.Serve(t, `
hooks:
  - {name: first, type: set, with: {tool.args.dry_run: true}}
  - {name: r, type: remote, timeout: 50s, with: {subject: hooks.review}}`)
	requests := make(chan *nats.Msg, 1)
	_, err := s.Conn.Subscribe("hooks.review", func(msg *nats.Msg) {
		requests <- msg
		assert.NoError(t, msg.RespondMsg((&bus.Decision{EventID: "e-1", Verdict: bus.Deny, Reason: "No."}).Encode(bus.Binary)))
	})
	require.NoError(t, err)
	const trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	reply, err := s.Conn.Request("hookrail.call.acme.bot.before_tool", []byte(`{"specversion":"1.0","id":"e-1","source":"/bot",
		"type":"io.hookrail.before_tool.v1","tenant":"other","Agent":"other","kept":"x","traceparent":"`+trace+`","data":`+toolCall+`}`), time.Minute)
	require.NoError(t, err)
	d, err := bus.DecodeDecision(reply)
	require.NoError(t, err)
	require.Equal(t, []string{"deny", "policy", "r", "No."}, []string{string(d.Verdict), string(d.Code), d.Hook, d.Reason})

	request := <-requests
	got, err := bus.ParseEvent(request.Data)
	require.NoError(t, err)
	assert.Equal(t, `{"id":1187654321098765433,"n":12.0,"s":"tulip42","dry_run":true}`, string(got.Tool.Args))
	assert.WithinRange(t, got.Expires, time.Now().Add(-time.Minute), time.Now().Add(50*time.Second))
	assert.NotContains(t, string(request.Data), "other")
	assert.Contains(t, string(request.Data), `"kept":"x"`)
	for attribute, header := range map[string]string{"tenant": "Hookrail-Tenant", "agent": "Hookrail-Agent", "idempotencykey": "Idempotency-Key", "traceparent": "traceparent"} {
		assert.NotEmpty(t, request.Header.Get(header))
		assert.Equal(t, request.Header.Get(header), bus.Text(rawjson.Get(request.Data, attribute)))
	}
	assert.Equal(t, "acme", request.Header.Get("Hookrail-Tenant"))
	assert.Equal(t, trace, got.Traceparent)
}

func TestFailuresOverNATS(t *testing.T) {
	s := hooktest.Serve(t, "hooks: []")
	hook, err := remote.New(remote.Config{Subject: "hooks.nobody"}, "r", s.Conn)
	require.NoError(t, err)
	_, err = hook.Run(t.Context(), event(t, bus.BeforeTool, toolCall))
	assert.EqualError(t, err, "nothing is listening on its subject")
	_, err = hook.Run(t.Context(), event(t, bus.BeforeTool, `{"tool":{"name":"t","args":"`+strings.Repeat("a", int(s.Conn.MaxPayload()))+`"}}`))
	assert.ErrorContains(t, err, "max_payload")

	hook, err = remote.New(remote.Config{Subject: "hooks.nobody"}, "r", nil)
	require.NoError(t, err)
	_, err = hook.Run(t.Context(), event(t, bus.BeforeTool, toolCall))
	assert.ErrorContains(t, err, "there is no server")
}

func TestIdempotencyKey(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "k", r.Header.Get("X-Key"))
		assert.Equal(t, "application/cloudevents+json", r.Header.Get("Content-Type"))
		fmt.Fprintf(w, `{"verdict":"deny","reason":%q}`, r.Header.Get("Idempotency-Key"))
	})
	key := func(data string, change func(*bus.Event)) string {
		e := event(t, bus.BeforeTool, data)
		change(e)
		return decide(t, url, e).Reason
	}
	first := key(toolCall, func(*bus.Event) {})
	assert.Len(t, first, 32)
	assert.Equal(t, first, key(`{"run":{"context":{"token":"new"}},`+toolCall[1:], func(e *bus.Event) {
		e.Expires, e.Tool.Args = time.Now().Add(time.Hour), bus.JSON(`"as an earlier hook left it"`)
	}))
	assert.NotEqual(t, first, key(toolCall, func(e *bus.Event) { e.ID = "e-2" }))
	assert.NotEqual(t, first, key(toolCall, func(e *bus.Event) { e.Tenant = "other" }))
	assert.NotEqual(t, first, key(`{"tool":{"name":"other"}}`, func(*bus.Event) {}))
}

func TestAnswers(t *testing.T) {
	const failed = `{"tool":{"name":"t"},"result":{"error":"boom","usage":{"input_tokens":1}}}`
	for _, c := range []struct {
		point              bus.Point
		data, answer, want string
	}{
		{bus.BeforeTool, toolCall, "\ufeff{\"verdict\":\"continue\"}\r\n", `{"verdict":"continue"}`},
		{bus.BeforeTool, toolCall, `{"specversion":"1.0","type":"io.hookrail.decision.v1","data":{"verdict":"deny","code":"budget","reason":"No."}}`,
			`{"verdict":"deny","hook":"r","code":"budget","reason":"No."}`},
		{bus.BeforeTool, toolCall, `{"verdict":"deny","code":"overloaded","reason":"No."}`, `{"verdict":"deny","hook":"r","code":"policy","reason":"No."}`},
		{bus.BeforeTool, toolCall, `{"verdict":"handled","result":{"output":null},"reason":"Cached."}`, `{"verdict":"handled","result":{"output":null},"hook":"r","reason":"Cached."}`},
		{bus.BeforeTool, toolCall, `{"verdict":"continue","changes":{"extra":{},"tool":{"own":1.0,"name":"t","args":{"s":"tulip\u00342", "n":12,"id":1187654321098765433}}}}`, `{"verdict":"continue"}`},
		{bus.BeforeTool, toolCall, `{"verdict":"continue","changes":{"tool":{"args":{"n":1.0}},"extra":{"a":1}}}`,
			`{"verdict":"continue","changes":{"tool":{"name":"t","args":{"n":1.0},"paths":["/a"],"own":1},"extra":{"a":1}}}`},
		{bus.BeforeHandoff, `{"handoff":{"target":"a"}}`, `{"verdict":"continue","changes":{"handoff":{"target":"b"}}}`, `{"verdict":"continue","changes":{"handoff":{"target":"b"}}}`},
		{bus.AfterTool, failed, `{"verdict":"continue","changes":{"result":{"output":"fine"}}}`, `{"verdict":"continue","changes":{"result":{"usage":{"input_tokens":1},"output":"fine"}}}`},
	} {
		d := decide(t, answering(t, c.answer), event(t, c.point, c.data))
		assert.Equal(t, c.want, string(d.EncodeData()), c.answer)
	}
	d := decide(t, answering(t, `{"verdict":"handled","interrupt":{"kind":"url","url":"https://example.org/login"}}`), event(t, bus.BeforeTool, toolCall))
	require.NotNil(t, d.Interrupt)
	assert.Equal(t, "https://example.org/login", d.Interrupt.URL)
}

func TestFailuresNameTheCauseAndQuoteNothing(t *testing.T) {
	check := func(url, want string) {
		t.Helper()
		d := decide(t, url, event(t, bus.BeforeTool, toolCall))
		assert.Equal(t, bus.CodeHookError, d.Code, want)
		assert.Contains(t, d.Reason, want)
		assert.NotContains(t, d.Reason, "tulip42")
	}
	changes := func(text string) string { return `{"verdict":"continue","changes":` + text + `}` }
	for answer, want := range map[string]string{
		``:                      "it is empty",
		`<p>tulip42`:            "invalid JSON",
		`{"verdict":"tulip42"}`: "verdict must be",
		`{"verdict":"deny","verdict":"continue"}`:          "repeated key",
		`{"verdict":"continue","tool":{"args":{}}}`:        "goes under changes",
		`{"verdict":"continue","result":{}}`:               "without the verdict for it",
		changes(`{"run":{"role":"tulip42"}}`):              "may hold only",
		changes(`{"tool":{"name":"tulip42"}}`):             "changes tool.name",
		changes(`{"tool":{"args":1,"paths":[]}}`):          "changes tool.paths",
		changes(`{"tool":{"args":1,"tulip42":1}}`):         "a member of tool",
		changes(`{"tool":{"name":"t"}}`):                   "must be whole",
		changes(`{"model":{"prompt":"tulip42"}}`):          "cannot change at before_tool",
		changes(`{"result":{"usage":{"input_tokens":1}}}`): "changes result.usage",
		`{"specversion":"1.0","type":"io.hookrail.decision.v1","subject":"e-2","data":{"verdict":"continue"}}`: "not the event's id",
	} {
		check(answering(t, answer), want)
	}
	check(answering(t, strings.Repeat(" ", bus.MaxEventBytes+1)), "over the limit of 32 MiB")
	check(serve(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"verdict":"continue"}`, http.StatusBadGateway)
	}), "HTTP 502")
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	check(serve(t, http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP), "redirect")
	check(serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		panic(http.ErrAbortHandler)
	}), "could not be reached")
}

func TestSlowHookTimesOut(t *testing.T) {
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	loaded, err := config.Parse("c.yaml", []byte(`hooks: [{name: r, type: remote, timeout: 50ms, with: {url: "`+url+`"}}]`), config.Options{})
	require.NoError(t, err)
	assert.Equal(t, bus.CodeHookTimeout, loaded.Chain.Run(t.Context(), event(t, bus.BeforeTool, toolCall)).Decision.Code)
}

func TestRefusedAtLoad(t *testing.T) {
	for want, configs := range map[string][]remote.Config{
		"either subject or url": {{}, {Subject: "a", URL: "http://example.org"}},
		"belong to Hookrail":    {{Subject: "hookrail.call.a.b.before_tool"}, {Subject: "$JS.API.INFO"}, {Subject: "_INBOX.a"}},
		"words joined by dots":  {{Subject: "a.*"}, {Subject: "a..b"}, {Subject: "a b"}, {Subject: "a\r\nb"}},
		"http or https":         {{URL: "example.org"}, {URL: "ftp://example.org"}},
		"set by Hookrail":       {{Subject: "a", Headers: map[string]string{"Hookrail-Tenant": "x"}}},
		"does not allow":        {{Subject: "a", Headers: map[string]string{"A": "x\r\nB: y"}}},
	} {
		for _, c := range configs {
			_, err := remote.New(c, "r", nil)
			assert.ErrorContains(t, err, want)
		}
	}
}
