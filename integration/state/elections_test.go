//go:build e2e

package state

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

// steadyLoad is callers on one budget who never pause for a fault, and the stretches in which they failed.
type steadyLoad struct {
	calls, used atomic.Int64

	mu sync.Mutex
	// failingSince is when the first call of the current stretch of failures was sent.
	failingSince time.Time
	longest      time.Duration
	reasons      map[string]int
}

func (s *steadyLoad) call(ctx context.Context, client *agentclient.Client, id string) {
	sent := time.Now()
	d := client.Decide(ctx, beforeModel(id, reserved))
	s.note(sent, d)
	if d.Verdict == bus.Continue {
		client.Decide(ctx, afterModel(id, reserved/2))
		s.used.Add(reserved / 2)
		s.calls.Add(1)
	}
}

func (s *steadyLoad) note(sent time.Time, d bus.Decision) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d.Verdict != bus.Continue {
		s.failingSince = cmp.Or(s.failingSince, sent)
		s.reasons[d.Reason]++
	} else if !s.failingSince.IsZero() {
		s.longest, s.failingSince = max(s.longest, time.Since(s.failingSince)), time.Time{}
	}
}

// report returns the longest stretch and the reasons since it was last called.
func (s *steadyLoad) report() (time.Duration, []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	longest, reasons := s.longest, slices.Sorted(maps.Keys(s.reasons))
	s.longest, s.reasons = 0, map[string]int{}
	return longest, reasons
}

func (s *steadyLoad) awaitMore(t *testing.T, calls int64) {
	wanted := s.calls.Load() + calls
	require.Eventually(t, func() bool { return s.calls.Load() >= wanted }, rig.Timeout, 10*time.Millisecond)
}

// HOOKRAIL_LEADER_KILLS sets the number of kills. Each takes about ten seconds.
func TestOneBudgetThroughTheLossOfItsLeaders(t *testing.T) {
	kills, err := strconv.Atoi(cmp.Or(os.Getenv("HOOKRAIL_LEADER_KILLS"), "2"))
	require.NoError(t, err)
	f := threeServers(t)
	f.start(t, 3, "hooks: [{name: spend, type: budget, with: {limit: 1000000000}}]")
	js := f.jetStream(t)
	load, client := &steadyLoad{reasons: map[string]int{}}, f.client(t, "acme")
	var stopped atomic.Bool
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for i, pace := 0, time.Tick(400*time.Millisecond); !stopped.Load() && t.Context().Err() == nil; i++ {
				load.call(t.Context(), client, fmt.Sprint(caller, "-", i))
				<-pace
			}
		})
	}
	var longest time.Duration
	for kill := range kills {
		load.awaitMore(t, 16)
		leader, killed := f.ledgerLeader(t, js, true), time.Now()
		leader.Kill()
		require.NotSame(t, leader, f.ledgerLeader(t, js, false))
		election := time.Since(killed)
		leader.Restart()
		load.awaitMore(t, 16)
		stretch, reasons := load.report()
		longest = max(longest, stretch)
		t.Logf("kill %d: a leader after %.1f s; calls failed for %.1f s: %q", kill+1, election.Seconds(), stretch.Seconds(), reasons)
	}
	stopped.Store(true)
	callers.Wait()
	t.Logf("%d kills, %d calls; the longest stretch of failures was %.1f s", kills, load.calls.Load(), longest.Seconds())
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		balance := f.balance(t, "acme")
		assert.Equal(c, load.used.Load(), balance.Used)
		assert.Zero(c, balance.Reserved)
	}, 20*time.Second, 50*time.Millisecond)
}

// ledgerLeader waits for a leader, and if asked, until the other servers have caught up with it.
func (f *fleet) ledgerLeader(t *testing.T, js jetstream.JetStream, caughtUp bool) *rig.NATS {
	var leader string
	require.Eventually(t, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		stream, err := js.Stream(ctx, "HOOKRAIL_LEDGER")
		if err != nil {
			return false
		}
		cluster := stream.CachedInfo().Cluster
		leader = cluster.Leader
		behind := slices.ContainsFunc(cluster.Replicas, func(p *jetstream.PeerInfo) bool { return !p.Current || p.Offline })
		return leader != "" && cluster.LeaderSince != nil && (!caughtUp || !behind)
	}, rig.Timeout, 50*time.Millisecond)
	return f.cluster[leader[1]-'1']
}
