package replay

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/hooktest"
	"github.com/hookrail/hookrail/processors/state"
)

const stateful = `hooks:
  - {name: pii, type: redact}
  - {name: looked-up, type: remember, points: [after_tool], tools: [get_order], when: result.ok, with: {value: tool.args.id}}
  - {name: needs-lookup, type: deny, tools: [refund], when: '!remembered("looked-up", tool.args.id)'}
  - {name: private, type: remember, points: [after_tool], tools: [read_inbox]}
  - {name: way-out, type: approval, tools: [fetch], when: 'remembered("private")'}
  - {name: same-call, type: remember, with: {value: 'hash([tool.name, tool.args])'}}
  - {name: loop, type: deny, when: 'times("same-call", hash([tool.name, tool.args])) > 2'}
  - {name: refunds, type: budget, tools: [refund], with: {unit: amount, amount: tool.args.id, limit: 4, per: run.user}}
  - {name: tokens, type: budget, with: {limit: 300, per: run.user, default_output_tokens: 50}}
  - {name: handoffs, type: handoff_limit, with: {max_per_run: 4, max_repeats: 2}}
`

// act makes a run's calls at random, with their after events, retries and operators' actions.
func act(t *testing.T, s *hooktest.Server, store *state.Store, run string, random *rand.Rand) {
	operator := state.Operator{Name: "ada"}
	for i := range 60 {
		e := &bus.Event{ID: fmt.Sprint(run, "-", i), Point: bus.BeforeTool}
		e.CallID, e.Run = e.ID, bus.Run{ID: run, User: "user-" + run}
		var err error
		switch random.IntN(30) {
		case 0:
			_, err = store.TopUp(t.Context(), state.BudgetKey{Tenant: "acme", Hook: "tokens", Key: e.Run.User}, "100", operator)
		case 1:
			err = store.ClearMemory(t.Context(), "acme", run, operator)
		}
		assert.NoError(t, err)
		switch kind := random.IntN(7); kind {
		case 0:
			e.Point, e.Handoff.Target = bus.BeforeHandoff, fmt.Sprint("desk-", random.IntN(3))
		case 1:
			e.Point, e.Model = bus.BeforeModel, bus.Model{Name: "m", Prompt: bus.String("write to bo@example.org " + strings.Repeat("now ", random.IntN(40)))}
		default:
			e.Tool = bus.Tool{Name: []string{"get_order", "refund", "refund", "read_inbox", "fetch"}[kind-2], Args: fmt.Appendf(nil, `{"id":%d}`, random.IntN(3))}
		}
		decision := s.Client.Decide(t.Context(), e)
		if decision.Interrupt != nil && random.IntN(2) == 0 {
			_, err := store.Approve(t.Context(), decision.Interrupt.ID, operator)
			assert.NoError(t, err)
		}
		if random.IntN(3) == 0 {
			decision = s.Client.Decide(t.Context(), e)
		}
		if decision.Verdict == bus.Continue && e.Point != bus.BeforeHandoff {
			e.ID, e.Point = e.ID+"-after", map[bool]bus.Point{true: bus.AfterTool, false: bus.AfterModel}[e.Point.IsTool()]
			e.Model.Prompt, e.Result = nil, bus.Result{Error: []string{"", "", "failed"}[random.IntN(3)], Usage: &bus.Usage{InputTokens: random.Int64N(90)}}
			s.Client.Decide(t.Context(), e)
		}
	}
}

func TestAChainReplayedOnItsOwnHistoryChangesNothing(t *testing.T) {
	s := hooktest.Serve(t, stateful+withPayloads)
	store, err := state.New(s.Conn)
	require.NoError(t, err)
	var runs sync.WaitGroup
	for run := range 4 {
		runs.Go(func() { act(t, s, store, fmt.Sprint("r", run), rand.New(rand.NewPCG(16, uint64(run)))) })
	}
	for range 12 {
		runs.Go(func() {
			s.Client.Decide(t.Context(), &bus.Event{Point: bus.BeforeTool, Data: bus.Data{Run: bus.Run{ID: "parallel"}, Tool: bus.Tool{Name: "search"}}})
		})
	}
	runs.Wait()
	settlers := map[string]bool{}
	for _, record := range s.Records(int(s.Worker.Status().Decided)) {
		settlers[record.Hook] = true
	}
	require.Equal(t, map[string]bool{"": true, "needs-lookup": true, "way-out": true, "loop": true, "refunds": true, "tokens": true, "handoffs": true}, settlers)

	js, err := jetstream.New(s.Conn)
	require.NoError(t, err)
	history := audit.Read(t.Context(), js, audit.Query{Filter: audit.Filter{Ops: true}})
	same := replayed(t, stateful, history)
	assert.Empty(t, same.Examples)
	assert.Empty(t, same.Reasons)
	assert.EqualValues(t, s.Worker.Status().Decided, same.Unchanged)
	stricter := replayed(t, strings.Replace(stateful, "limit: 300", "limit: 100", 1), history)
	assert.Equal(t, "tokens", stricter.ByHook[0].Name)
}

func TestStateThatIsNotKnownIsNotGuessed(t *testing.T) {
	const candidate = `hooks:
  - {name: looked-up, type: remember, points: [after_tool], with: {value: tool.args.id, keep_for: 1h}}
  - {name: needs-lookup, type: deny, tools: [refund], when: '!remembered("looked-up", 7)'}
  - {name: closed, type: deny, tools: [get_closed]}`
	start, serial := time.Now(), int64(0)
	record := func(after time.Duration, point bus.Point, run, tool, args string) *bus.Record {
		serial++
		r := &bus.Record{
			Time: start.Add(after + time.Duration(serial)*time.Second), Tenant: "acme", Agent: "bot", Point: point, Name: tool, CallID: run, Run: bus.Run{ID: run},
			Verdict: bus.Continue, Seq: serial, Event: bus.EventRef{ID: fmt.Sprint(serial)},
		}
		if args != "" {
			r.Payload = &bus.Payload{Args: bus.JSON(args)}
		}
		if point.IsAfter() {
			r.Result = &bus.RecordedResult{OK: true}
		}
		return r
	}
	records := []*bus.Record{
		record(0, bus.AfterTool, "known", "get", `{"id":7}`), record(0, bus.BeforeTool, "known", "refund", ""),
		record(0, bus.AfterTool, "bare", "get", ""), record(0, bus.BeforeTool, "bare", "refund", ""),
		record(0, bus.BeforeTool, "stopped", "get_closed", ""), record(0, bus.AfterTool, "stopped", "get_closed", `{"id":7}`), record(0, bus.BeforeTool, "stopped", "refund", ""),
		record(2*time.Hour, bus.BeforeTool, "bare", "refund", ""),
	}
	whole := replayed(t, candidate, entriesOf(records...))
	assert.Equal(t, []int{3, 3, 2}, []int{whole.Changed, whole.Unchanged, whole.NotJudged})
	assert.ElementsMatch(t, []Reason{NoPayload, UnknownState}, []Reason{whole.Reasons[0].Reason, whole.Reasons[1].Reason})

	cutShort := replayed(t, candidate, func(yield func(audit.Entry, error) bool) {
		_ = yield(audit.Entry{Sequence: 2, Record: records[1]}, nil) && yield(audit.Entry{Sequence: 8, Record: records[7]}, nil)
	})
	assert.Equal(t, []int{1, 1}, []int{cutShort.Changed, cutShort.NotJudged})
}

func TestAnEditedCallIsJudgedOnItsEditedArguments(t *testing.T) {
	const chain = `hooks:
  - {name: refunds, type: budget, with: {unit: amount, amount: tool.args.n, limit: 100}}
  - {name: review, type: approval, when: tool.args.n > 50}
`
	start, serial := time.Now(), int64(0)
	record := func(id, args string, verdict bus.Verdict, review ...bus.HookRun) *bus.Record {
		serial++
		return &bus.Record{
			Time: start.Add(time.Duration(serial) * time.Second), Tenant: "acme", Agent: "bot", Point: bus.BeforeTool, Name: "refund", CallID: id,
			Verdict: verdict, Seq: serial, Event: bus.EventRef{ID: id}, Payload: &bus.Payload{Args: bus.JSON(args)}, Hooks: review,
		}
	}
	paused := record("1", `{"n":90}`, bus.Handled, bus.HookRun{Name: "review", Outcome: bus.OutcomePaused})
	edited := record("1", `{"n":60}`, bus.Continue, bus.HookRun{Name: "review", Outcome: bus.OutcomeContinue, Changed: []string{"tool.args"}})
	paused.Interrupt, edited.EditedBy, edited.Payload.Altered = &bus.Interrupt{}, "ada", []string{"tool.args"}
	report := replayed(t, chain, entriesOf(paused, edited, record("2", `{"n":40}`, bus.Continue), record("3", `{"n":1}`, bus.Deny)))
	assert.Equal(t, []int{0, 4, 0}, []int{report.Changed, report.Unchanged, report.NotJudged})
}
