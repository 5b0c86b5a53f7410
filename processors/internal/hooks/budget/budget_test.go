package budget_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/embedded"
	"github.com/hookrail/hookrail/processors/config"
	"github.com/hookrail/hookrail/processors/hooktest"
	"github.com/hookrail/hookrail/processors/state"
	"github.com/hookrail/hookrail/processors/worker"
)

func before(id, model, user string) *bus.Event {
	return &bus.Event{Point: bus.BeforeModel, ID: id, Data: bus.Data{
		CallID: id, Run: bus.Run{User: user}, Model: bus.Model{Name: model, ContextTokens: 1000, MaxOutputTokens: 500},
	}}
}

func after(id string) *bus.Event {
	usage := &bus.Usage{InputTokens: 1000, CachedInputTokens: 800, OutputTokens: 100}
	return &bus.Event{Point: bus.AfterModel, Data: bus.Data{CallID: id, Model: bus.Model{Name: "renamed"}, Result: bus.Result{Usage: usage}}}
}

// awaitUse waits, as a busy worker answers before a slow settlement is stored.
func awaitUse(t *testing.T, s *hooktest.Server, want ...string) {
	t.Helper()
	store, err := state.New(s.Conn)
	require.NoError(t, err)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		balances, err := store.Budgets(t.Context(), "", "")
		require.NoError(c, err)
		var use []string
		for _, b := range balances {
			use = append(use, fmt.Sprint(b.Hook, "/", b.Key, "=", b.Unit.Format(b.Used), map[bool]string{true: " shadow"}[b.Shadow]))
		}
		assert.ElementsMatch(c, want, use)
	}, time.Minute, 10*time.Millisecond)
}

const dollars = `
hooks:
  - name: spend
    type: budget
    with:
      unit: usd
      limit: 0.015
      per: run.user
      window: month
      prices:
        "big*": {input: 3, output: 15, cached_input: 0.30}
        big-mini: {input: 0.1, output: 0.2}
`

func TestDollarsPerUser(t *testing.T) {
	s := hooktest.Serve(t, dollars)
	decide := func(e *bus.Event) bus.Decision { return s.Client.Decide(t.Context(), e) }
	assert.Equal(t, bus.Continue, decide(before("a", "big-1", "ann")).Verdict)
	assert.Equal(t, bus.Continue, decide(before("b", "big-mini", "bo")).Verdict)
	awaitUse(t, s, "spend/ann=0.0105", "spend/bo=0.0002")

	over := decide(before("c", "big-1", "ann"))
	assert.Equal(t, bus.CodeBudget, over.Code)
	assert.Regexp(t, `^Budget spend has 0.0045 of 0.015 usd left, and this call needs 0.0105. It reopens at \d+-\d+-01T00:00:00Z.$`, over.Reason)
	decide(after("a"))
	awaitUse(t, s, "spend/ann=0.00234", "spend/bo=0.0002")

	unpaired := before("f", "big-1", "ann")
	unpaired.CallID = ""
	assert.Contains(t, decide(before("d", "unpriced", "ann")).Reason, `"unpriced" has no price`)
	unbounded := before("g", "big-1", "ann")
	unbounded.Model.MaxOutputTokens = 0
	assert.Contains(t, decide(unbounded).Reason, "allows for 4096 output tokens")
	assert.Contains(t, decide(before("e", "big-1", "")).Reason, "no value for the budget's `per` key, run.user")
	assert.Contains(t, decide(unpaired).Reason, "call_id")
	assert.Equal(t, bus.CodeInvalidEvent, decide(before("b", "big-1", "bo")).Code)
}

func TestACallIsSettledWhateverBecomesOfItsAfterEvent(t *testing.T) {
	for name, later := range map[string]string{
		"the hook is gone":    "hooks: []",
		"the hook is renamed": strings.Replace(dollars, "name: spend", "name: other", 1),
		"prices and key":      strings.NewReplacer("run.user", "agent", "input: 3", "input: 9").Replace(dollars),
		"it is denied":        "hooks: [{name: withhold, type: deny, points: [after_model]}]",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), "hookrail.yaml")
			require.NoError(t, os.WriteFile(path, []byte(dollars), 0o600))
			s := hooktest.ServeWith(t, embedded.Options{}, worker.Options{ConfigFile: path})
			version := s.Client.Decide(t.Context(), before("a", "big-1", "ann")).Config
			s.Client.Decide(t.Context(), before("b", "big-1", "bo"))
			require.NoError(t, os.WriteFile(path, []byte(later), 0o600))
			require.Eventually(t, func() bool { return s.Worker.Status().Config != version }, time.Minute, 10*time.Millisecond)
			s.Client.Decide(t.Context(), after("a"))

			// The second goes to a worker that never had the hook, and has expired by then.
			require.NoError(t, s.Worker.Drain(t.Context()))
			s.AddWorker(worker.Options{ConfigText: later})
			expired := `{"specversion":"1.0","id":"x","source":"/s","type":"io.hookrail.after_model.v1","expirytime":"2001-01-01T00:00:00Z",` +
				`"data":{"call_id":"b","model":{"name":"m"},"result":{"usage":{"output_tokens":1}}}}`
			reply, err := s.Conn.Request(bus.CallSubject("acme", "bot", bus.AfterModel), []byte(expired), time.Minute)
			require.NoError(t, err)
			assert.Contains(t, string(reply.Data), `"expired"`)
			awaitUse(t, s, "spend/ann=0.00234", "spend/bo=0.000015")
		})
	}
}

func TestEstimatesMessagesCallsAndShadows(t *testing.T) {
	s := hooktest.Serve(t, `
hooks:
  - {name: trial, type: budget, mode: shadow, with: {limit: 60, default_output_tokens: 50}}
  - {name: credits, type: budget, with: {limit: 110, default_output_tokens: 50, message: Out of credits.}}
  - {name: tools, type: budget, durable: true, with: {unit: calls, limit: 1}}
`)
	ask := func(id string) bus.Decision {
		model := bus.Model{Name: "m", Prompt: bus.String("twenty characters ok")}
		return s.Client.Decide(t.Context(), &bus.Event{Point: bus.BeforeModel, Data: bus.Data{CallID: id, Model: model}})
	}
	assert.Equal(t, bus.Continue, ask("a").Verdict)
	assert.Equal(t, bus.Continue, ask("b").Verdict)
	assert.Equal(t, `"Out of credits."`, string(ask("c").Result.Output))
	for _, want := range []bus.Code{"", bus.CodeBudget} {
		assert.Equal(t, want, s.Client.Decide(t.Context(), &bus.Event{Point: bus.BeforeTool, Data: bus.Data{Tool: bus.Tool{Name: "math.factorial"}}}).Code)
	}
	awaitUse(t, s, "trial/=55 shadow", "credits/=110", "tools/=1")
}

func TestAChainWithNoBudgetTouchesNoState(t *testing.T) {
	s := hooktest.Serve(t, "hooks: [{name: pii, type: redact}, {name: spend, type: budget, tenants: [other], with: {limit: 1}}]")
	requests, err := s.Conn.SubscribeSync("$JS.API.STREAM.MSG.GET.HOOKRAIL_LEDGER")
	require.NoError(t, err)
	writes, err := s.Conn.SubscribeSync("hookrail.state.ledger.>")
	require.NoError(t, err)
	require.NoError(t, s.Conn.Flush())
	s.Client.Decide(t.Context(), before("a", "m", ""))
	s.Client.Decide(t.Context(), after("a"))
	require.NoError(t, s.Conn.Flush())
	read, _, _ := requests.Pending()
	written, _, _ := writes.Pending()
	assert.Zero(t, read+written)
}

func TestBadSettingsAreRefused(t *testing.T) {
	for with, cause := range map[string]string{
		"{}":                        "limit is required",
		"{limit: -1}":               "0 or more",
		"{limit: 1.5}":              "whole number",
		"{limit: 1, warn_at: [80]}": "such as 0.8",
		"{limit: 1, unit: usd}":     "needs prices",
		"{limit: 1, prices: {m: {input: 1, output: 1}}}": "unit: usd",
		"{limit: 1, unit: usd, prices: {m: {input: 1}}}": "both input and output",
		"{limit: 1, per: run.usr}":                       "per:",
		"{limit: 1, window: week}":                       "window",
	} {
		_, err := config.Parse("c", []byte("hooks: [{name: b, type: budget, with: "+with+"}]"), config.Options{})
		assert.ErrorContains(t, err, cause, with)
	}
}
