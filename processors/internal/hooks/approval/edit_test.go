package approval_test

import (
	"context"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/embedded"
	"github.com/hookrail/hookrail/processors/hooktest"
	"github.com/hookrail/hookrail/processors/internal/store/approvals"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/state"
	"github.com/hookrail/hookrail/processors/worker"
)

const payment = `{"to":"bo@example.org","amount":900,"order":12345678901234567891}`

var finance = state.Operator{Name: "ada", Identity: &state.Identity{Groups: []string{"finance"}, User: "u-1"}}

// desk is a worker and an operator's store that share a state key.
type desk struct {
	*hooktest.Server
	*state.Store
	t *testing.T
}

func openDesk(t *testing.T, config string) *desk {
	key := strings.Repeat("key", 11)
	s := hooktest.ServeWith(t, embedded.Options{}, worker.Options{ConfigText: config, StateKey: key, PublicURL: "https://hooks.example.org/"})
	store, err := state.NewWithKey(s.Conn, key)
	require.NoError(t, err)
	return &desk{s, store, t}
}

func refund(id, attempt string) *bus.Event {
	data := bus.Data{CallID: id, Run: bus.Run{User: "u-4"}, Tool: bus.Tool{Name: "refund", Args: bus.JSON(payment)}}
	return &bus.Event{Point: bus.BeforeTool, ID: id, AttemptID: attempt, Data: data}
}

func (d *desk) send(event *bus.Event) bus.Decision { return d.Client.Decide(d.t.Context(), event) }

func (d *desk) pause(event *bus.Event) string {
	d.t.Helper()
	decision := d.send(event)
	require.NotNil(d.t, decision.Interrupt, decision.Reason)
	return decision.Interrupt.ID
}

// lower approves with another amount, as an approver who sees the preview would.
func (d *desk) lower(id, amount string) {
	d.t.Helper()
	review, err := d.Review(d.t.Context(), id, finance)
	require.NoError(d.t, err)
	_, err = d.ApproveEdited(d.t.Context(), id, bus.JSON(strings.Replace(review.Preview, ":900", ":"+amount, 1)), finance)
	require.NoError(d.t, err)
}

func (d *desk) stored(id string) string {
	js, err := jetstream.New(d.Conn)
	require.NoError(d.t, err)
	row, err := table.New(js, table.ApprovalStream).Get(d.t.Context(), approvals.Subject(id))
	require.NoError(d.t, err)
	return string(row.Data)
}

func TestAnEditedCallGoesThroughTheWholeChainAndIsChargedOnce(t *testing.T) {
	d := openDesk(t, `
hooks:
  - {name: not-13, type: deny, durable: true, when: tool.args.amount == 13}
  - {name: quota, type: budget, with: {unit: calls, limit: 1}}
  - {name: by-amount, type: budget, with: {unit: calls, limit: 5, per: string(tool.args.amount)}}
  - {name: fee, type: set, durable: true, with: {tool.args.fee: tool.args.amount / 10}}
  - {name: ask, type: approval, when: tool.args.amount > 100, with: {once: true}}`)
	d.lower(d.pause(refund("a", "1")), "13")
	assert.Equal(t, "not-13", d.send(refund("a", "2")).Hook)

	id := d.pause(refund("b", "1"))
	d.lower(id, "50")
	assert.Contains(t, d.stored(id), `"status":"edited"`, "the first release lets a call through at approved, and holds it at any other status")
	for range 2 {
		event := refund("b", "2")
		decision := d.send(event)
		require.Equal(t, bus.Continue, decision.Verdict, decision.Reason)
		require.NoError(t, event.Apply(decision.Changes))
		assert.Equal(t, `{"to":"bo@example.org","amount":50,"order":12345678901234567891,"fee":5}`, string(event.Tool.Args))
	}
	assert.Contains(t, d.send(refund("b", "3")).Reason, "already been used")

	balances, err := d.Budgets(t.Context(), "", "")
	require.NoError(t, err)
	used := map[string]int64{}
	for _, b := range balances {
		if b.Used > 0 {
			used[b.Hook+" "+b.Key] = b.Used
		}
	}
	assert.Equal(t, map[string]int64{"quota ": 1, "by-amount 50": 1}, used)
	records := d.Records(4)
	assert.Equal(t, "ada", records[1].EditedBy)
	assert.Equal(t, "ada", records[3].EditedBy)
	assert.Equal(t, []string{"tool.args"}, records[3].Hooks[3].Changed)
	assert.Len(t, records[3].Hooks, 4)
}

func TestOnlyTheEditedCallIsRemembered(t *testing.T) {
	d := openDesk(t, `
hooks:
  - {name: probe, type: deny, tools: [probe], when: 'times("paid") == 1 && remembered("paid", 50)'}
  - {name: paid, type: remember, tools: [refund], with: {value: tool.args.amount, per: run.user}}
  - {name: ask, type: approval, tools: [refund], with: {once: true}}`)
	d.lower(d.pause(refund("a", "1")), "50")
	require.Equal(t, bus.Continue, d.send(refund("a", "2")).Verdict)
	probe := refund("b", "")
	probe.Tool.Name = "probe"
	assert.Equal(t, bus.CodePolicy, d.send(probe).Code)
}

func TestAnEarlierApproverIsAskedAboutTheEditedCall(t *testing.T) {
	for _, byContent := range []bool{false, true} {
		d := openDesk(t, "hooks: [{name: first, type: approval, with: {once: true}}, {name: second, type: approval, with: {once: true}}]")
		event := refund("a", "")
		event.ResumeByContent = byContent
		approve(t, d.Store, d.send(event))
		d.lower(d.pause(event), "5000")
		again, err := d.Review(t.Context(), d.pause(event), finance)
		require.NoError(t, err)
		assert.Equal(t, "first", again.Hook)
		assert.Contains(t, again.Preview, "5000")
		assert.False(t, again.Editable)
		approve(t, d.Store, d.send(event))
		assert.Contains(t, string(d.send(event).Changes.Tool), "5000")
	}
}

func TestAnEditThatCannotBeAppliedRunsNothing(t *testing.T) {
	d := openDesk(t, "hooks: [{name: ask, type: approval, on_error: continue}]")
	id := d.pause(refund("a", ""))
	for _, args := range []string{`5`, `{"a":1,"a":2}`, `{"cc":"[REDACTED]"}`} {
		_, err := d.ApproveEdited(t.Context(), id, bus.JSON(args), finance)
		require.ErrorIs(t, err, state.ErrInvalid, args)
	}
	withPaths := refund("b", "")
	withPaths.Tool.Paths = []string{"/a"}
	_, err := d.ApproveEdited(t.Context(), d.pause(withPaths), bus.JSON(`{}`), finance)
	require.ErrorIs(t, err, state.ErrInvalid)

	d.Store, err = state.NewWithKey(d.Conn, strings.Repeat("other", 7))
	require.NoError(t, err)
	d.lower(id, "5")
	assert.Equal(t, bus.CodeHookError, d.send(refund("a", "")).Code)
}

func TestOnlyAnApproverDecidesAndReadsTheShownValues(t *testing.T) {
	d := openDesk(t, `
audit: {payloads: true}
hooks: [{name: ask, type: approval, with: {approvers: [finance], show: [tool.args.to, tool.args.cc]}}]`)
	id := d.pause(refund("a", ""))
	for name, who := range map[string]*state.Identity{
		"a bare name":    nil,
		"no group":       {},
		"another group":  {Groups: []string{"support"}},
		"their own call": {Groups: []string{"finance"}, User: "U-4"},
		"read-only":      {Groups: []string{"finance"}, ReadOnly: true},
		"another tenant": {Groups: []string{"finance"}, Tenants: []string{"globex"}},
	} {
		by := state.Operator{Name: "eve", Identity: who}
		for _, decide := range []func(context.Context, string, state.Operator) (state.Approval, error){d.Approve, d.Decline} {
			_, err := decide(t.Context(), id, by)
			require.ErrorIs(t, err, state.ErrForbidden, name)
		}
		review, _ := d.Review(t.Context(), id, by)
		assert.Empty(t, review.Shown, name)
	}
	review, err := d.Review(t.Context(), id, finance)
	require.NoError(t, err)
	assert.Equal(t, state.Pending, review.Status)
	assert.Equal(t, []state.ShownValue{{Path: "tool.args.to", Value: `"bo@example.org"`}, {Path: "tool.args.cc"}}, review.Shown)
	assert.Contains(t, d.stored(id), `"status":"restricted"`, "the first release decides only what is pending")
	record := d.Records(1)[0]
	assert.NotContains(t, d.stored(id)+string(record.Encode()), "bo@example.org")
	assert.Equal(t, "https://hooks.example.org/console/#/approval?id="+id, record.Interrupt.URL)

	by := finance
	by.Reason = "Ask al@example.org."
	declined, err := d.Decline(t.Context(), id, by)
	require.NoError(t, err)
	assert.Equal(t, by.Reason, declined.Reason)
	assert.NotContains(t, d.send(refund("a", "")).Reason, "al@example.org")
}

func TestAnApprovalFromBeforeApproversWereNamedIsAskedAnew(t *testing.T) {
	d := openDesk(t, "hooks: [{name: ask, type: approval}]")
	approve(t, d.Store, d.send(refund("a", "")))
	require.NoError(t, d.Worker.Drain(t.Context()))
	d.AddWorker(worker.Options{ConfigText: "hooks: [{name: ask, type: approval, with: {approvers: [finance]}}]"})
	_, err := d.Approve(t.Context(), d.pause(refund("a", "")), state.Operator{Name: "eve"})
	require.ErrorIs(t, err, state.ErrForbidden)
}
