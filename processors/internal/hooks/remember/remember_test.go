package remember_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
	"github.com/hookrail/hookrail/processors/internal/policy/loader"
	"github.com/hookrail/hookrail/processors/internal/store/memory"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/store/vault"
)

// fleet is workers over one store, which counts what they ask of it.
type fleet struct {
	*table.Memory
	t             *testing.T
	workers       []*loader.Config
	store         *memory.Store
	seconds, ids  atomic.Int64
	reads, writes atomic.Int64
	down, cutOff  atomic.Bool
	stored        sync.Map
	// staleReads is how many more reads come from a former leader, which has no rows.
	staleReads atomic.Int64
}

func (f *fleet) now() time.Time { return time.Unix(1_800_000_000+f.seconds.Load(), 0) }

func (f *fleet) Get(ctx context.Context, subject string) (table.Row, error) {
	if f.reads.Add(1); f.down.Load() {
		return table.Row{}, table.Unavailable("TEST", context.DeadlineExceeded)
	}
	if f.staleReads.Add(-1) >= 0 {
		return table.Row{}, nil
	}
	return f.Memory.Get(ctx, subject)
}

func (f *fleet) PutAll(ctx context.Context, writes []table.Write) []table.PutResult {
	if f.writes.Add(int64(len(writes))); f.cutOff.Load() {
		return slices.Repeat([]table.PutResult{{Err: table.Unavailable("TEST", context.DeadlineExceeded)}}, len(writes))
	}
	for _, w := range writes {
		f.stored.Store(w.Subject, string(w.Data))
	}
	return f.Memory.PutAll(ctx, writes)
}

func start(t *testing.T, hooks string) *fleet {
	f := &fleet{t: t}
	f.Memory = table.NewMemory(f.now)
	keys, err := vault.ParseKeys(strings.Repeat("k", 32))
	require.NoError(t, err)
	for range 3 {
		state := hooktype.State{Vault: vault.New(f, keys)}
		state.Memory = memory.New(f, state.Vault, f.now)
		t.Cleanup(func() { state.Memory.Close(context.Background()) })
		loaded, err := loader.Parse("c.yaml", []byte("hooks:\n"+hooks), loader.Options{State: state})
		require.NoError(t, err)
		f.workers, f.store = append(f.workers, loaded), state.Memory
	}
	return f
}

func (f *fleet) event(tool, args string) *bus.Event {
	return &bus.Event{Tenant: "acme", Agent: "bot", Point: bus.BeforeTool, Source: "/bot", ID: fmt.Sprint(f.ids.Add(1)), Explain: true,
		Data: bus.Data{Run: bus.Run{ID: "r-1", User: "u-1"}, Tool: bus.Tool{Name: tool, Args: bus.JSON(args)}}}
}

func (f *fleet) decide(event *bus.Event) *processors.Result {
	worker := f.workers[rand.IntN(len(f.workers))]
	return worker.Decide(expr.WithCache(f.t.Context()), worker.Chain, event)
}

// settledBy returns the hook that denied a call, with "!" if it failed, or "" if the call goes on.
func (f *fleet) settledBy(event *bus.Event) string {
	decision := f.decide(event).Decision
	if decision.Code == bus.CodeHookError {
		return decision.Hook + "!"
	}
	return decision.Hook
}

func (f *fleet) call(tool, args string) string { return f.settledBy(f.event(tool, args)) }

const lookUpFirst = `
- {name: looked-up, type: remember, points: [after_tool], tools: [get_order], when: result.ok, with: {value: tool.args.id}}
- {name: needs-lookup, type: deny, tools: [refund], when: '!remembered("looked-up", tool.args.id)'}
- {name: also, type: deny, tools: [refund], when: 'times("looked-up") > 99 || times("looked-up", "x") > 0'}`

func TestALaterCallSeesAValueAtOneReadAndOneWrite(t *testing.T) {
	f := start(t, lookUpFirst)
	assert.Empty(t, f.call("other", `{}`))
	assert.Zero(t, f.reads.Load()+f.writes.Load())
	for _, id := range []string{`12`, `"order-secret"`} {
		after := f.event("get_order", `{"id":`+id+`}`)
		after.Point = bus.AfterTool
		assert.Empty(t, f.settledBy(after))
	}
	assert.Equal(t, []int64{2, 2}, []int64{f.reads.Load(), f.writes.Load()})
	result := f.decide(f.event("refund", `{"id":12.0}`))
	assert.Equal(t, bus.Continue, result.Decision.Verdict)
	assert.Equal(t, []bus.MemoryRead{{Name: "looked-up", Count: 2}, {Name: "looked-up", Count: 0}}, result.Decision.Explain[2].Memory)
	assert.Equal(t, []int64{3, 3}, []int64{f.reads.Load(), f.writes.Load()})
	assert.Equal(t, "needs-lookup", f.call("refund", `{"id":"12"}`))

	for _, change := range []func(*bus.Event){func(e *bus.Event) { e.Run.ID = "r-2" }, func(e *bus.Event) { e.Tenant = "other" }} {
		event := f.event("refund", `{"id":12}`)
		change(event)
		assert.Equal(t, "needs-lookup", f.settledBy(event))
	}
	for subject, data := range f.stored.Range {
		assert.NotRegexp(t, "order-secret|r-1", fmt.Sprint(subject, data))
	}
	f.seconds.Add(25 * 3600)
	assert.Equal(t, "needs-lookup", f.call("refund", `{"id":12}`))
}

func TestWhatCannotBeReadIsAnErrorAndNeverNotRemembered(t *testing.T) {
	f := start(t, "- {name: seen, type: remember, tools: [read]}\n- {name: rule, type: deny, tools: [send], when: 'remembered(\"seen\")'}")
	for tool, want := range map[string]string{"read": "seen!", "send": "rule!"} {
		event := f.event(tool, `{}`)
		event.Run.ID = ""
		assert.Equal(t, want, f.settledBy(event))
		f.down.Store(true)
		event.Run.ID, event.Expires = "r-1", time.Now().Add(time.Second)
		assert.Contains(t, []string{want, want[:4]}, f.settledBy(event), "an error, or on a busy machine a timeout")
		f.down.Store(false)
	}
}

// A leader that is cut off from its cluster answers reads for some seconds after another has taken writes.
func TestNoCallGoesOnByAReadFromALeaderThatCannotWrite(t *testing.T) {
	f := start(t, `
- {name: secrets, type: remember, tools: [read_secret]}
- {name: no-leaks, type: deny, tools: [send], when: 'remembered("secrets")'}
- {name: trial, type: deny, mode: shadow, tools: [print], when: 'remembered("secrets")'}`)
	assert.Empty(t, f.call("send", `{}`))
	f.cutOff.Store(true)
	assert.Equal(t, "no-leaks!", f.call("send", `{}`))
	assert.Empty(t, f.call("print", `{}`), "a hook in shadow mode denies nothing")
}

// When the cluster heals, a write that was held up reaches the new leader.
func TestNoCallGoesOnByAReadFromAFormerLeaderWhenItsWriteSucceeds(t *testing.T) {
	for _, staleReads := range []int64{1, 3} {
		f := start(t, `
- {name: secrets, type: remember, tools: [read_secret]}
- {name: no-leaks, type: deny, tools: [send], when: 'remembered("secrets")'}`)
		assert.Empty(t, f.call("read_secret", `{}`))
		f.staleReads.Store(staleReads)
		assert.Equal(t, "no-leaks", f.call("send", `{}`))
	}
}

func TestParallelCallsKeepToACap(t *testing.T) {
	const note, fill = "- {name: calls, type: remember, tools: [pay], with: {value: tool.name}}\n", "- {name: fill, type: remember, tools: [fill], with: {values: lists.range(128)}}\n"
	for _, hooks := range []string{
		note + `- {name: cap, type: deny, when: 'times("calls", "pay") > 5'}`,
		`- {name: cap, type: deny, when: 'times("calls") >= 5'}` + "\n" + note,
	} {
		for _, first := range []string{"other", "fill"} {
			f := start(t, fill+hooks)
			// Past 128 entries a key's head is full.
			f.call(first, `{}`)
			var passed atomic.Int64
			var calls sync.WaitGroup
			for range 40 {
				event := f.event("pay", `{}`)
				calls.Go(func() {
					if by := f.settledBy(event); by == "" {
						passed.Add(1)
						assert.Empty(t, f.settledBy(event), "a retry counts once")
					} else {
						assert.Equal(t, "cap", by)
					}
				})
			}
			calls.Wait()
			assert.EqualValues(t, 5, passed.Load(), hooks)
		}
	}
}

// TestMemoryAgreesWithAPlainModel passes the size at which entries leave the head.
func TestMemoryAgreesWithAPlainModel(t *testing.T) {
	f := start(t, `
- {name: seen, type: remember, tools: [see], with: {values: tool.args.ids, keep_for: 320s}}
- {name: reset, type: remember, tools: [reset], with: {clears: [seen], per: run.user}}
- {name: refuse, type: deny, when: has(tool.args.refuse)}
- {name: probe, type: set, with: {extra.all: 'times("seen")', extra.one: 'times("seen", tool.args.ask)'}}`)
	random := rand.New(rand.NewPCG(16, 1))
	type noted struct{ id, at int64 }
	var model []noted
	var made []*bus.Event
	for range 800 {
		ids := []int64{random.Int64N(9), random.Int64N(9), random.Int64N(200)}[:random.IntN(4)]
		tool, roll, ask := "see", random.IntN(200), random.Int64N(9)
		if roll < 2 {
			tool = "reset"
		}
		refused, overruled := roll%10 == 1, roll%10 == 2
		event := f.event(tool, fmt.Sprintf(`{"ids":%s,"ask":%d%s}`, strings.ReplaceAll(fmt.Sprint(ids), " ", ","), ask, map[bool]string{true: `,"refuse":1`}[refused]))
		result := f.decide(event)
		require.Equal(t, refused, result.Decision.Verdict == bus.Deny, result.Decision.Reason)
		switch {
		case refused:
		case overruled:
			result.Undo(t.Context())
		case tool == "reset":
			model, made = nil, append(made, event)
		default:
			for _, id := range ids {
				model = append(model, noted{id, f.seconds.Load()})
			}
			made = append(made, event)
		}
		if len(made) > 0 && roll%3 == 0 {
			f.decide(made[len(made)-1-random.IntN(min(len(made), 20))]).Undo(t.Context())
		}
		var got struct{ all, one int }
		_, err := fmt.Sscanf(string(f.decide(f.event("probe", fmt.Sprintf(`{"ask":%d}`, ask))).Event.Extra), `{"all":%d,"one":%d}`, &got.all, &got.one)
		require.NoError(t, err)
		// A value is kept for keep_for, and up to a 32nd of that longer.
		count := func(life int64, counts func(id int64) bool) (total int) {
			for _, n := range model {
				if f.seconds.Load()-n.at <= life && counts(n.id) {
					total++
				}
			}
			return total
		}
		for got, counts := range map[*int]func(int64) bool{&got.all: func(int64) bool { return true }, &got.one: func(id int64) bool { return id == ask }} {
			require.GreaterOrEqual(t, *got, count(320, counts))
			require.LessOrEqual(t, *got, count(330, counts))
		}
		f.seconds.Add(random.Int64N(3))
	}
	spilled := 0
	for subject := range f.stored.Range {
		spilled += strings.Count(fmt.Sprint(subject), ".remembered.")
	}
	assert.Greater(t, spilled, 100)
}

func TestARetryOfACallThatUsedUpItsPermitStillGoesOn(t *testing.T) {
	f := start(t, `
- {name: tested, type: remember, tools: [test]}
- {name: untested, type: deny, tools: [deploy], when: '!remembered("tested")'}
- {name: deployed, type: remember, tools: [deploy], with: {clears: tested}}`)
	test, deploy := f.event("test", `{}`), f.event("deploy", `{}`)
	assert.Equal(t, []string{"", "", ""}, []string{f.settledBy(test), f.settledBy(deploy), f.settledBy(deploy)})
	assert.Empty(t, f.settledBy(test))
	assert.Equal(t, "untested", f.call("deploy", `{}`), "a late resend does not bring back what was cleared")
}

func TestAFullKeyRefusesAndAnOperatorCanEmptyIt(t *testing.T) {
	f := start(t, "- {name: seen, type: remember, with: {values: tool.args}}")
	ones := func(count int) string { return "[1" + strings.Repeat(",1", count-1) + "]" }
	assert.Contains(t, f.decide(f.event("t", ones(10_001))).Decision.Reason, "at most 10000 values")
	for range 10 {
		require.Empty(t, f.call("t", ones(10_000)))
	}
	assert.Contains(t, f.decide(f.event("t", ones(1))).Decision.Reason, "limit of 100000 values")
	listed, err := f.store.List(t.Context(), "acme", "r-1")
	require.NoError(t, err)
	assert.Equal(t, []any{"seen", int64(100_000)}, []any{listed[0].Hook, listed[0].Count})
	require.NoError(t, f.store.Clear(t.Context(), "acme", "r-1"))
	listed, err = f.store.List(t.Context(), "acme", "r-1")
	require.NoError(t, err)
	assert.Empty(t, listed)
	assert.Empty(t, f.call("t", ones(1)))
}

func TestWhatIsRefusedAtLoad(t *testing.T) {
	for hooks, want := range map[string]string{
		`{name: r, type: deny, when: 'remembered("sean")'}`:                    `no remember hook named "sean"; did you mean "seen"?`,
		`{name: r, type: deny, when: 'remembered(tool.name)'}`:                 "must be written out",
		`{name: r, type: deny, when: 'times("quiet") > 1'}`:                    "cannot read quiet, which is in shadow mode",
		`{name: r, type: remember, with: {clears: [gone]}}`:                    `no remember hook named "gone"`,
		`{name: r, type: remember, mode: shadow, with: {clears: [seen]}}`:      "in shadow mode it cannot clear seen",
		`{name: r, type: remember, with: {value: run.id, values: tool.paths}}`: "not both",
		`{name: r, type: remember, with: {per: 'string(times("seen"))'}}`:      "per cannot read memory",
	} {
		_, err := loader.Parse("c.yaml", []byte("hooks: [{name: seen, type: remember}, {name: quiet, type: remember, mode: shadow}, "+hooks+"]"), loader.Options{})
		assert.ErrorContains(t, err, want)
	}
}
