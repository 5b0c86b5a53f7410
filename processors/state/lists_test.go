package state_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/store/control"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/state"
)

// putUnmarked writes an approval as the first release does: the row alone.
func (f *fleet) putUnmarked(letter, tenant, status string, age time.Duration) (id string) {
	id = strings.Repeat(letter, 28)
	requested := f.now().Add(-age).UTC()
	_, err := f.js.Publish(f.Context(), table.ApprovalPrefix+id[:20], fmt.Appendf(nil,
		`{"v":1,"value":{"id":%q,"status":%q,"tenant":%q,"name":"Tool-%s","preview":"{}","requested":%q,"expires":%q,"sent":"s","seen":"s"}}`,
		id, status, tenant, letter, requested.Format(time.RFC3339Nano), requested.Add(time.Hour).Format(time.RFC3339Nano)))
	require.NoError(f, err)
	return id
}

func TestListsFollowWritersOfEveryVersion(t *testing.T) {
	f, ctx := newFleet(t), t.Context()
	warm := f.operator()
	expect := func(query state.ApprovalQuery, ids ...string) {
		t.Helper()
		for _, s := range []*state.Store{warm, f.operator()} {
			page, err := s.ListApprovals(ctx, query)
			require.NoError(t, err)
			var listed []string
			for _, a := range page.Items {
				listed = append(listed, a.ID)
			}
			assert.Equal(t, ids, listed)
			count, err := s.CountApprovals(ctx, query)
			require.NoError(t, err)
			assert.Equal(t, count > query.Offset+len(ids), page.More)
		}
	}
	pending := state.ApprovalQuery{Pending: true}
	a, marked := f.putUnmarked("a", "acme", "pending", time.Minute), f.ask().Interrupt.ID
	expect(pending, a, marked)
	b := f.putUnmarked("b", "globex", "pending", 30*time.Minute)
	expect(pending, b, a, marked)
	expect(state.ApprovalQuery{Tenants: []string{"acme"}}, a, marked)
	expect(state.ApprovalQuery{Find: "tool-B"}, b)
	expect(state.ApprovalQuery{Range: state.Range{Offset: 1, Limit: 1}}, a)

	_, err := f.operator().Approve(ctx, b, ada)
	require.NoError(t, err)
	f.putUnmarked("a", "acme", "declined", time.Minute)
	expect(pending, marked)
	expect(state.ApprovalQuery{Decided: true}, b, a)
	f.putUnmarked("a", "acme", "pending", time.Minute)
	expect(pending, a, marked)
	f.clock.Add(int64(45 * time.Minute))
	expect(state.ApprovalQuery{}, a, marked)
}

func TestAnUnreadableStopHoldsUntilItIsResumed(t *testing.T) {
	f := newFleet(t)
	_, err := f.js.Publish(t.Context(), control.Scope{Tenant: "acme"}.Subject(), []byte(`{"v":2}`))
	require.NoError(t, err)
	w := f.watcher()
	stopped := func(tenant string) bool {
		_, found := w.Stopped(&bus.Event{Tenant: tenant, Agent: "bot", Point: bus.BeforeTool})
		return found
	}
	assert.True(t, stopped("acme"))
	assert.False(t, stopped("globex"))
	require.NoError(t, f.operator().Resume(t.Context(), state.Scope{Tenant: "acme"}, ada))
	f.server.Await("the stop's end", func() bool { return !stopped("acme") })
	assert.Empty(t, w.Unreadable())
}

func TestATopUpCountsOnceAndCanBeTakenBack(t *testing.T) {
	f, ctx := newFleet(t), t.Context()
	s, key := f.operator(), state.BudgetKey{Tenant: "acme", Hook: "spend", Key: "u-1"}
	var balance state.Account
	for _, request := range []string{"first", "first", "second"} {
		var err error
		balance, err = s.Adjust(ctx, state.Adjustment{Kind: state.TopUp, BudgetKey: key, Amount: "50", IdempotencyKey: request}, ada)
		require.NoError(t, err)
	}
	assert.EqualValues(t, 100, balance.Limit)
	require.Len(t, balance.TopUps, 2)
	assert.Len(t, f.actions(), 2)

	back := state.Adjustment{Kind: state.TakeBack, BudgetKey: key, TopUpID: balance.TopUps[0].ID}
	balance, err := s.Adjust(ctx, back, ada)
	require.NoError(t, err)
	assert.EqualValues(t, 50, balance.Limit)
	_, err = s.Adjust(ctx, back, ada)
	require.ErrorIs(t, err, state.ErrNotFound)
	assert.False(t, f.admits(key.Key, 51))

	inDollars := f.budget
	inDollars.Unit = ledger.USD
	require.NoError(t, f.watcher().Declare(ctx, []*ledger.Budget{&inDollars}))
	for _, stale := range []state.Adjustment{{ID: balance.ID}, {Unit: state.Tokens}} {
		stale.Kind, stale.Tenant, stale.Hook, stale.Amount = state.TopUp, "acme", "spend", "50000"
		_, err = s.Adjust(ctx, stale, ada)
		require.ErrorContains(t, err, "no longer in force")
	}
	balances, err := s.ListBudgets(ctx, state.BudgetQuery{})
	require.NoError(t, err)
	require.Len(t, balances.Items, 1)
	assert.True(t, balances.Items[0].Replaced)
}
