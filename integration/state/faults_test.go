package state

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/state"
)

// Each case has a tenant of its own. Timeouts are generous, for busy machines.
const faultsConfig = `
hooks:
  - {name: spend, type: budget, tenants: [race, charge, undo, funded], timeout: 1m, with: {limit: 1000}}
  - {name: held, type: budget, tenants: [release], timeout: 1m, with: {limit: 1000, abandoned: release, hold_for: 2s}}
  - {name: later, type: deny, tenants: [undo], points: [before_model], with: {reason: No.}}
  - {name: slow-deny, type: remote, tenants: [slow], points: [before_tool], timeout: 1m, with: {subject: test.slow}}
  - {name: ask, type: approval, tenants: [approve], timeout: 1m}
  - {name: lost, type: remote, tenants: [refund], points: [after_tool], timeout: 1m, with: {subject: test.silent}}
  - {name: hide, type: redact, tenants: [mask], timeout: 1m, with: {action: tokenize}}
  - {name: show, type: restore, tenants: [mask], tools: [lookup_customer], timeout: 1m}
  - {name: trial, type: remote, tenants: [shadow], mode: shadow, timeout: 50ms, with: {subject: test.silent}}
`

func TestOrdinaryFaults(t *testing.T) { ordinaryFaults(t, oneServer(t)) }

func ordinaryFaults(t *testing.T, f *fleet) {
	f.start(t, 2, faultsConfig)
	conn := rig.Connect(t, f.url)
	_, err := conn.Subscribe("test.silent", func(*nats.Msg) {})
	require.NoError(t, err)
	_, err = conn.Subscribe("test.slow", func(msg *nats.Msg) {
		time.Sleep(200 * time.Millisecond)
		decision := bus.Decision{EventID: bus.PeekID(msg), Verdict: bus.Deny, Code: bus.CodePolicy, Reason: "No."}
		_ = msg.RespondMsg(decision.Encode(bus.Structured))
	})
	require.NoError(t, errors.Join(err, conn.Flush()))
	for name, test := range map[string]func(*testing.T, *fleet){
		"three of ten calls fit":                    threeOfTenFit,
		"an abandoned call is charged or released":  abandonedCalls,
		"a later denial leaves nothing reserved":    laterDenial,
		"a slow denial keeps the tool from running": slowDenial,
		"each approved call runs once":              twoApprovals,
		"an unanswered after event says it ran":     unansweredAfterEvent,
		"the tool alone gets the address":           maskedAddress,
		"a shadow timeout is only recorded":         shadowTimeout,
		"operators fund and stop a tenant":          fundAndStop,
	} {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, f) })
	}
}

func threeOfTenFit(t *testing.T, f *fleet) {
	client := f.client(t, "race")
	var admitted atomic.Int64
	var callers sync.WaitGroup
	for i := range 10 {
		callers.Go(func() {
			if d := client.Decide(t.Context(), beforeModel(fmt.Sprint("urn:uuid:", i), 300)); d.Verdict == bus.Continue {
				admitted.Add(1)
			} else {
				assert.Equal(t, bus.CodeBudget, d.Code, d.Reason)
			}
		})
	}
	callers.Wait()
	assert.EqualValues(t, 3, admitted.Load())
}

func abandonedCalls(t *testing.T, f *fleet) {
	charge, release := f.client(t, "charge"), f.client(t, "release")
	require.Equal(t, bus.Continue, charge.Decide(t.Context(), beforeModel("a", 900)).Verdict)
	start := time.Now()
	require.Equal(t, bus.Continue, release.Decide(t.Context(), beforeModel("a", 900)).Verdict)
	require.Eventually(t, func() bool {
		return release.Decide(t.Context(), beforeModel("b", 900)).Verdict == bus.Continue
	}, rig.Timeout, 50*time.Millisecond)
	assert.GreaterOrEqual(t, time.Since(start), 2*time.Second)
	assert.Equal(t, bus.CodeBudget, charge.Decide(t.Context(), beforeModel("b", 900)).Code)
}

func laterDenial(t *testing.T, f *fleet) {
	assert.Equal(t, "later", f.client(t, "undo").Decide(t.Context(), beforeModel("a", 900)).Hook)
	f.awaitUsed(t, "undo", 0)
}

func (f *fleet) awaitUsed(t *testing.T, tenant string, used int64) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		balances, err := f.store.Budgets(t.Context(), tenant, "")
		require.NoError(c, err)
		require.Len(c, balances, 1)
		assert.Equal(c, used, balances[0].Used)
	}, rig.Timeout, 20*time.Millisecond)
}

func toolCall(id, name, args string) agentclient.ToolCall {
	return agentclient.ToolCall{ID: id, Tool: bus.Tool{Name: name, Args: bus.JSON(args)}}
}

// echo is a tool that returns its arguments and keeps those of each run.
func echo(runs *[]string) agentclient.ToolFunc {
	return func(_ context.Context, tool bus.Tool) (bus.JSON, error) {
		*runs = append(*runs, string(tool.Args))
		return tool.Args, nil
	}
}

func slowDenial(t *testing.T, f *fleet) {
	var runs []string
	result, _ := f.client(t, "slow").CallTool(t.Context(), toolCall("c", "instant", `{}`), echo(&runs))
	assert.Contains(t, string(result.Output), "No.")
	assert.Empty(t, runs)
}

func twoApprovals(t *testing.T, f *fleet) {
	client := f.client(t, "approve")
	var runs []string
	for i, args := range []string{`{"n":1}`, `{"n":2}`} {
		_, err := client.CallTool(t.Context(), toolCall(fmt.Sprint("c", i), "mcp__fs__read file", args), echo(&runs))
		paused, ok := errors.AsType[*agentclient.PausedError](err)
		require.True(t, ok, err)
		var listed []state.Approval
		require.NoError(t, json.Unmarshal([]byte(f.hookrail(t, "approvals", "list", "--json")), &listed))
		require.Len(t, listed, 1)
		assert.Equal(t, args, listed[0].Preview)
		assert.Contains(t, f.hookrail(t, "approvals", "approve", listed[0].ID, "--by", "ada"), "approved")
		result, err := client.ResumeTool(t.Context(), paused, echo(&runs))
		require.NoError(t, err)
		assert.Equal(t, args, string(result.Output))
	}
	assert.Equal(t, []string{`{"n":1}`, `{"n":2}`}, runs)
}

func unansweredAfterEvent(t *testing.T, f *fleet) {
	client, err := agentclient.New(rig.Connect(t, f.url), agentclient.Options{Tenant: "refund", Agent: "bot", Timeout: 3 * time.Second})
	require.NoError(t, err)
	var runs []string
	var result agentclient.ToolResult
	// On a busy machine the before event may miss the short timeout too.
	for deadline := time.Now().Add(rig.Timeout); len(runs) == 0 && time.Now().Before(deadline); {
		result, _ = client.CallTool(t.Context(), toolCall("c", "refund", `{"order":7}`), echo(&runs))
	}
	assert.Len(t, runs, 1)
	assert.Contains(t, string(result.Output), "did run and its result was withheld")
	assert.NotContains(t, string(result.Output), "order")
}

func maskedAddress(t *testing.T, f *fleet) {
	client, ctx := f.client(t, "mask"), agentclient.WithRun(t.Context(), bus.Run{Session: "s-1"})
	var seen string
	call := agentclient.ModelCall{Model: bus.Model{Name: "m", Prompt: bus.String("I am bo@example.org")}}
	_, err := client.CallModel(ctx, call, func(_ context.Context, model bus.Model) (bus.JSON, *bus.Usage, error) {
		seen = bus.Text(model.Prompt)
		return bus.String("ok"), nil, nil
	})
	require.NoError(t, err)
	require.Regexp(t, `^I am \[EMAIL_[a-z2-7]{12}\]$`, seen)

	args := `{"email":"` + strings.TrimPrefix(seen, "I am ") + `"}`
	var runs []string
	for _, tool := range []string{"lookup_customer", "web_search"} {
		result, err := client.CallTool(ctx, toolCall(tool, tool, args), echo(&runs))
		require.NoError(t, err)
		assert.Equal(t, args, string(result.Output), "the model reads the same placeholder again")
	}
	assert.Equal(t, []string{`{"email":"bo@example.org"}`, args}, runs)
}

func shadowTimeout(t *testing.T, f *fleet) {
	records, err := rig.Connect(t, f.url).SubscribeSync(bus.AuditSubject("shadow", "*", "*"))
	require.NoError(t, err)
	client := f.client(t, "shadow")
	// The subscription takes a moment to reach the other servers.
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		require.Equal(t, bus.Continue, client.Decide(t.Context(), beforeTool("t", `{}`)).Verdict)
		msg, err := records.NextMsg(time.Second)
		require.NoError(c, err)
		record, err := bus.DecodeRecord(msg.Data)
		require.NoError(c, err)
		require.Len(c, record.Hooks, 1)
		assert.Equal(c, bus.OutcomeTimeout, record.Hooks[0].Outcome)
		assert.True(c, record.Hooks[0].Shadow)
	}, rig.Timeout, time.Millisecond)
}

func fundAndStop(t *testing.T, f *fleet) {
	client := f.client(t, "funded")
	assert.Equal(t, bus.CodeBudget, client.Decide(t.Context(), beforeModel("a", 2500)).Code)
	f.hookrail(t, "budgets", "set", "2000", "--tenant", "funded", "--hook", "spend", "--by", "ada")
	f.hookrail(t, "budgets", "top-up", "500", "--tenant", "funded", "--hook", "spend", "--by", "ada")
	assert.Equal(t, bus.Continue, client.Decide(t.Context(), beforeModel("a", 2500)).Verdict)
	assert.Regexp(t, `funded +spend +- +tokens +2500 +2500 +2500 +0`, f.hookrail(t, "budgets"))

	assert.Contains(t, f.hookrail(t, "stop", "--tenant", "funded", "--by", "ada", "--reason", "Runaway."), "Runaway.")
	awaitCode(t, client, bus.CodeStopped)
	assert.Equal(t, bus.Continue, client.Decide(t.Context(), afterModel("a", 10)).Verdict)
	f.awaitUsed(t, "funded", 10)
	f.hookrail(t, "resume", "--tenant", "funded", "--by", "ada")
	awaitCode(t, client, "")
	assert.Equal(t, 2, rig.Run(t, "", "stop", "--nats", f.url).Status)
}

// awaitCode waits for enough like answers in a row to have come from every worker.
func awaitCode(t *testing.T, client *agentclient.Client, code bus.Code) {
	t.Helper()
	require.Eventually(t, func() bool {
		for range 20 {
			if client.Decide(t.Context(), beforeTool("t", `{}`)).Code != code {
				return false
			}
		}
		return true
	}, rig.Timeout, 10*time.Millisecond)
}
