package compat

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/consumers"
	"github.com/hookrail/hookrail/processors/hooktest"
	"github.com/hookrail/hookrail/processors/state"
)

// restored is a worker that starts on the streams as an old one left them.
type restored struct {
	*hooktest.Server
	t     *testing.T
	store *state.Store
}

func restore(t *testing.T, release string) *restored {
	server := hooktest.Serve(t, "hooks: []")
	require.NoError(t, server.Worker.Drain(t.Context()))
	js, err := jetstream.New(server.Conn)
	require.NoError(t, err)
	_, err = js.CreateStream(t.Context(), consumers.StreamConfig())
	require.NoError(t, err)
	for _, stored := range readLines[message](t, release+"/streams.jsonl") {
		_, err := js.PublishMsg(t.Context(), stored.msg())
		require.NoError(t, err, stored.Subject)
	}
	server.AddWorker(workerOptions(t, release))
	store, err := state.New(server.Conn)
	require.NoError(t, err)
	return &restored{server, t, store}
}

func (r *restored) decide(tenant, id, data string) bus.Decision {
	event := hooktest.Event(data)
	event.Tenant, event.Agent, event.ID = tenant, "bot", id
	return r.Client.Decide(r.t.Context(), event)
}

// These were sent when the streams were made.
const (
	openCall    = `{"call_id":"c-2","run":{"user":"u-4"},"model":{"name":"large-1","context_tokens":2000000}}`
	settledCall = `{"call_id":"e-1","model":{"name":"large-1"},"result":{"usage":{"input_tokens":500000}}}`
	handoff     = `{"run":{"id":"r-1"},"handoff":{"target":"billing"}}`
	refund      = `{"run":{"user":"u-4"},"tool":{"name":"refund","args":{"amount":900}}}`
	charge      = `{"tool":{"name":"charge","args":{"amount":7}}}`
	prompt      = `{"run":{"session":"s-1"},"model":{"name":"m","prompt":"I am bo@example.org"}}`
)

func TestOldBudgetsGoOnCounting(t *testing.T) {
	r := restore(t, "1")
	want := state.Balance{
		BudgetKey: state.BudgetKey{Tenant: "state", Hook: "spend", Key: "u-4"}, Unit: state.USD, Window: "none",
		Limit: 25e9, Credit: 5e9, OwnLimit: true, Used: 2.5e9, Reserved: 2e9,
	}
	check := func(when string) {
		balances, err := r.store.Budgets(t.Context(), "", "")
		require.NoError(t, err)
		assert.Equal(t, []state.Balance{want}, balances, when)
	}
	check("as stored")
	assert.Equal(t, bus.Continue, r.decide("state", "e-2", openCall).Verdict)
	assert.Equal(t, bus.Continue, r.decide("state", "e-1-after", settledCall).Verdict)
	check("after retries")
	assert.Equal(t, bus.CodeInvalidEvent, r.decide("state", "e-1", openCall).Code)
	r.decide("state", "e-2-after", `{"call_id":"c-2","model":{"name":"large-1"},"result":{"usage":{"output_tokens":500000}}}`)
	want.Used, want.Reserved = 1.5e9, 0
	check("after the open call has ended")

	assert.Equal(t, bus.Continue, r.decide("state", "h-1", handoff).Verdict)
	assert.Equal(t, "loops", r.decide("state", "h-2", handoff).Hook)
}

func TestOldApprovalsAndPausesHold(t *testing.T) {
	r := restore(t, "1")
	assert.Equal(t, bus.Continue, r.decide("acme", "approved", refund).Verdict)
	assert.Equal(t, bus.CodeApprovalDeclined, r.decide("acme", "declined", refund).Code)

	var paused agentclient.PausedError
	require.NoError(t, json.Unmarshal(read(t, "1/paused.json"), &paused))
	approval, err := r.store.Approve(t.Context(), paused.Interrupt.ID, state.Operator{Name: "on-call"})
	require.NoError(t, err)
	assert.JSONEq(t, `{"amount":40}`, approval.Preview)
	result, err := r.Client.ResumeTool(t.Context(), &paused, func(_ context.Context, tool bus.Tool) (bus.JSON, error) { return tool.Args, nil })
	require.NoError(t, err)
	assert.JSONEq(t, `{"amount":40}`, string(result.Output))
}

func TestOldStopsHold(t *testing.T) {
	decision := restore(t, "1").decide("halted", "e-1", charge)
	assert.Equal(t, bus.CodeStopped, decision.Code)
	assert.Contains(t, decision.Reason, "Runaway loop")
}

func TestTheOldVaultOpens(t *testing.T) {
	r := restore(t, "1")
	assert.Equal(t, "Charged once.", r.decide("acme", "journaled", charge).Reason, "though nobody serves the hook")

	const placeholder = "[EMAIL_356bjltfrbsj]"
	lookup := r.decide("vault", "e-2", `{"run":{"session":"s-1"},"tool":{"name":"lookup_customer","args":"`+placeholder+`"}}`)
	assert.Contains(t, string(lookup.Changes.Tool), "bo@example.org")
	assert.Contains(t, string(r.decide("vault", "e-3", prompt).Changes.Model), placeholder)
}

func TestOldTotalsAreCountedOnFrom(t *testing.T) {
	group, err := consumers.Start(t.Context(), restore(t, "1").Conn, consumers.Options{})
	require.NoError(t, err)
	defer group.Close()
	registry := prometheus.NewRegistry()
	registry.MustRegister(group)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		families, err := registry.Gather()
		require.NoError(c, err)
		var decisions float64
		for _, family := range families {
			for _, series := range family.GetMetric() {
				if family.GetName() == "hookrail_decisions_total" {
					decisions += series.GetCounter().GetValue()
				}
			}
		}
		assert.EqualValues(c, storedRecords, decisions, "though the audit stream is empty")
	}, rig.Timeout, 20*time.Millisecond)
}
