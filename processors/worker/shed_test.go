package worker_test

import (
	"runtime"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/state"
	"github.com/hookrail/hookrail/processors/worker"
)

func TestAShedAfterEventIsSettled(t *testing.T) {
	s, open := gated(t, worker.Options{
		Concurrency: 1, Queue: 1,
		ConfigText: "hooks: [{name: spend, type: budget, timeout: 1m, with: {limit: 10000}}, {name: gate, type: gate, points: [before_tool], timeout: 5m}]",
	})
	event := &bus.Event{Tenant: "slow", Agent: "bot", Point: bus.BeforeModel, ID: "a", Source: "/bot"}
	event.CallID, event.Model = "a", bus.Model{Name: "m", ContextTokens: 100}
	require.Equal(t, bus.Continue, request(t, s.Conn, encoded(t, event, bus.Structured)).Verdict)
	require.Eventually(t, func() bool { return s.Worker.Status().Running == 0 }, longEnough, poll)
	answered := fill(t, s, 2)

	event.Point, event.ID, event.Result.Usage = bus.AfterModel, "b", &bus.Usage{InputTokens: 100, OutputTokens: 10}
	for _, mode := range []bus.Mode{bus.Structured, bus.Binary} {
		require.Equal(t, bus.CodeOverloaded, request(t, s.Conn, encoded(t, event, mode)).Code)
	}
	open()
	answered.Wait()
	require.NoError(t, s.Worker.Drain(t.Context()))

	store, err := state.New(s.Conn)
	require.NoError(t, err)
	balances, err := store.Budgets(t.Context(), "slow", "spend")
	require.NoError(t, err)
	require.Len(t, balances, 1)
	assert.Equal(t, []int64{110, 0}, []int64{balances[0].Used, balances[0].Reserved})
}

func TestAWaitingCallLetsGoOfTheMessageThatWasDelivered(t *testing.T) {
	s, open := gated(t, worker.Options{ConfigText: "hooks: [{name: gate, type: gate, timeout: 5m}]"})
	defer open()
	msg := encoded(t, toolEvent("slow", "e"), bus.Structured)
	delivered := weak.Make(msg)
	worker.Receive(s.Worker, msg)
	runtime.GC()
	assert.True(t, delivered.Value() == nil, "it is still held")
	assert.Equal(t, 1, s.Worker.Status().Running)
}
