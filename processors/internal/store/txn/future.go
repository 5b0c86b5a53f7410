package txn

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/hookrail/hookrail/processors/internal/pool/waiting"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

var errNoAnswer = table.Unavailable(table.LedgerStream, context.DeadlineExceeded)

// Future is the outcome of work that goes on whether or not anyone waits for it.
type Future struct {
	err  error
	done chan struct{}
	// failure is why the work's queue is held up, if it is.
	failure *atomic.Pointer[error]
	// sent says that a commit with its writes went out, and may have been stored.
	sent bool
}

func newFuture() *Future { return &Future{done: make(chan struct{})} }

func (f *Future) finish(err error) *Future {
	f.err = err
	close(f.done)
	return f
}

// Wait returns when the work has ended.
func (f *Future) Wait() error {
	<-f.done
	return f.err
}

// Await is Wait for a call: it yields the call's turn in the pool, and gives up at the given time.
func (f *Future) Await(ctx context.Context, until time.Time) error {
	defer waiting.Begin(ctx)()
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	select {
	case <-f.done:
		return f.err
	case <-ctx.Done():
	case <-timer.C:
	}
	return f.lastFailure()
}

func (f *Future) lastFailure() error {
	if f.failure != nil {
		if err := f.failure.Load(); err != nil && *err != nil {
			return *err
		}
	}
	return errNoAnswer
}
