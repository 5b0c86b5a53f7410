package gateway

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2"
	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/semaphore"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/web/access"
	"github.com/hookrail/hookrail/processors/hooktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	chain = `
hooks:
  - {name: pii, type: redact, points: [before_tool]}
  - {name: no-format, type: deny, tools: [format_disk], with: {reason: Blocked.}}
  - {name: canned, type: answer, tools: [weather], with: {output: sunny}}
`
	sender = "?tenant=acme&agent=bot"
	ping   = `{"tool":{"name":"ping"}}`
)

type fixture struct {
	*Gateway
	t       testing.TB
	server  *httptest.Server
	records *nats.Subscription
}

func serve(t testing.TB, tokens *access.Tokens, adjust ...func(*Gateway)) *fixture {
	t.Helper()
	hooks := hooktest.Serve(t, chain)
	f := &fixture{Gateway: New(hooks.Client, tokens), t: t}
	for _, change := range adjust {
		change(f.Gateway)
	}
	var err error
	f.records, err = hooks.Conn.SubscribeSync(bus.AuditSubjects)
	require.NoError(t, err)
	require.NoError(t, hooks.Conn.Flush())
	mux := http.NewServeMux()
	f.Mount(mux)
	f.server = httptest.NewServer(mux)
	t.Cleanup(f.server.Close)
	return f
}

func wrap(data string) string {
	return `{"specversion":"1.0","id":"e-1","source":"/test","type":"io.hookrail.before_tool.v1","data":` + data + `}`
}

func binary(more ...string) []string {
	return append([]string{
		"Content-Type", "application/json", "ce-specversion", "1.0", "ce-id", "e-1", "ce-source", "/test", "ce-type", "io.hookrail.before_tool.v1",
	}, more...)
}

type reply struct {
	status int
	*nats.Msg
}

func (f *fixture) post(query, body string, headers ...string) reply {
	request, err := http.NewRequestWithContext(f.t.Context(), http.MethodPost, f.server.URL+"/v1/events"+query, strings.NewReader(body))
	require.NoError(f.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	response, err := f.server.Client().Do(request)
	require.NoError(f.t, err)
	defer func() { _ = response.Body.Close() }()
	return f.read(response)
}

func (f *fixture) read(response *http.Response) reply {
	text, err := io.ReadAll(response.Body)
	require.NoError(f.t, err)
	return reply{response.StatusCode, &nats.Msg{Header: nats.Header(response.Header), Data: text}}
}

func (f *fixture) decision(r reply) bus.Decision {
	decision, err := bus.DecodeDecision(r.Msg)
	require.NoError(f.t, err)
	return decision
}

func (f *fixture) nextRecord() (subject, text string) {
	msg, err := f.records.NextMsg(time.Minute)
	require.NoError(f.t, err)
	return msg.Subject, string(msg.Data)
}

func TestTheSDKsClientGetsItsAnswerInItsOwnMode(t *testing.T) {
	f := serve(t, nil)
	client, err := cloudevents.NewClientHTTP(cloudevents.WithTarget(f.server.URL+"/v1/events"+sender), cloudevents.WithRoundTripper(f.server.Client().Transport))
	require.NoError(t, err)
	event := cloudevents.NewEvent()
	event.SetID("e-7")
	event.SetSource("/test")
	event.SetType(bus.BeforeTool.EventType())
	event.SetExtension("observe", true)
	require.NoError(t, event.SetData("application/json", bus.Data{Tool: bus.Tool{Name: "format_disk"}}))
	for _, ctx := range []context.Context{cloudevents.WithEncodingBinary(t.Context()), cloudevents.WithEncodingStructured(t.Context())} {
		answer, result := client.Request(ctx, event)
		require.True(t, cloudevents.IsACK(result), result)
		require.NoError(t, answer.Validate())
		assert.Equal(t, "e-7", answer.Subject())
		assert.Contains(t, string(answer.Data()), `"verdict":"deny","hook":"no-format"`)
		subject, record := f.nextRecord()
		assert.Equal(t, "hookrail.audit.acme.bot.before_tool", subject)
		assert.Contains(t, record, `"enforced":false`)
	}
	assert.Equal(t, bus.Binary, bus.ModeOf(f.post(sender, ping, binary()...).Msg))
	assert.Equal(t, []string{"application/cloudevents+json"}, f.post(sender, wrap(ping)).Header["Content-Type"])
}

func TestUnchangedBytesComeBackExactly(t *testing.T) {
	f := serve(t, nil)
	const tool = `{"name":"t","args":{"z":12345678901234567890,"a":12.0,"s":"<&>\u00e9\ud83d","to":"%s"},"later":1e2}`
	data := `{"tool":` + fmt.Sprintf(tool, "bo@example.org") + `}`
	for _, r := range []reply{
		f.post(sender, wrap(data), "Content-Type", "Application/CloudEvents+JSON; charset=utf-8"),
		f.post(sender, "\ufeff"+wrap(data)+"\r\n"),
		f.post(sender, "\ufeff"+data+"\r\n", binary("ce-", "nameless")...),
	} {
		assert.Equal(t, fmt.Sprintf(tool, "[REDACTED]"), string(f.decision(r).Changes.Tool))
	}
	headers := binary()
	headers[5] = "caf%C3%A9%20%0A"
	assert.Equal(t, "café \n", f.decision(f.post(sender, ping, headers...)).EventID)
}

func TestAQuotedHeaderIsUnquotedAndThenPercentDecoded(t *testing.T) {
	f := serve(t, nil)
	for sent, want := range map[string]string{`"/bot"`: "/bot", `"a \"b\" \\ %41"`: `a "b" \ A`, `%22a%22`: `"a"`, `"a" "b"`: `"a" "b"`, `"a\"`: `"a\"`} {
		headers := binary()
		headers[3], headers[5], headers[7] = `"1.0"`, sent, sent
		assert.Equal(t, want, f.decision(f.post(sender, ping, headers...)).EventID)
		_, record := f.nextRecord()
		assert.Contains(t, record, `"source":`+string(bus.String(want)))
	}
}

func TestOnlyATransientDenialSaysToRetry(t *testing.T) {
	f := serve(t, nil)
	assert.Empty(t, f.post(sender, wrap(`{"tool":{"name":"format_disk"}}`)).Header.Get("Retry-After"))
	late := f.post(sender, ping, binary("ce-expirytime", "2020-01-01T00:00:00Z")...)
	assert.Equal(t, bus.CodeExpired, f.decision(late).Code)
	assert.Equal(t, "1", late.Header.Get("Retry-After"))
}

func TestBadEventsAreDeniedAndRecorded(t *testing.T) {
	f := serve(t, nil)
	for want, r := range map[string]reply{
		"a repeated key":          f.post(sender, `{"id":"other",`+wrap(ping)[1:]),
		"repeated key at":         f.post(sender, wrap(`{"tool":{"name":"t","args":{"a":1,"a":2}}}`)),
		"repeated key at byte":    f.post(sender, ping, binary("ce-id", "other")...),
		"data must be an object":  f.post(sender, ping, binary("ce-data", "other")...),
		"more follows":            f.post(sender, ping+`,"observe":true`, binary()...),
		"cut off":                 f.post(sender, ""),
		"not UTF-8":               f.post(sender, "{\"tool\":{\"name\":\"\xff\"}}", binary()...),
		"must be an object":       f.post(sender, "["+wrap(ping)+"]", "Content-Type", "application/cloudevents-batch+json"),
		"type must be":            f.post(sender, strings.Replace(wrap(ping), "before_tool", "sometime", 1)),
		"id is missing":           f.post(sender, ping, "ce-specversion", "1.0"),
		"datacontenttype must be": f.post(sender, ping, append(binary()[2:], "Content-Type", "text/plain")...),
	} {
		decision := f.decision(r)
		assert.Equal(t, http.StatusOK, r.status)
		assert.Equal(t, bus.CodeInvalidEvent, decision.Code, want)
		assert.Contains(t, decision.Reason, want)
		_, record := f.nextRecord()
		assert.Contains(t, record, `"invalid_event"`)
	}
	for _, query := range []string{"", "?tenant=acme", "?tenant=a.b&agent=bot", "?tenant=*&agent=bot", sender + "&tenant=other", sender + "&%zz"} {
		decision := f.decision(f.post(query, wrap(ping)))
		assert.Equal(t, bus.CodeInvalidEvent, decision.Code, query)
		assert.Equal(t, "e-1", decision.EventID)
	}
}

func TestLargeEvents(t *testing.T) {
	f := serve(t, nil)
	padding := strings.Repeat("a b ", 3<<18)
	decision := f.decision(f.post(sender, `{"tool":{"name":"t","args":["bo@example.org","`+padding+`"]}}`, binary()...))
	assert.True(t, bytes.Equal([]byte(`{"name":"t","args":["[REDACTED]","`+padding+`"]}`), decision.Changes.Tool), decision.Reason)

	tooLarge := wrap(`"` + strings.Repeat("a", bus.MaxEventBytes) + `"`)
	decision = f.decision(f.post(sender, tooLarge))
	assert.Equal(t, bus.CodeTooLarge, decision.Code)
	assert.Equal(t, "e-1", decision.EventID)

	unannounced := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", io.MultiReader(strings.NewReader(tooLarge)))
	_, err := (&lease{room: f.room}).read(unannounced)
	require.ErrorIs(t, err, bus.ErrTooLarge)
	require.NoError(t, f.room.Acquire(t.Context(), maxHeldBytes), "all room is given back")
}

// stall announces a large body, and sends the start of one.
func (f *fixture) stall() net.Conn {
	conn, err := new(net.Dialer).DialContext(f.t.Context(), "tcp", f.server.Listener.Addr().String())
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "POST /v1/events%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: 30000000\r\n\r\n%s", sender, wrap(ping))
	require.NoError(f.t, err)
	return conn
}

func TestMemoryIsBoundedAndASlowCallerHoldsLittle(t *testing.T) {
	const room = 4 * minLeaseBytes
	f := serve(t, nil, func(g *Gateway) { g.room = semaphore.NewWeighted(room) })
	assert.Equal(t, bus.CodeOverloaded, f.decision(f.post(sender, wrap(ping)+strings.Repeat(" ", room))).Code)
	f.stall()
	assert.Equal(t, bus.Continue, f.decision(f.post(sender, wrap(ping))).Verdict)
}

func TestASlowCallerIsDenied(t *testing.T) {
	f := serve(t, nil)
	recorder := httptest.NewRecorder()
	body := io.MultiReader(strings.NewReader(wrap(ping)), iotest.ErrReader(os.ErrDeadlineExceeded))
	f.serveEvent(recorder, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "http://localhost/v1/events"+sender, body))
	assert.Contains(t, recorder.Body.String(), "did not arrive in time")

	f = serve(t, nil, func(g *Gateway) { g.ioTimeout = 50 * time.Millisecond })
	conn := f.stall()
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err := io.ReadAll(conn)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded, "the gateway hangs up")
}

func TestTokensBindTheSender(t *testing.T) {
	wide, narrow, operator := strings.Repeat("w", 20), strings.Repeat("n", 20), strings.Repeat("o", 20)
	path := filepath.Join(t.TempDir(), "tokens.yml")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `{version: 1, operators: [{name: o, token: %s}],
agents: [{token: %s, tenant: acme}, {token: %s, tenant: acme, agent: bot, user: u-1}]}`, operator, wide, narrow), 0o600))
	tokens, err := access.Load(path)
	require.NoError(t, err)
	f := serve(t, tokens)
	post := func(token, query, data string) reply {
		return f.post(query, wrap(data), "Authorization", "Bearer "+token)
	}

	assert.Equal(t, http.StatusUnauthorized, f.post(sender, wrap(ping)).status)
	assert.Equal(t, http.StatusUnauthorized, post(operator, sender, ping).status)
	for _, r := range []reply{
		post(wide, "?tenant=other&agent=bot", ping),
		post(narrow, "?agent=other", ping),
		post(narrow, "", `{"run":{"user":"u-2"},"tool":{"name":"t"}}`),
		post(narrow, "", `{"run":{"user":"u-2"}}`),
	} {
		assert.Equal(t, http.StatusForbidden, r.status)
		assert.Equal(t, bus.Deny, f.decision(r).Verdict)
	}

	assert.Equal(t, bus.Continue, f.decision(post(narrow, "", ping)).Verdict)
	subject, record := f.nextRecord()
	assert.Equal(t, "hookrail.audit.acme.bot.before_tool", subject)
	assert.Contains(t, record, `"user":"u-1"`)
	assert.Equal(t, bus.Continue, f.decision(post(wide, "?agent=other", ping)).Verdict)
	subject, _ = f.nextRecord()
	assert.Equal(t, "hookrail.audit.acme.other.before_tool", subject)
}

func TestAnotherSitesPageIsRefused(t *testing.T) {
	f := serve(t, nil)
	assert.Equal(t, http.StatusForbidden, f.post(sender, wrap(ping), "Content-Type", "text/plain", "Origin", "https://site.example").status)
}

func TestTheOpenAPIFileIsValidAndDescribesRealAnswers(t *testing.T) {
	f := serve(t, nil)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, f.server.URL+"/v1/openapi.json", nil)
	require.NoError(t, err)
	response, err := f.server.Client().Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	api, err := openapi3.NewLoader().LoadFromData(f.read(response).Data)
	require.NoError(t, err)
	require.NoError(t, api.Validate(t.Context()))

	operation := api.Paths.Find("/v1/events").Post
	example, err := json.Marshal(operation.RequestBody.Value.Content.Get("application/cloudevents+json").Example)
	require.NoError(t, err)
	changed := f.post(sender, string(example))
	assert.NotNil(t, f.decision(changed).Changes.Tool)
	piece := strings.Replace(wrap(`{"call_id":"c","model":{"name":"m"},"piece":{"text":"Hi","last":true}}`), `before_tool.v1"`, `piece.v1","attemptid":"a-1"`, 1)
	var sent any
	require.NoError(t, json.Unmarshal([]byte(piece), &sent))
	require.NoError(t, api.Components.Schemas["Event"].Value.VisitJSON(sent))
	released := f.post(sender, piece)
	assert.Equal(t, bus.Continue, f.decision(released).Verdict, f.decision(released).Reason)
	for _, r := range []reply{changed, released, f.post(sender, "{"), f.post(sender, `{"tool":{"name":"weather"}}`, binary()...)} {
		var body any
		require.NoError(t, json.Unmarshal(r.Data, &body))
		described := operation.Responses.Status(r.status).Value.Content.Get(r.Header.Get("Content-Type"))
		require.NoError(t, described.Schema.Value.VisitJSON(body))
	}
}

func BenchmarkGateway(b *testing.B) {
	f := serve(b, nil)
	require.NoError(b, f.records.Unsubscribe())
	event := wrap(`{"tool":{"name":"t","args":"` + strings.Repeat("word ", 200) + `"}}`)
	for b.Loop() {
		require.Equal(b, bus.Continue, f.decision(f.post(sender, event)).Verdict)
	}
}
