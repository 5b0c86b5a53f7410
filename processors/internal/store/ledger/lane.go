package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hookrail/hookrail/processors/internal/pool/waiting"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

const (
	// maxWaiting bounds a worker's operations while JetStream is away.
	maxWaiting  = 1 << 16
	maxBatchOps = 512
	// blockedRetry is how soon an operation looks again at a row that another batch holds.
	blockedRetry = 2 * time.Millisecond
	// A round trip costs as much as several operations. So after a batch of busyBatch
	// or more, the next waits until it has gatherOps, for gatherFor at most.
	busyBatch = 4
	gatherOps = 24
	gatherFor = 4 * time.Millisecond
)

var (
	errBacklog  = fmt.Errorf("%w: too many writes are waiting for it", table.ErrUnavailable)
	errNoAnswer = table.Unavailable(table.LedgerStream, context.DeadlineExceeded)
	errClosed   = errors.New("the ledger is closed")
)

// operation is a transaction on one account and the rows of one call. It may run many
// times, and after a lost acknowledgement it meets its own writes, so it must be idempotent.
type operation struct {
	run      func(*tx) error
	deadline time.Time
	// read is a row that was read for this operation, which saves reading it again.
	read table.Row

	lane *lane
	// blocked is since when another batch has held one of its rows.
	blocked time.Time
	held    bool
	// sent says that a commit with its writes went out, and may have been stored.
	sent atomic.Bool
	err  error
	done chan struct{}
}

// lane queues a worker's operations on one account, and exists while there are any. They
// go out as one batch at a time, so one write to a hot account serves every call that
// arrived during the write before it.
type lane struct {
	account string
	waiting []*operation
	// gathered is set while the lane waits for more operations.
	gathered chan struct{}
	// failure is why the last batch failed, for callers that give up waiting.
	failure error
}

// submit queues an operation, which is tried until its deadline.
func (l *Ledger) submit(account string, op *operation) *operation {
	op.done = make(chan struct{})
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.life.Err() != nil {
		return op.finish(errClosed)
	}
	if l.waiting >= maxWaiting {
		return op.finish(errBacklog)
	}
	if op.lane = l.lanes[account]; op.lane == nil {
		op.lane = &lane{account: account}
		l.lanes[account] = op.lane
		l.start(func() { l.commitAll(op.lane) })
	}
	op.lane.waiting = append(op.lane.waiting, op)
	l.waiting++
	if len(op.lane.waiting) >= gatherOps && op.lane.gathered != nil {
		close(op.lane.gathered)
		op.lane.gathered = nil
	}
	return op
}

// start runs work that Close waits for. The caller holds mu.
func (l *Ledger) start(work func()) {
	if l.closed {
		go work()
		return
	}
	l.busy.Go(work)
}

func (op *operation) finish(err error) *operation {
	op.err = err
	close(op.done)
	return op
}

// isUnsent reports whether the operation has ended with nothing of it stored.
func (op *operation) isUnsent() bool {
	select {
	case <-op.done:
		return !op.sent.Load()
	default:
		return false
	}
}

// await gives up at the given time. The operation goes on until its own deadline.
func (l *Ledger) await(ctx context.Context, op *operation, until time.Time) error {
	defer waiting.Begin(ctx)()
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	select {
	case <-op.done:
		return op.err
	case <-ctx.Done():
	case <-timer.C:
	}
	return l.lastFailure(op.lane)
}

func (l *Ledger) lastFailure(q *lane) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if q == nil || q.failure == nil {
		return errNoAnswer
	}
	return q.failure
}

// fill tops a batch up from the queue. With nothing to do, the lane ends.
func (l *Ledger) fill(q *lane, ops []*operation, failure error) []*operation {
	l.mu.Lock()
	defer l.mu.Unlock()
	count := min(len(q.waiting), maxBatchOps-len(ops))
	ops = append(ops, q.waiting[:count]...)
	clear(q.waiting[:count])
	q.waiting, q.failure = q.waiting[count:], failure
	if l.waiting -= count; len(ops) == 0 {
		delete(l.lanes, q.account)
	}
	return ops
}

// gather returns when a batch's worth of operations is waiting, or after gatherFor.
func (l *Ledger) gather(q *lane) {
	gathered := make(chan struct{})
	l.mu.Lock()
	if len(q.waiting) >= gatherOps {
		close(gathered)
	} else {
		q.gathered = gathered
	}
	l.mu.Unlock()
	select {
	case <-gathered:
	case <-time.After(gatherFor):
	}
}

func (l *Ledger) commitAll(q *lane) {
	var ops []*operation
	var err error
	var others *feed
	defer func() { others.close() }()
	for failures := 0; ; {
		if ops = l.fill(q, ops, err); len(ops) == 0 {
			return
		}
		now := time.Now()
		ops = slices.DeleteFunc(ops, func(op *operation) bool {
			late := now.After(op.deadline) || l.life.Err() != nil
			if late {
				op.finish(l.lastFailure(q))
			}
			return late
		})
		if len(ops) == 0 {
			continue
		}
		if err = l.commit(q.account, others, ops); table.IsPassing(err) {
			table.Pause(l.life, table.Backoff(failures, err))
			failures++
			continue
		}
		count := len(ops)
		ops = slices.DeleteFunc(ops, func(op *operation) bool {
			switch {
			case err != nil:
				op.finish(err)
			case !op.held:
				op.finish(op.err)
			default:
				return false
			}
			return true
		})
		if failures = 0; len(ops) == count {
			table.Pause(l.life, blockedRetry)
		} else if count >= busyBatch {
			if others == nil && l.accounts.get(q.account).shared {
				others = openFeed(l.conn, q.account)
			}
			l.gather(q)
		}
	}
}
