package state

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/state"
	"github.com/hookrail/hookrail/processors/worker"
)

const (
	limit       = 100_000
	reserved    = 100
	spendConfig = `
hooks:
  - {name: slow, type: remote, tenants: [slow], points: [before_model], timeout: 1m, with: {subject: test.slow}}
  - {name: spend, type: budget, timeout: 1m, with: {limit: 100000}}
`
)

// spending is callers who use up one budget, and send a fifth of their events twice at once.
type spending struct{ calls, used atomic.Int64 }

func (s *spending) run(t *testing.T, client *agentclient.Client, callerCount int) {
	decide := func(random *rand.Rand, event func() *bus.Event) bool {
		var admitted atomic.Bool
		var copies sync.WaitGroup
		for range 1 + random.IntN(5)/4 {
			copies.Go(func() {
				e := event()
				e.AttemptID = e.ID
				d := client.Decide(t.Context(), e)
				if d.Verdict == bus.Continue {
					admitted.Store(true)
				} else {
					assert.Contains(t, []bus.Code{bus.CodeBudget, bus.CodeExpired}, d.Code, d.Reason)
				}
			})
		}
		copies.Wait()
		return admitted.Load()
	}
	var callers sync.WaitGroup
	for caller := range callerCount {
		callers.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(caller)))
			for i := 0; ; i++ {
				id, used := fmt.Sprint(caller, "-", i), reserved-random.Int64N(30)
				if !decide(random, func() *bus.Event { return beforeModel(id, reserved) }) {
					return
				}
				s.calls.Add(1)
				s.used.Add(used)
				decide(random, func() *bus.Event { return afterModel(id, used) })
			}
		})
	}
	callers.Wait()
}

// check finds each call paid for once, and nothing else.
func (s *spending) check(t *testing.T, f *fleet, tenant string) {
	assert.LessOrEqual(t, s.used.Load(), int64(limit))
	var balance state.Balance
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		balance = f.balance(t, tenant)
		assert.Equal(c, s.used.Load(), balance.Used)
		assert.Zero(c, balance.Reserved)
	}, 20*time.Second, 50*time.Millisecond)
	assert.Greater(t, s.calls.Load(), int64(limit/reserved/2))
	t.Logf("%d calls used %d of %d", s.calls.Load(), s.used.Load(), limit)
}

func TestOneBudgetUnderRetriesAndKills(t *testing.T) {
	t.Parallel()
	retriesAndKills(t, oneServer(t))
}

func retriesAndKills(t *testing.T, f *fleet) {
	f.start(t, 3, spendConfig)
	var calm spending
	calm.run(t, f.client(t, "calm"), 64)
	calm.check(t, f, "calm")
	f.spendThroughKills(t, "stormy", 64).check(t, f, "stormy")
}

func (f *fleet) spendThroughKills(t *testing.T, tenant string, callers int) *spending {
	s, client, done := &spending{}, f.client(t, tenant), make(chan struct{})
	go func() { defer close(done); s.run(t, client, callers) }()
	random := rand.New(rand.NewPCG(2, 2))
	for kill := range int64(5) {
		require.Eventually(t, func() bool { return s.calls.Load() > kill*100 }, rig.Timeout, time.Millisecond)
		victim := random.IntN(3)
		f.workers[victim].Kill()
		f.workers[victim] = rig.Worker(t, f.url, f.args...)
	}
	<-done
	return s
}

// A client resends after 2 s, so many copies reach the budget after their call has ended.
func TestOneBudgetBehindASlowHookUnderRetriesAndKills(t *testing.T) {
	t.Parallel()
	f, random := oneServer(t), rand.New(rand.NewPCG(3, 3))
	f.start(t, 3, spendConfig)
	f.serveSlowHook(t, func() time.Duration { return time.Duration(random.Int64N(int64(4 * time.Second))) })
	s := f.spendThroughKills(t, "slow", 400)
	f.awaitIdleWorkers(t)
	s.check(t, f, "slow")
}

func TestAResendBehindASlowHookIsNotCharged(t *testing.T) {
	t.Parallel()
	f := oneServer(t)
	f.start(t, 1, spendConfig)
	var requests atomic.Int64
	f.serveSlowHook(t, func() time.Duration { requests.Add(1); return 2500 * time.Millisecond })
	client := f.client(t, "slow")
	require.Equal(t, bus.Continue, client.Decide(t.Context(), beforeModel("a", 4196)).Verdict)
	require.Equal(t, bus.Continue, client.Decide(t.Context(), afterModel("a", 110)).Verdict)
	f.awaitIdleWorkers(t)
	assert.Greater(t, requests.Load(), int64(1), "the client resent the event")
	assert.EqualValues(t, 110, f.balance(t, "slow").Used)
}

func (f *fleet) serveSlowHook(t *testing.T, delay func() time.Duration) {
	conn := rig.Connect(t, f.url)
	_, err := conn.Subscribe("test.slow", func(msg *nats.Msg) {
		decision := bus.Decision{EventID: bus.PeekID(msg), Verdict: bus.Continue}
		time.AfterFunc(delay(), func() { _ = msg.RespondMsg(decision.Encode(bus.Structured)) })
	})
	require.NoError(t, errors.Join(err, conn.Flush()))
}

// awaitIdleWorkers returns once the last resent copy has been decided.
func (f *fleet) awaitIdleWorkers(t *testing.T) {
	conn := rig.Connect(t, f.url)
	require.Eventually(t, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		all, _ := worker.List(ctx, conn)
		return len(all) == len(f.workers) && !slices.ContainsFunc(all, func(w worker.Status) bool { return w.Running+w.Queued > 0 })
	}, rig.Timeout, 50*time.Millisecond)
}
