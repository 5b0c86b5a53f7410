package pool

import (
	"runtime/metrics"
	"time"
)

const (
	// Up to this many goroutines for each turn may wait for a processor before new jobs are held back.
	runnablePerTurn = 4
	recheckAfter    = time.Millisecond
)

// runnableGoroutines returns a function that counts the goroutines that wait for a processor. It is not safe for parallel calls.
func runnableGoroutines() func() int {
	sample := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	return func() int {
		metrics.Read(sample)
		return int(sample[0].Value.Uint64())
	}
}

// saturated catches jobs that gave up their turn and compute all the same, as a
// hook on a goroutine of its own may. Only the scheduler can tell them from those that wait.
func (p *Pool) saturated(l *lane) bool {
	if l.running < p.turns || p.running-p.computing < p.turns || p.runnable() <= runnablePerTurn*p.turns {
		return false
	}
	// No job may end soon, and so nothing else would look at the queue again.
	if p.recheck == nil {
		p.recheck = time.AfterFunc(recheckAfter, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.recheck = nil
			p.startQueued()
		})
	}
	return true
}
