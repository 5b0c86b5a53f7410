package loader_test

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/policy/loader"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/store/vault"
)

func TestStatefulHooksRunInMemoryOnAnyClock(t *testing.T) {
	clock := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
	now := func() time.Time { return clock }
	keys, err := vault.ParseKeys(rand.Text() + rand.Text())
	require.NoError(t, err)
	rows := table.NewMemory(now)
	state := hooktype.State{Ledger: ledger.New(rows, now), Vault: vault.New(rows, keys), Approvals: rows, Now: now}
	defer state.Ledger.Close(t.Context())
	loaded, err := loader.Parse("hookrail.yaml", []byte(`
hooks:
  - {name: daily, type: budget, tools: [search], timeout: 1m, with: {unit: calls, limit: 1, window: day}}
  - {name: ask, type: approval, tools: [refund], timeout: 1m, with: {expires: 1h}}
  - {name: hide, type: redact, tools: [hide], points: [before_tool], timeout: 1m, with: {action: tokenize, keep_for: 1h}}
  - {name: show, type: restore, tools: [show], timeout: 1m}
`), loader.Options{State: state})
	require.NoError(t, err)
	call := func(tool, id string, args bus.JSON) (bus.Decision, bus.JSON) {
		event := &bus.Event{Tenant: "acme", Agent: "bot", Point: bus.BeforeTool, Source: "/test", ID: id}
		event.Run.ID, event.Tool = "r", bus.Tool{Name: tool, Args: args}
		result := loaded.Chain.Run(t.Context(), event)
		return result.Decision, result.Event.Tool.Args
	}
	none, address := bus.JSON(`{}`), bus.JSON(`"bo@example.org"`)

	first, _ := call("search", "1", none)
	second, _ := call("search", "2", none)
	assert.Equal(t, []any{bus.Continue, bus.CodeBudget}, []any{first.Verdict, second.Code})
	paused, _ := call("refund", "3", none)
	require.NotNil(t, paused.Interrupt)
	assert.Equal(t, clock.Add(time.Hour), paused.Interrupt.Expires)
	assert.EqualValues(t, 1000, paused.Interrupt.RetryAfterMS)
	_, hidden := call("hide", "4", address)
	require.NotEqual(t, address, hidden)
	_, shown := call("show", "5", hidden)
	assert.Equal(t, address, shown)

	clock = clock.Add(24 * time.Hour)
	nextDay, _ := call("search", "6", none)
	assert.Equal(t, bus.Continue, nextDay.Verdict)
	askedAnew, _ := call("refund", "3", none)
	assert.NotEqual(t, paused.Interrupt.ID, askedAnew.Interrupt.ID)
	_, shown = call("show", "7", hidden)
	assert.Equal(t, hidden, shown, "the value has expired")
}
