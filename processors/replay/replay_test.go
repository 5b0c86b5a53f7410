package replay

import (
	"fmt"
	"iter"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/hooktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	withPayloads = "audit: {payloads: true}\n"
	inForce      = `hooks:
  - {name: pii, type: redact}
  - {name: logged, type: log, when: 'run.context.org == "a"'}
  - {name: no-format, type: deny, tools: [format_disk]}
  - {name: login, type: answer, tools: [calendar], with: {url: "https://example.org/login"}}
  - {name: canned, type: answer, tools: [weather], with: {output: sunny}}
  - {name: size, type: token_limit, with: {limit: 20}}
  - {name: trial, type: deny, mode: shadow}
`
)

func toolCall(id, name, args string) *bus.Event {
	e := &bus.Event{ID: id, Point: bus.BeforeTool}
	e.Tool, e.Run = bus.Tool{Name: name, Args: bus.JSON(args)}, bus.Run{Role: "billing", Context: bus.JSON(`{"org":"b"}`)}
	return e
}

func calls() []*bus.Event {
	prompt := func(id, text string) *bus.Event {
		return &bus.Event{ID: id, Point: bus.BeforeModel, Data: bus.Data{Model: bus.Model{Name: "m", Prompt: bus.String(text)}}}
	}
	failed := toolCall("failed", "search", `{}`)
	failed.Point, failed.Result = bus.AfterTool, bus.Result{Error: "no mailbox bo@example.org"}
	return []*bus.Event{
		toolCall("format", "format_disk", `{}`),
		toolCall("calendar", "calendar", `{}`),
		toolCall("weather", "weather", `{}`),
		toolCall("small", "pay", `{"to":"the shop","amount":5}`),
		toolCall("large", "pay", `{"to":"the shop","amount":500}`),
		toolCall("scrubbed", "pay", `{"to":"bo@example.org","amount":900,"cc":["al@example.org"]}`),
		prompt("short", "hello"),
		prompt("long", strings.Repeat("word ", 40)),
		prompt("masked", "write to bo@example.org"),
		failed,
		{ID: "handoff", Point: bus.BeforeHandoff, Data: bus.Data{Handoff: bus.Handoff{Target: "sales"}}},
	}
}

// live decides the calls on a real worker, and returns their records.
func live(t *testing.T, configText string) []*bus.Record {
	s := hooktest.Serve(t, configText)
	for _, event := range calls() {
		s.Client.Decide(t.Context(), event)
	}
	return s.Records(len(calls()))
}

func entriesOf(records ...*bus.Record) iter.Seq2[audit.Entry, error] {
	return func(yield func(audit.Entry, error) bool) {
		for _, r := range records {
			if !yield(audit.Entry{Record: r}, nil) {
				return
			}
		}
	}
}

func replayed(t testing.TB, configText string, entries iter.Seq2[audit.Entry, error]) *Report {
	report, err := Run(t.Context(), entries, Options{ConfigText: configText})
	require.NoError(t, err)
	require.Equal(t, report.Records, report.Changed+report.Unchanged+report.NotJudged)
	return report
}

func TestTheSameConfigurationChangesNothing(t *testing.T) {
	report := replayed(t, inForce, entriesOf(live(t, inForce+withPayloads)...))
	assert.Equal(t, []int{0, 10}, []int{report.Changed, report.Unchanged})
	assert.Equal(t, []Gap{{Scrubbed, "size", 1}}, report.Reasons)

	report = replayed(t, inForce, entriesOf(live(t, inForce)...))
	assert.Equal(t, []int{0, 8}, []int{report.Changed, report.Unchanged})
	assert.Equal(t, []Gap{{NoPayload, "size", 3}}, report.Reasons)
}

// Each rule is also run live, so whatever replay says of a record is held against the truth.
func TestARuleIsJudgedExactlyOrNotAtAll(t *testing.T) {
	const none = "hooks: []\n"
	stored, bare := live(t, none+withPayloads), live(t, none)
	for _, c := range []struct {
		rule         string
		stored, bare string
	}{
		{`type: deny, tools: [pay]`, "small large scrubbed", "small large scrubbed"},
		{`type: deny, when: 'tool.name == "pay" && tool.args.amount > 100'`, "large scrubbed", "small? large? scrubbed?"},
		{`type: deny, tools: [pay], when: 'tool.args.amount * 2 > 100 || run.role == "billing"'`, "small large scrubbed", "small large scrubbed"},
		{`type: deny, tools: [pay], when: 'tool.args.to.endsWith(".org")'`, "scrubbed?", "small? large? scrubbed?"},
		{`type: deny, tools: [pay], when: 'tool.args["t" + "o"] != "the shop"'`, "scrubbed?", "small? large? scrubbed?"},
		{`type: deny, tools: [pay], when: 'tool.args.?cc.orValue([]).exists(a, a.contains("@"))'`, "scrubbed?", "small? large? scrubbed?"},
		{`type: deny, tools: [pay], when: 'tool.args.exists(k, tool.args[k] == "bo@example.org")'`, "scrubbed?", "small? large? scrubbed?"},
		{`type: deny, tools: [pay], when: 'cel.bind(a, tool.args, a.to in ["bo@example.org"])'`, "scrubbed?", "small? large? scrubbed?"},
		{`type: deny, tools: [pay], when: 'runs(tool.args.to, "the")'`, "small large scrubbed?", "small? large? scrubbed?"},
		{`type: deny, tools: [weather], when: 'tool.args.city == "Oslo"'`, "weather", "weather?"},
		{`type: deny, tools: [weather], when: 'has(run.context.org)'`, "weather?", "weather?"},
		{`type: deny, tools: [weather], when: 'size(extra) > 0'`, "weather?", "weather?"},
		{`type: deny, points: [after_tool], when: '!result.ok'`, "failed", "failed"},
		{`type: deny, points: [after_tool], when: 'result.error.contains("@")'`, "failed?", "failed?"},
		{`type: deny, points: [before_handoff], when: 'handoff.target == "sales"'`, "handoff", "handoff"},
		{`type: deny, points: [before_handoff], when: 'handoff.from == "bot"'`, "handoff", "handoff"},
		{`type: redact, tools: [pay], points: [before_tool], with: {action: deny}`, "scrubbed?", "small? large? scrubbed?"},
		{`type: redact, points: [before_tool, before_model]`, "", ""},
		{`type: set, tools: [pay], with: {tool.args.amount: tool.args.amount * 100}}, {name: b, type: deny, tools: [pay], when: tool.args.amount == 500`, "small", "small? large? scrubbed?"},
		{`type: set, tools: [pay], with: {tool.args.to: '"x"'}}, {name: b, type: deny, tools: [pay], when: tool.args.to == "x"`, "small large scrubbed", "small? large? scrubbed?"},
		{`type: set, tools: [pay], with: {tool.args.copy: tool.args.to}`, "scrubbed?", "small? large? scrubbed?"},
		{`type: set, tools: [pay], with: {"tool.args.cc[0]": 1}`, "small large scrubbed?", "small? large? scrubbed?"},
		{`type: set, tools: [pay], with: {extra.risk: 9}}, {name: b, type: deny, tools: [pay, weather], when: extra.risk > 5`, "weather? small large scrubbed", "weather? small large scrubbed"},
		{`type: set, with: {handoff.target: '" "'}`, "handoff", "handoff"},
		{`type: remote, tools: [weather], points: [before_tool], with: {subject: hooks.absent}`, "weather?", "weather?"},
		{`type: deny, tools: [weather]}, {name: b, type: remote, tools: [weather], points: [before_tool], with: {subject: hooks.absent}`, "weather", "weather"},
		{`type: handoff_limit, with: {targets: [support]}`, "handoff", "handoff"},
		{`type: handoff_limit, with: {max_per_run: 1}`, "handoff", "handoff"},
		{`type: budget, tools: [weather], with: {unit: calls, limit: 0}`, "weather", "weather"},
		{`type: approval, when: 'tool.name == "pay" && tool.args.amount > 100'`, "large? scrubbed?", "small? large? scrubbed?"},
		{`type: answer, tools: [weather], with: {output: 1}`, "weather", "weather"},
	} {
		candidate := "hooks: [{name: new, " + c.rule + "}]"
		truth := live(t, candidate)
		for i, history := range [][]*bus.Record{stored, bare} {
			var got []string
			for j, record := range history {
				switch report := replayed(t, candidate, entriesOf(record)); {
				case report.NotJudged == 1:
					got = append(got, record.Event.ID+"?")
				case report.Changed == 1:
					got = append(got, record.Event.ID)
					assert.Equal(t, truth[j].Verdict, report.Examples[0].Now, c.rule)
				default:
					assert.Equal(t, truth[j].Verdict, record.Verdict, c.rule)
				}
			}
			assert.Equal(t, []string{c.stored, c.bare}[i], strings.Join(got, " "), c.rule)
		}
	}
}

func TestChangesAreGroupedUnderTheHookConcerned(t *testing.T) {
	report := replayed(t, "hooks: [{name: no-pay, type: deny, tools: [pay, weather]}]", entriesOf(live(t, inForce)...))
	assert.Equal(t, []Group{
		{"no-pay", bus.Continue, bus.Deny, 3}, {"login", Paused, bus.Continue, 1}, {"no-format", bus.Deny, bus.Continue, 1},
		{"no-pay", bus.Handled, bus.Deny, 1}, {"size", bus.Deny, bus.Continue, 1},
	}, report.ByHook)
	assert.Equal(t, Group{"pay", bus.Continue, bus.Deny, 3}, report.ByTool[0])
	assert.Equal(t, Group{"acme/bot", bus.Continue, bus.Deny, 3}, report.ByAgent[0])
	assert.Len(t, report.Examples, 7)
}

func record(seq int, verdict bus.Verdict, code bus.Code) *bus.Record {
	return &bus.Record{Tenant: "acme", Agent: "bot", Point: bus.BeforeTool, Name: "pay", Verdict: verdict, Code: code, Worker: "w", Seq: int64(seq)}
}

func TestWhatTheChainDidNotDecideIsNotJudged(t *testing.T) {
	overruled := record(6, bus.Deny, bus.CodeAuditUnavailable)
	overruled.Supersedes = "w-5"
	report := replayed(t, "hooks: []", entriesOf(
		record(1, bus.Deny, bus.CodeInvalidEvent), record(2, bus.Deny, bus.CodeExpired), record(3, bus.Deny, bus.CodeStopped),
		record(4, bus.Deny, bus.CodeHookTimeout), record(5, bus.Deny, bus.CodePolicy), overruled,
		record(7, bus.Deny, bus.CodeBudget), record(7, bus.Deny, bus.CodeBudget),
	))
	assert.Equal(t, []int{7, 1}, []int{report.Records, report.Changed})
	assert.Equal(t, []Gap{{ByWorker, "", 4}, {Superseded, "", 1}, {TimedOut, "", 1}}, report.Reasons)
}

func TestALongHistoryIsCountedWholeWithinBounds(t *testing.T) {
	if testing.Short() {
		t.Skip("a test of volume")
	}
	const count = windowSize + 2*maxGroups
	report := replayed(t, "hooks: []", func(yield func(audit.Entry, error) bool) {
		for i := range count {
			r := record(i+1, bus.Deny, bus.CodePolicy)
			r.Name, r.Event.ID = fmt.Sprint("tool-", i), fmt.Sprint(i)
			yield(audit.Entry{Record: r}, nil)
		}
	})
	assert.Equal(t, count, report.Changed)
	assert.Len(t, report.ByTool, maxGroups+1)
	assert.Equal(t, Group{otherNames, bus.Deny, bus.Continue, count - maxGroups}, report.ByTool[0])
	assert.Equal(t, "0", report.Examples[0].Event)
}

// BenchmarkReplay reads records with payloads from a real server over TCP, and runs ten rules on each.
// The heap includes the server's.
func BenchmarkReplay(b *testing.B) {
	js, err := jetstream.New(hooktest.Serve(b, "hooks: []").Conn)
	require.NoError(b, err)
	for i := range b.N {
		r := record(i+1, bus.Continue, "")
		r.Time, r.Event, r.Run = time.Now(), bus.EventRef{ID: fmt.Sprint("event-", i), Source: "/bot"}, bus.Run{ID: "r-1", User: "u-4"}
		r.Hooks = []bus.HookRun{{Name: "pii", Outcome: bus.OutcomeContinue}}
		r.Payload = &bus.Payload{Args: fmt.Appendf(nil, `{"to":"the shop","amount":%d,"note":%q}`, i%100, strings.Repeat("word ", 60))}
		if i%10 == 0 {
			r.Payload = &bus.Payload{Args: bus.JSON(`{"to":"[REDACTED]","amount":1}`), Altered: []string{"tool.args"}}
		}
		if i%1000 == 999 || i == b.N-1 {
			_, err = js.Publish(b.Context(), r.Subject(), r.Encode())
		} else {
			err = js.Conn().Publish(r.Subject(), r.Encode())
		}
		require.NoError(b, err)
	}
	var candidate strings.Builder
	candidate.WriteString("hooks:\n  - {name: pii, type: redact, points: [before_tool]}\n")
	for i := range 10 {
		fmt.Fprintf(&candidate, "  - {name: rule-%d, type: deny, when: 'tool.args.amount == %d'}\n", i, 99+i)
	}
	var heap runtime.MemStats
	b.ResetTimer()
	report := replayed(b, candidate.String(), func(yield func(audit.Entry, error) bool) {
		audit.Read(b.Context(), js, audit.Query{})(yield)
		b.StopTimer()
		runtime.GC()
		runtime.ReadMemStats(&heap)
		b.StartTimer()
	})
	require.Equal(b, []int{b.N, b.N / 100, 0}, []int{report.Records, report.Changed, report.NotJudged})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "records/s")
	b.ReportMetric(float64(heap.HeapAlloc)/(1<<20), "live-MiB")
}
