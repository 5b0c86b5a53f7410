package worker_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.uber.org/goleak"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/embedded"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/config"
	"github.com/hookrail/hookrail/processors/hooktest"
	"github.com/hookrail/hookrail/processors/worker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	longEnough = time.Minute
	poll       = 5 * time.Millisecond
)

func toolEvent(tenant, id string) *bus.Event {
	return &bus.Event{Tenant: tenant, Agent: "bot", Point: bus.BeforeTool, ID: id, Source: "/bot", Data: bus.Data{Tool: bus.Tool{Name: "math.factorial"}}}
}

func encoded(t *testing.T, event *bus.Event, mode bus.Mode) *nats.Msg {
	t.Helper()
	msg, err := event.Encode(mode)
	require.NoError(t, err)
	return msg
}

// request asks once, as a client with no retries would.
func request(t *testing.T, conn *nats.Conn, msg *nats.Msg) bus.Decision {
	t.Helper()
	reply, err := conn.RequestMsg(msg, longEnough)
	if !assert.NoError(t, err) {
		return bus.Decision{}
	}
	assert.Equal(t, bus.ModeOf(msg), bus.ModeOf(reply))
	decision, err := bus.DecodeDecision(reply)
	assert.NoError(t, err)
	return decision
}

// gated serves a chain whose one hook holds tenant "slow" until open is called.
func gated(t *testing.T, options worker.Options) (s *hooktest.Server, open func()) {
	t.Helper()
	gate := make(chan struct{})
	options.ConfigText = cmp.Or(options.ConfigText, "hooks: [{name: gate, type: gate, tenants: [slow], timeout: 5m}]")
	options.Types = map[string]config.Type{"gate": config.NewType(func(struct{}, config.Env) (processors.Hook, error) {
		return processors.Func(func(context.Context, *bus.Event) (processors.Outcome, error) {
			<-gate
			return processors.Outcome{}, nil
		}), nil
	})}
	s = hooktest.ServeWith(t, embedded.Options{}, options)
	open = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(open)
	return s, open
}

// fill sends calls of tenant "slow", and returns once the worker holds them all.
func fill(t *testing.T, s *hooktest.Server, calls int) *sync.WaitGroup {
	t.Helper()
	var answered sync.WaitGroup
	for i := range calls {
		msg := encoded(t, toolEvent("slow", fmt.Sprint(i)), bus.Structured)
		answered.Go(func() { assert.Equal(t, bus.Continue, request(t, s.Conn, msg).Verdict) })
	}
	require.Eventually(t, func() bool { status := s.Worker.Status(); return status.Running+status.Queued == calls }, longEnough, poll)
	return &answered
}

func TestEveryRequestIsAnsweredInItsModeAndRecorded(t *testing.T) {
	s := hooktest.Serve(t, "")
	for _, mode := range []bus.Mode{bus.Structured, bus.Binary} {
		msg := encoded(t, toolEvent("acme", "urn:uuid:1"), mode)
		decision := request(t, s.Conn, msg)
		assert.Equal(t, bus.Decision{EventID: "urn:uuid:1", Verdict: bus.Continue, Config: s.Worker.Status().Config}, decision)
	}
	good := encoded(t, toolEvent("acme", "e"), bus.Structured)
	text := string(good.Data)
	assert.Equal(t, bus.Continue, request(t, s.Conn, &nats.Msg{Subject: good.Subject, Data: []byte("\ufeff\ufeff" + text)}).Verdict)
	for _, bad := range []*nats.Msg{
		{Subject: good.Subject, Data: []byte(strings.Replace(text, `"name"`, `"args":{"SECRET":NaN},"name"`, 1))},
		{Subject: good.Subject, Data: good.Data[:len(text)-9]},
		{Subject: good.Subject},
		{Subject: "hookrail.call.a:b.bot.before_tool", Data: good.Data},
		{Subject: "hookrail.call.acme", Data: good.Data},
	} {
		decision := request(t, s.Conn, bad)
		assert.Equal(t, bus.CodeInvalidEvent, decision.Code)
		assert.NotContains(t, decision.Reason, "SECRET")
	}
	for i, record := range s.Records(8) {
		assert.EqualValues(t, i+1, record.Seq)
		assert.Equal(t, i >= 3, record.Code == bus.CodeInvalidEvent)
		assert.True(t, record.Enforced)
	}
}

func TestOnlyInboxesAreAnswered(t *testing.T) {
	s := hooktest.Serve(t, "")
	victim, err := s.Conn.SubscribeSync("victim")
	require.NoError(t, err)
	for _, reply := range []string{"victim", ""} {
		msg := encoded(t, toolEvent("acme", "e"), bus.Structured)
		msg.Reply = reply
		require.NoError(t, s.Conn.PublishMsg(msg))
	}
	for _, record := range s.Records(2) {
		assert.False(t, record.Enforced)
	}
	require.NoError(t, s.Worker.Drain(t.Context()))
	require.NoError(t, s.Conn.Flush())
	pending, _, err := victim.Pending()
	require.NoError(t, err)
	assert.Zero(t, pending)
}

func TestAFullPoolShedsOneTenantAndServesAnother(t *testing.T) {
	s, open := gated(t, worker.Options{Concurrency: 2, Queue: 3})
	counts, err := s.Conn.SubscribeSync("hookrail.ops.unrecorded")
	require.NoError(t, err)
	answered := fill(t, s, 5)

	shed := request(t, s.Conn, encoded(t, toolEvent("slow", "one-too-many"), bus.Binary))
	assert.Equal(t, []any{bus.Deny, bus.CodeOverloaded, "one-too-many"}, []any{shed.Verdict, shed.Code, shed.EventID})
	assert.Equal(t, bus.Continue, request(t, s.Conn, encoded(t, toolEvent("other", "e"), bus.Structured)).Verdict)
	count, err := counts.NextMsg(longEnough)
	require.NoError(t, err)
	assert.Contains(t, string(count.Data), `{"tenant":"slow","cause":"overloaded","count":1}`)

	failOpen := s.NewClient(agentclient.Options{FailOpen: true})
	stillShed := failOpen.Decide(t.Context(), toolEvent("slow", "e"))
	assert.Equal(t, []any{bus.Deny, bus.CodeOverloaded}, []any{stillShed.Verdict, stillShed.Code})

	open()
	answered.Wait()
	assert.Equal(t, bus.Continue, request(t, s.Conn, encoded(t, toolEvent("slow", "e"), bus.Structured)).Verdict)
}

func TestADrainAnswersWhatItHolds(t *testing.T) {
	s, open := gated(t, worker.Options{Concurrency: 2})
	answered := fill(t, s, 10)
	drained := make(chan error)
	go func() { drained <- s.Worker.Drain(t.Context()) }()
	require.Eventually(t, func() bool { return s.Worker.Ready() != nil }, longEnough, poll)
	open()
	require.NoError(t, <-drained)
	answered.Wait()
	assert.Len(t, s.Records(10), 10)
}

func TestReloadUnderLoad(t *testing.T) {
	// As a Kubernetes ConfigMap does it: the file is a link through a link that is swapped.
	dir := t.TempDir()
	swaps := 0
	swap := func(text string) {
		swaps++
		version := filepath.Join(dir, fmt.Sprint("v", swaps))
		require.NoError(t, os.Mkdir(version, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(version, "c.yaml"), []byte(text), 0o600))
		require.NoError(t, os.Symlink(version, filepath.Join(dir, "next")))
		require.NoError(t, os.Rename(filepath.Join(dir, "next"), filepath.Join(dir, "data")))
	}
	answering := func(word string) string { return "hooks: [{name: a, type: answer, with: {output: " + word + "}}]" }
	swap(answering("one"))
	s := hooktest.ServeWith(t, embedded.Options{}, worker.Options{ConfigFile: filepath.Join(dir, "data", "c.yaml")})

	var seen sync.Map
	var load sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	for range 4 {
		load.Go(func() {
			for ctx.Err() == nil {
				decision := request(t, s.Conn, encoded(t, toolEvent("acme", "e"), bus.Structured))
				if !assert.Equal(t, bus.Handled, decision.Verdict) {
					return
				}
				version, _ := seen.LoadOrStore(bus.Text(decision.Result.Output), decision.Config)
				assert.Equal(t, version, decision.Config)
			}
		})
	}
	defer load.Wait()
	defer stop()
	awaitAnswer := func(word string) {
		require.Eventually(t, func() bool { _, ok := seen.Load(word); return ok }, longEnough, poll)
	}
	awaitAnswer("one")
	swap(answering("two"))
	awaitAnswer("two")
	for text, want := range map[string]string{"hooks: [{name: a, typ: deny}]": `c.yaml:1: unknown key "typ"`, "": "is empty"} {
		swap(text)
		require.Eventually(t, func() bool { return strings.Contains(s.Worker.Status().ReloadError, want) }, longEnough, poll)
	}
	workers, err := worker.List(t.Context(), s.Conn)
	require.NoError(t, err)
	require.Len(t, workers, 1)
	assert.NotEmpty(t, workers[0].ReloadError)
	swap(answering("three"))
	awaitAnswer("three")
	require.Eventually(t, func() bool { return s.Worker.Status().ReloadError == "" }, longEnough, poll)
}

func TestTraceContextFlowsFromAgentToRecord(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	s := hooktest.ServeWith(t, embedded.Options{}, worker.Options{ConfigText: "hooks: [{name: no, type: deny}]", TracerProvider: provider})
	ctx, agentSpan := provider.Tracer("agent").Start(t.Context(), "turn")
	s.Client.Decide(ctx, toolEvent("acme", "e"))
	require.Eventually(t, func() bool { return len(spans.Ended()) == 2 }, longEnough, poll)

	hook, decision := spans.Ended()[0], spans.Ended()[1]
	assert.Equal(t, "hook no", hook.Name())
	assert.Equal(t, decision.SpanContext().SpanID(), hook.Parent().SpanID())
	assert.Equal(t, agentSpan.SpanContext().SpanID(), decision.Parent().SpanID())
	assert.Equal(t, fmt.Sprintf("00-%s-%s-01", agentSpan.SpanContext().TraceID(), decision.SpanContext().SpanID()), s.Records(1)[0].Traceparent)
}
