package budget_test

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/embedded"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/hooktest"
	"github.com/hookrail/hookrail/processors/state"
	"github.com/hookrail/hookrail/processors/worker"
)

func TestARecordHasTheCostThatItsBudgetWasCharged(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	write("hookrail.yaml", `
prices_file: prices.json
prices: {"typed*": {input: 1, output: 1, above: {999: {input: 2}}}}
hooks:
  - {name: spend, type: budget, models: [big], with: {unit: usd, limit: 1}}
  - {name: resale, type: budget, models: [big], with: {unit: usd, limit: 9, prices: {big: {input: 100, output: 100}}}}`)
	write("prices.json", `{"big": {"input_cost_per_token": 3e-06, "output_cost_per_token": 1.5e-05}}`)
	s := hooktest.ServeWith(t, embedded.Options{}, worker.Options{ConfigFile: filepath.Join(dir, "hookrail.yaml")})
	version := s.Worker.Status().Config
	require.Equal(t, bus.Continue, s.Client.Decide(t.Context(), before("a", "big", "")).Verdict)

	write("prices.json", `{"big": {"input_cost_per_token": 4e-06, "output_cost_per_token": 1.5e-05}}`)
	require.Eventually(t, func() bool { return s.Worker.Status().Config != version }, time.Minute, 10*time.Millisecond)
	calls := []struct{ id, model, cost string }{
		{"a", "big", "0.0045"}, {"a", "big", "0.0045"}, {"unreserved", "big", "0.0055"}, {"b", "typed-1", "0.0021"}, {"c", "unknown", "<nil>"},
	}
	for _, call := range calls {
		event := after(call.id)
		event.ID, event.Model.Name = "after-"+call.id, call.model
		s.Client.Decide(t.Context(), event)
	}
	for i, record := range s.Records(1 + len(calls))[1:] {
		assert.Equal(t, calls[i].cost, fmt.Sprint(record.Result.CostUSD), calls[i].id)
	}
	awaitUse(t, s, "spend/=0.0045", "resale/=0.11")
}

func TestAFallbackModelIsChargedAtItsOwnPrice(t *testing.T) {
	s := hooktest.Serve(t, `
prices: {small: {input: 1, output: 0}, large: {input: 3, output: 0}}
hooks:
  - {name: spend, type: budget, with: {unit: usd, limit: 1, per: run.user}}
  - {name: resale, type: budget, with: {unit: usd, limit: 9, prices: {small: {input: 10, output: 0}, large: {input: 50, output: 0}}}}`)
	for _, model := range []string{"large", "unknown"} {
		require.Equal(t, bus.Continue, s.Client.Decide(t.Context(), before(model, "small", model)).Verdict)
		event := after(model)
		event.Model.Name, event.Result.Usage = model, &bus.Usage{InputTokens: 100_000}
		s.Client.Decide(t.Context(), event)
	}
	records := s.Records(4)
	assert.Equal(t, "0.3", fmt.Sprint(records[1].Result.CostUSD))
	assert.Nil(t, records[3].Result.CostUSD)
	awaitUse(t, s, "spend/large=0.30", "spend/unknown=0.10", "resale/=2.00")
}

// awaitWarnings returns the warnings that are stored ahead of that of the key "last", which it brings about.
func awaitWarnings(t *testing.T, s *hooktest.Server) (warnings []string) {
	s.Client.Decide(t.Context(), before("last-1", "m", "last"))
	s.Client.Decide(t.Context(), before("last-2", "m", "last"))
	js, err := jetstream.New(s.Conn)
	require.NoError(t, err)
	for entry, err := range audit.Read(t.Context(), js, audit.Query{Filter: audit.Filter{Ops: true, Tenant: "acme"}, Follow: true}) {
		require.NoError(t, err)
		if a := entry.Action(); a != nil && a.Key == "last" {
			break
		} else if a != nil && a.Action == "budget_warning" {
			warnings = append(warnings, fmt.Sprint(a.Key, " ", a.Threshold, " of ", a.Limit))
		}
	}
	return warnings
}

func TestEachThresholdWarnsOnceAcrossWorkersAndRestarts(t *testing.T) {
	const text = `
hooks:
  - {name: trial, type: budget, mode: shadow, with: {limit: 1500, warn_at: [1]}}
  - {name: use, type: budget, with: {limit: 6000, per: run.user, warn_at: [0.5, 1]}}`
	s := hooktest.Serve(t, text)
	js, err := jetstream.New(s.Conn)
	require.NoError(t, err)
	// The stream must refuse a warning long after it has forgotten the message's id.
	stream := audit.StreamConfig()
	stream.Duplicates = 100 * time.Millisecond
	_, err = js.UpdateStream(t.Context(), stream)
	require.NoError(t, err)

	workers := []*worker.Worker{s.Worker, s.AddWorker(worker.Options{ConfigText: text}), s.AddWorker(worker.Options{ConfigText: text})}
	var calls sync.WaitGroup
	for i := range 24 {
		calls.Go(func() { s.Client.Decide(t.Context(), before(fmt.Sprint("ann", i/2), "m", "ann")) })
	}
	calls.Wait()
	// Only its settlement takes this key past the threshold.
	s.Client.Decide(t.Context(), before("bob", "m", "bob@example.org"))
	long := after("bob")
	long.Result.Usage.OutputTokens = 2000
	s.Client.Decide(t.Context(), long)
	s.Client.Decide(t.Context(), before("cy", "m", "cy"))
	for _, w := range workers {
		require.NoError(t, w.Drain(t.Context()))
	}

	time.Sleep(2 * stream.Duplicates)
	s.AddWorker(worker.Options{ConfigText: text})
	s.Client.Decide(t.Context(), before("again", "m", "ann"))
	store, err := state.New(s.Conn)
	require.NoError(t, err)
	_, err = store.TopUp(t.Context(), state.BudgetKey{Tenant: "acme", Hook: "use", Key: "ann"}, "6000", state.Operator{Name: "ada"})
	require.NoError(t, err)
	s.Client.Decide(t.Context(), before("funded", "m", "ann"))
	assert.ElementsMatch(t, []string{"ann 0.5 of 6000", "ann 1 of 6000", "[REDACTED] 0.5 of 6000", "ann 0.5 of 12000"}, awaitWarnings(t, s))
}
