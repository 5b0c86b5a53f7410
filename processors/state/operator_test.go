package state_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/internal/store/control"
	"github.com/hookrail/hookrail/processors/state"
)

func TestOperatorsFundKeys(t *testing.T) {
	f, ctx := newFleet(t), t.Context()
	operator, key := f.operator(), state.BudgetKey{Tenant: "acme", Hook: "spend", Key: "urn:user:1.*"}
	assert.False(t, f.admits(key.Key, 150))

	_, err := operator.SetLimit(ctx, key, "100", ada)
	require.NoError(t, err)
	balance, err := operator.TopUp(ctx, key, "50", ada)
	require.NoError(t, err)
	assert.EqualValues(t, 150, balance.Limit)
	assert.True(t, f.admits(key.Key, 150))

	f.clock.Add(int64(24 * time.Hour))
	balances, err := operator.Budgets(ctx, "acme", "spend")
	require.NoError(t, err)
	require.Len(t, balances, 1)
	assert.EqualValues(t, 100, balances[0].Limit, "a top-up ends with its window, and a limit does not")
	balance, err = operator.SetLimit(ctx, key, "default", ada)
	require.NoError(t, err)
	assert.Zero(t, balance.Limit)

	_, err = operator.TopUp(ctx, key, "1.5", ada)
	require.ErrorIs(t, err, state.ErrInvalid)
	_, err = operator.TopUp(ctx, key, "1", state.Operator{})
	require.ErrorIs(t, err, state.ErrInvalid)
	_, err = operator.TopUp(ctx, state.BudgetKey{Tenant: "acme", Hook: "spned"}, "1", ada)
	require.ErrorContains(t, err, `the budgets are ["spend"]`)
	require.Len(t, f.actions(), 3)
	assert.Equal(t, bus.Action{Action: "top_up", By: "ada", Reason: "checked", Tenant: "acme", Hook: "spend", Key: key.Key, Amount: "50"}, f.actions()[1])
}

func TestOneApprovalAndOneAnswerWhoeverRaces(t *testing.T) {
	f := newFleet(t)
	one, two := f.operator(), f.operator()
	var racers sync.WaitGroup
	var won atomic.Int64
	for i := range 8 {
		racers.Go(func() {
			decide := one.Approve
			if i%2 == 1 {
				decide = two.Decline
			}
			var id string
			if asked := f.ask(); asked.Interrupt != nil {
				id = asked.Interrupt.ID
			} else if approvals, err := one.Approvals(t.Context(), ""); assert.NoError(t, err) {
				id = approvals[0].ID
			}
			if _, err := decide(t.Context(), id, state.Operator{Name: strconv.Itoa(i)}); !errors.Is(err, state.ErrDecided) && assert.NoError(t, err) {
				won.Add(1)
			}
		})
	}
	racers.Wait()
	approvals, err := one.Approvals(t.Context(), "")
	require.NoError(t, err)
	require.Len(t, approvals, 1)
	assert.Equal(t, `{"to":"[REDACTED]","amount":12.0}`, approvals[0].Preview)
	assert.EqualValues(t, 1, won.Load())
	require.Len(t, f.actions(), 1)
	assert.Equal(t, approvals[0].By, f.actions()[0].By)
	assert.Equal(t, approvals[0].ID, f.actions()[0].Interrupt)
}

func TestAnExpiredApprovalCannotBeAnswered(t *testing.T) {
	f := newFleet(t)
	s, id := f.operator(), f.ask().Interrupt.ID
	f.clock.Add(int64(2 * time.Hour))
	for _, id := range []string{id, "", "a.*.>"} {
		_, err := s.Approve(t.Context(), id, ada)
		require.ErrorIs(t, err, state.ErrNotFound)
	}
}

func TestOnlyAStopCountsWithoutItsRecord(t *testing.T) {
	f := newFleet(t)
	s, id := f.operator(), f.ask().Interrupt.ID
	require.NoError(t, f.js.DeleteStream(t.Context(), bus.AuditStream))
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	var actions sync.WaitGroup
	actions.Go(func() { _, err := s.Approve(ctx, id, ada); assert.ErrorIs(t, err, state.ErrUnavailable) })
	actions.Go(func() {
		_, err := s.TopUp(ctx, state.BudgetKey{Tenant: "acme", Hook: "spend"}, "5", ada)
		assert.ErrorIs(t, err, state.ErrUnavailable)
	})
	actions.Go(func() { assert.ErrorContains(t, s.Stop(ctx, state.Scope{Tenant: "acme"}, ada), "the stop is in force") })
	actions.Wait()
	assert.NotNil(t, f.ask().Interrupt)
	assert.False(t, f.admits("", 1))

	require.NoError(t, audit.EnsureStream(t.Context(), f.js))
	_, err := s.Approve(t.Context(), id, ada)
	require.NoError(t, err)
	assert.Contains(t, f.ask().Reason, "was granted")
}

func TestStopsCoverTheirScopeAlone(t *testing.T) {
	f := newFleet(t)
	s, operator := f.watcher(), f.operator()
	stopped := func(s *control.Watcher, tenant, agent, run string) bool {
		_, found := s.Stopped(&bus.Event{Tenant: tenant, Agent: agent, Point: bus.BeforeTool, Data: bus.Data{Run: bus.Run{ID: run}}})
		return found
	}
	for _, scope := range []state.Scope{{Tenant: "a"}, {Tenant: "b", Agent: "bot"}, {Tenant: "c", Run: "r.1 *"}} {
		require.NoError(t, operator.Stop(t.Context(), scope, ada))
	}
	require.Eventually(t, func() bool { return stopped(s, "c", "any", "r.1 *") }, time.Minute, time.Millisecond)
	for _, s := range []*control.Watcher{s, f.watcher()} {
		assert.True(t, stopped(s, "a", "any", "r"))
		assert.True(t, stopped(s, "b", "bot", ""))
		assert.False(t, stopped(s, "b", "other", ""))
		assert.False(t, stopped(s, "c", "any", ""))
		assert.False(t, stopped(s, "d", "bot", "r.1 *"))
	}
	_, found := s.Stopped(&bus.Event{Tenant: "a", Point: bus.AfterTool})
	assert.False(t, found)

	require.ErrorIs(t, operator.Resume(t.Context(), state.Scope{Tenant: "a", Agent: "bot"}, ada), state.ErrNotFound)
	require.ErrorIs(t, operator.Stop(t.Context(), state.Scope{Tenant: "a.*"}, ada), state.ErrInvalid)
	require.NoError(t, operator.Resume(t.Context(), state.Scope{Tenant: "a"}, ada))
	require.Eventually(t, func() bool { return !stopped(s, "a", "any", "") }, time.Minute, time.Millisecond)
	stops, err := operator.Stops(t.Context())
	require.NoError(t, err)
	assert.Len(t, stops, 2)
	assert.Len(t, f.actions(), 4)
}
