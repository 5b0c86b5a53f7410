package compat

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/hooktest"
	"github.com/hookrail/hookrail/processors/state"
)

// These were sent when the streams of the second release were made.
const (
	search = `{"run":{"id":"r-1"},"tool":{"name":"search","args":{"q":"a"}}}`
	payout = `{"call_id":"p-1","run":{"user":"u-4"},"tool":{"name":"payout","args":{"amount":120.5}}}`
	wire   = `{"run":{"user":"u-4"},"tool":{"name":"wire","args":{"to":"bo@example.org","amount":900}}}`
)

func (r *restored) attempt(id, attempt, data string) bus.Decision {
	event := hooktest.Event(data)
	event.ID, event.AttemptID = id, attempt
	return r.Client.Decide(r.t.Context(), event)
}

func TestOldMemoryIsRemembered(t *testing.T) {
	r := restore(t, "2")
	for data, verdict := range map[string]bus.Verdict{
		`{"run":{"id":"r-1"},"tool":{"name":"refund","args":{"id":7.0}}}`:     bus.Continue,
		`{"run":{"id":"r-1"},"tool":{"name":"refund","args":{"id":8}}}`:       bus.Deny,
		`{"run":{"user":"u-4"},"tool":{"name":"send","args":{"to":"c-129"}}}`: bus.Continue,
		`{"run":{"user":"u-4"},"tool":{"name":"send","args":{"to":"c-130"}}}`: bus.Deny,
	} {
		decision := r.decide("acme", "", data)
		assert.Equal(t, verdict, decision.Verdict, data)
		assert.False(t, decision.Code.Transient(), decision.Reason)
	}
	assert.Equal(t, bus.Continue, r.attempt("s-2", "again", search).Verdict, "a retry counts once")
	assert.Equal(t, "loop", r.attempt("s-3", "first", search).Hook)
}

func TestOldAmountsTopUpsAndPricesGoOnCounting(t *testing.T) {
	r := restore(t, "2")
	account := func(hook string) state.Account {
		page, err := r.store.ListBudgets(t.Context(), state.BudgetQuery{Hook: hook, Key: "u-4", Tenants: []string{"acme"}})
		require.NoError(t, err)
		require.Len(t, page.Items, 1)
		return page.Items[0]
	}
	assert.Equal(t, bus.Continue, r.attempt("p-1", "first", payout).Verdict)
	payouts := account("payouts")
	assert.Equal(t, "120.5", payouts.Unit.Format(payouts.Used), "a resend counts once")
	require.Len(t, payouts.TopUps, 1)
	takeBack := state.Adjustment{Kind: state.TakeBack, BudgetKey: payouts.BudgetKey, TopUpID: payouts.TopUps[0].ID}
	payouts, err := r.store.Adjust(t.Context(), takeBack, state.Operator{Name: "on-call"})
	require.NoError(t, err)
	assert.Equal(t, "500", payouts.Unit.Format(payouts.Limit))

	r.decide("acme", "", `{"call_id":"m-1","model":{"name":"large-1"},"result":{"usage":{"input_tokens":300000,"output_tokens":100000}}}`)
	assert.EqualValues(t, 4.05e9, account("spend").Used, "at the rates for a large call, as they were reserved")
}

func TestOldEditsAndUsedApprovalsHold(t *testing.T) {
	r := restore(t, "2")
	assert.JSONEq(t, `{"name":"wire","args":{"to":"bo@example.org","amount":50}}`, string(r.attempt("edited", "resume", wire).Changes.Tool))
	assert.Equal(t, bus.Continue, r.attempt("used", "second", wire).Verdict, "the attempt that used it")
	assert.Equal(t, bus.CodePolicy, r.attempt("used", "third", wire).Code)

	event := hooktest.Event(wire)
	event.ID, event.ResumeByContent = "another id", true
	assert.Equal(t, bus.Continue, r.Client.Decide(t.Context(), event).Verdict)
}

// output is what a command printed with --json, or what a GET of Path gave the holder of Token.
type output struct {
	Args  []string `json:"args,omitempty"`
	Path  string   `json:"path,omitempty"`
	Token string   `json:"token,omitempty"`
	Text  string   `json:"text"`
}

func (o output) now(t *testing.T, natsURL, gatewayURL string) []byte {
	if o.Path == "" {
		result := rig.Run(t, "", append(o.Args, "--json", "--nats", natsURL)...)
		require.Zero(t, result.Status, result.Stderr)
		return []byte(result.Stdout)
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, gatewayURL+o.Path, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+o.Token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer func() { require.NoError(t, response.Body.Close()) }()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return text
}

func TestOldListsAndRoutesAnswerAlike(t *testing.T) {
	r := restore(t, "2")
	gateway := rig.Start(t, nil, rig.Hookrail(t), "gateway", "--nats", r.URL, "--http", "127.0.0.1:0",
		"--tokens", fixture("2/tokens.yaml"), "--state-key-file", fixture("2/state.key"))
	gatewayURL := gateway.Await(`msg=ready .*?http=(\S+)`)[1]
	for _, old := range readLines[output](t, "2/outputs.jsonl") {
		assertKeeps(t, []byte(old.Text), old.now(t, r.URL, gatewayURL), "forbidden")
	}
}
