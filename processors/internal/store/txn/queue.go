package txn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hookrail/hookrail/processors/internal/store/table"
)

const (
	// maxQueued bounds a worker's operations while JetStream is unavailable.
	maxQueued   = 1 << 16
	maxBatchOps = 512
	// blockedRetry is how soon an operation looks again at a row that another batch holds.
	blockedRetry = 2 * time.Millisecond
	// A round trip costs as much as several operations. So after a batch of busyBatch
	// or more, the next waits until it has as many, or gatherOps, for gatherFor at most.
	busyBatch = 4
	gatherOps = 24
	gatherFor = 4 * time.Millisecond
)

var (
	errBacklog = fmt.Errorf("%w: too many writes are waiting for it", table.ErrUnavailable)
	errClosed  = errors.New("the ledger is closed")
)

// Op is a transaction on one head and any other rows.
type Op[H Head, R any] struct {
	Head string
	// Run may be called many times, and after a lost acknowledgement it meets its own
	// writes, so it must be idempotent. Only its last call counts. An error drops its writes.
	Run func(*Tx[H, R]) error
	// Deadline is until when it is tried.
	Deadline time.Time
	// Prefetched is a row that was read for this operation, which saves reading it again.
	Prefetched table.Row
}

type operation[H Head, R any] struct {
	Op[H, R]
	*Future
	// result and blocked are of its last run. It is blocked while another batch holds one of its rows.
	result       error
	blocked      bool
	firstBlocked time.Time
}

// queue holds a worker's operations on one head, and exists while there are any. They
// go out as one batch at a time, so one write to a busy head serves every call that
// arrived during the write before it.
type queue[H Head, R any] struct {
	head string
	ops  []*operation[H, R]
	// gathered is set while the queue waits until it has wanted operations.
	gathered chan struct{}
	wanted   int
	// failure is why the last batch failed, for callers that give up waiting.
	failure atomic.Pointer[error]
}

// Submit queues an operation.
func (s *Store[H, R]) Submit(op Op[H, R]) *Future {
	f := newFuture()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return f.finish(errClosed)
	}
	if s.queued >= maxQueued {
		return f.finish(errBacklog)
	}
	q := s.queues[op.Head]
	if q == nil {
		q = &queue[H, R]{head: op.Head}
		s.queues[op.Head] = q
		s.start(func() { s.drain(q) })
	}
	f.failure, q.ops = &q.failure, append(q.ops, &operation[H, R]{Op: op, Future: f})
	s.queued++
	if len(q.ops) >= q.wanted && q.gathered != nil {
		close(q.gathered)
		q.gathered = nil
	}
	return f
}

// fill tops a batch up from the queue. With nothing to do, the queue ends.
func (s *Store[H, R]) fill(q *queue[H, R], ops []*operation[H, R]) []*operation[H, R] {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := min(len(q.ops), maxBatchOps-len(ops))
	ops = append(ops, q.ops[:count]...)
	clear(q.ops[:count])
	q.ops = q.ops[count:]
	if s.queued -= count; len(ops) == 0 {
		delete(s.queues, q.head)
	}
	return ops
}

// gather returns when the wanted number of operations is waiting, or after gatherFor.
func (s *Store[H, R]) gather(q *queue[H, R], wanted int) {
	gathered := make(chan struct{})
	s.mu.Lock()
	if len(q.ops) >= wanted {
		close(gathered)
	} else {
		q.gathered, q.wanted = gathered, wanted
	}
	s.mu.Unlock()
	select {
	case <-gathered:
	case <-time.After(gatherFor):
	}
}

func (s *Store[H, R]) drain(q *queue[H, R]) {
	// watched brings a busy queue the other workers' commits, which saves it asking for them.
	var watched func() table.Row
	stopWatching := func() {}
	defer func() { stopWatching() }()
	failures := 0
	for ops := s.fill(q, nil); len(ops) > 0; ops = s.fill(q, ops) {
		if ops = s.dropLate(ops); len(ops) == 0 {
			continue
		}
		err := s.commit(q.head, watched, ops)
		if q.failure.Store(&err); table.IsTransient(err) {
			table.Sleep(s.life, table.Backoff(failures, err))
			failures++
			continue
		}
		count := len(ops)
		ops = slices.DeleteFunc(ops, func(op *operation[H, R]) bool {
			if err == nil && op.blocked {
				return false
			}
			op.finish(cmp.Or(err, op.result))
			return true
		})
		if failures = 0; len(ops) == count {
			table.Sleep(s.life, blockedRetry)
		} else if count >= busyBatch {
			if watched == nil && s.heads.get(q.head).shared {
				watched, stopWatching = s.rows.Watch(q.head)
			}
			// A few callers that wait for their answers could never fill a larger batch.
			s.gather(q, min(count, gatherOps))
		}
	}
}

func (s *Store[H, R]) dropLate(ops []*operation[H, R]) []*operation[H, R] {
	now := time.Now()
	return slices.DeleteFunc(ops, func(op *operation[H, R]) bool {
		late := now.After(op.Deadline) || s.life.Err() != nil
		if late {
			op.finish(op.lastFailure())
		}
		return late
	})
}
