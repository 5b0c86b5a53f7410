package modelapi

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/hooktest"
	"github.com/hookrail/hookrail/processors/state"
)

const budget = `
hooks:
  - {name: credits, type: budget, with: {limit: 100, per: run.user, message: You are out of credits.}}
`

// awaitUse waits until a user's budget has settled at used tokens.
func awaitUse(t *testing.T, hooks *hooktest.Server, user string, used int64) {
	t.Helper()
	store, err := state.New(hooks.Conn)
	require.NoError(t, err)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		balances, err := store.Budgets(t.Context(), "acme", "credits")
		require.NoError(c, err)
		settled := map[string]int64{}
		for _, balance := range balances {
			if balance.Reserved == 0 {
				settled[balance.Key] = balance.Used
			}
		}
		assert.Equal(c, used, settled[user])
	}, rig.Timeout, 10*time.Millisecond)
}

func TestABudgetRunsOutOfCredits(t *testing.T) {
	eachRoute(t, budget, func(t *testing.T, hooks *hooktest.Server, route func(*provider) target) {
		provider := startProvider(t, nil)
		to := route(provider)
		for _, sdk := range sdkCalls {
			call := ask{to, sdk.name, "hi"}
			got, err := sdk.call(t.Context(), call)
			require.NoError(t, err)
			assert.Equal(t, replyWith("bo@example.org"), got, sdk.name)
			awaitUse(t, hooks, sdk.name, 42)

			// This call would fit the limit, but not what is left of it.
			call.text = strings.Repeat("word", 16)
			got, err = sdk.call(t.Context(), call)
			require.NoError(t, err)
			assert.Equal(t, seen{text: "You are out of credits.", final: true}, got, sdk.name)
			assert.Len(t, provider.take(), 1, sdk.name)
		}
	})
}

func TestABudgetSettlesWhenTheCallerHangsUp(t *testing.T) {
	eachRoute(t, budget, func(t *testing.T, hooks *hooktest.Server, route func(*provider) target) {
		ctx, hangUp := context.WithCancel(t.Context())
		to := route(startProvider(t, func(w http.ResponseWriter, r *http.Request, reply string) {
			_, _ = io.WriteString(w, reply[:strings.Index(reply, "event: message_stop")])
			_ = http.NewResponseController(w).Flush()
			hangUp()
			<-r.Context().Done()
		}))
		_, err := messagesStreamed(ctx, ask{to, "u-4", "hi"})
		require.ErrorIs(t, err, context.Canceled)
		assert.Contains(t, hooks.Records(2)[1].Result.Error, "hung up")
		awaitUse(t, hooks, "u-4", 42)
	})
}

func TestAnApprovedCallGoesOnWhenItIsSentAgain(t *testing.T) {
	const approval = "hooks: [{name: ask, type: approval, points: [before_model]}]"
	eachRoute(t, approval, func(t *testing.T, hooks *hooktest.Server, route func(*provider) target) {
		provider := startProvider(t, nil)
		call := ask{route(provider), "u-4", "hi"}
		paused, err := chatStreamed(t.Context(), call)
		require.NoError(t, err)
		require.True(t, paused.final)
		require.Empty(t, provider.take())

		result := rig.Run(t, "", "approvals", "approve", hooks.Records(1)[0].Interrupt.ID, "--nats", hooks.URL)
		require.Zero(t, result.Status, result.Stderr)
		for _, goesOn := range []bool{true, false} {
			got, err := chatStreamed(t.Context(), call)
			require.NoError(t, err)
			assert.Equal(t, goesOn, len(got.calls) > 0)
		}
		assert.Len(t, provider.take(), 1)
	})
}
