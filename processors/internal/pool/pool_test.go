package pool

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/processors/internal/pool/waiting"
)

// bench is a pool with two turns, whose jobs run until the test ends them.
type bench struct {
	*Pool
	runnable atomic.Int64

	startsMu sync.Mutex
	starts   []string
	ends     map[string]chan struct{}
}

func run(t *testing.T, limit, queue int, test func(t *testing.T, b *bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{Pool: New(limit, queue), ends: map[string]chan struct{}{}}
		b.turns, b.Pool.runnable = 2, func() int { return int(b.runnable.Load()) }
		test(t, b)
		b.runnable.Store(0)
		for _, end := range b.ends {
			close(end)
		}
		require.NoError(t, b.Drain(t.Context()))
	})
}

// submit adds count jobs that wait, or that compute, and returns how many were taken.
func (b *bench) submit(tenant string, count int, waits bool) (taken int) {
	if b.ends[tenant] == nil {
		b.ends[tenant] = make(chan struct{})
	}
	end := b.ends[tenant]
	for range count {
		if b.Submit(tenant, 1, func(ctx context.Context) {
			b.startsMu.Lock()
			b.starts = append(b.starts, tenant)
			b.startsMu.Unlock()
			if waits {
				defer waiting.Begin(ctx)()
			}
			<-end
		}) {
			taken++
		}
		synctest.Wait()
	}
	return taken
}

func (b *bench) endOne(tenant string) {
	b.ends[tenant] <- struct{}{}
	synctest.Wait()
}

func (b *bench) started(tenant string) (count int) {
	b.startsMu.Lock()
	defer b.startsMu.Unlock()
	for _, name := range b.starts {
		if name == tenant {
			count++
		}
	}
	return count
}

func TestAFloodIsShedPastItsOwnQueue(t *testing.T) {
	run(t, 8, 4, func(t *testing.T, b *bench) {
		assert.Equal(t, 12, b.submit("flood", 20, true))
		assert.Equal(t, 8, b.started("flood"))
		assert.Equal(t, 12, b.submit("other", 20, true), "a tenant's queue is its own")
	})
}

func TestATenantWithFewCallsStartsInAFullPool(t *testing.T) {
	run(t, 16, 16, func(t *testing.T, b *bench) {
		b.submit("flood", 32, true)
		b.submit("quiet", 3, true)
		assert.Equal(t, 2, b.started("quiet"), "its share is an eighth")
	})
}

func TestAFreedPlaceGoesToTheTenantThatRunsLeast(t *testing.T) {
	run(t, 8, 32, func(t *testing.T, b *bench) {
		b.submit("flood", 30, true)
		b.submit("late", 10, true)
		for range 4 {
			b.endOne("flood")
		}
		assert.Equal(t, []int{8, 4}, []int{b.started("flood"), b.started("late")})
	})
}

func TestAllTenantsTogetherAreBounded(t *testing.T) {
	run(t, 2, 2, func(t *testing.T, b *bench) {
		for _, tenant := range "abcdefghij" {
			b.submit(string(tenant), 4, true)
		}
		running, queued := b.Load()
		assert.Equal(t, []int{4, 16}, []int{running, queued})
	})
}

func TestFewJobsComputeAtOnceAndEachTenantMay(t *testing.T) {
	run(t, 64, 64, func(t *testing.T, b *bench) {
		b.submit("flood", 10, false)
		b.submit("quiet", 2, false)
		assert.Equal(t, []int{2, 1}, []int{b.started("flood"), b.started("quiet")})
	})
}

func TestJobsThatOnlySeemToWaitAreHeldBack(t *testing.T) {
	run(t, 64, 64, func(t *testing.T, b *bench) {
		b.runnable.Store(100)
		b.submit("flood", 10, true)
		b.submit("quiet", 1, true)
		assert.Equal(t, []int{2, 1}, []int{b.started("flood"), b.started("quiet")})
		b.runnable.Store(0)
		time.Sleep(recheckAfter)
		synctest.Wait()
		assert.Equal(t, 10, b.started("flood"))
	})
}

func TestBytesAreBoundedForATenantAndForAll(t *testing.T) {
	run(t, 8, 8, func(t *testing.T, b *bench) {
		held, fits := b.Reserve("a", maxTenantBytes, false)
		require.True(t, fits)
		assert.Zero(t, b.submit("a", 1, true))
		_, fits = b.Reserve("b", maxHeldBytes-maxTenantBytes+1, false)
		assert.False(t, fits)
		assert.Equal(t, 1, b.submit("b", 1, true))
		b.Release(held)
		assert.Equal(t, 1, b.submit("a", 1, true))
	})
}

func TestADrainWaitsForQueuedJobsAndSaysWhatIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(1, 8)
		var done atomic.Int64
		for range 3 {
			p.Submit("a", 1, func(context.Context) { time.Sleep(time.Second); done.Add(1) })
		}
		ctx, cancel := context.WithTimeout(t.Context(), 2500*time.Millisecond)
		defer cancel()
		require.EqualError(t, p.Drain(ctx), "1 calls were not answered before the drain's time ran out")
		assert.EqualValues(t, 2, done.Load())
		assert.False(t, p.Submit("a", 1, nil))
		time.Sleep(time.Second)
	})
}
