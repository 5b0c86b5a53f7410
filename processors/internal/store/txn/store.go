// Package txn changes a head row and any number of other rows, all or nothing, on a store that
// has only compare-and-set. It is the ledger's commit protocol, which docs/ledger.md describes.
package txn

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// BackgroundTimeout is how long work that no caller waits for is tried while JetStream is unavailable.
const BackgroundTimeout = 2 * time.Minute

// Head is the value of a head row, such as a budget's account.
type Head interface {
	// Lifetime is how long the row is kept from now, or 0 for ever.
	Lifetime(now time.Time) time.Duration
}

// Store is one worker's transactions on head rows that hold an H, and other rows that hold an R.
// Both are copied by assignment, so an operation must replace their slices and never write into them.
type Store[H Head, R any] struct {
	rows table.Rows
	now  func() time.Time
	life context.Context
	end  context.CancelFunc

	// writer and serial name this worker's batches. See [mark].
	writer atomic.Pointer[string]
	serial atomic.Uint64
	heads  cache[knownHead[H]]
	known  cache[knownRow[R]]

	mu            sync.Mutex
	queues        map[string]*queue[H, R]
	queued, tasks int
	closed        bool
	busy          sync.WaitGroup
}

// New returns a store that dates its rows by now. Timeouts follow the system's clock. It sends nothing.
func New[H Head, R any](rows table.Rows, now func() time.Time) *Store[H, R] {
	s := &Store[H, R]{rows: rows, now: now, queues: map[string]*queue[H, R]{}}
	s.life, s.end = context.WithCancel(context.Background())
	s.writer.Store(newWriterName())
	return s
}

func newWriterName() *string { return new(identity.Nonce() + identity.Nonce()) }

// Close waits until ctx ends for the work that is still being tried, and closes the rows.
func (s *Store[H, R]) Close(ctx context.Context) {
	defer context.AfterFunc(ctx, s.end)()
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.busy.Wait()
	s.end()
	s.rows.Close()
}

// start runs work that Close waits for. The caller holds mu.
func (s *Store[H, R]) start(work func()) {
	if s.closed {
		go work()
		return
	}
	s.busy.Go(work)
}

// Go runs a series of operations that must go on when its caller has left.
func (s *Store[H, R]) Go(work func() error) *Future {
	f := newFuture()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tasks >= maxQueued {
		return f.finish(errBacklog)
	}
	s.tasks++
	s.start(func() {
		f.finish(work())
		s.mu.Lock()
		defer s.mu.Unlock()
		s.tasks--
	})
	return f
}

// Try runs an operation for a call that may yet be denied, and waits until its deadline. reverse takes
// back what the operation did, if anything. It runs when undo is called, and by itself after an error.
func (s *Store[H, R]) Try(ctx context.Context, op Op[H, R], reverse func(*Tx[H, R]) error) (undo func(context.Context), err error) {
	submitReverse := func() *Future {
		return s.Submit(Op[H, R]{Head: op.Head, Run: reverse, Deadline: time.Now().Add(BackgroundTimeout)})
	}
	f := s.Submit(op)
	if err := f.Await(ctx, op.Deadline); err != nil {
		// Most that fail in an outage were never sent. Looking for each would hold up the calls after it.
		s.Go(func() error {
			if _ = f.Wait(); !f.sent {
				return nil
			}
			return submitReverse().Wait()
		})
		return nil, err
	}
	return func(ctx context.Context) { _ = submitReverse().Await(ctx, time.Now().Add(table.TryTimeout)) }, nil
}

// Locate returns the head under which a row was last written, or "" if there is no
// such row. If it had to read the row, it returns that too, for [Op.Prefetched].
func (s *Store[H, R]) Locate(subject string) (head string, r table.Row, err error) {
	if known := s.known.get(subject); known.head != "" {
		return known.head, r, nil
	}
	err = table.RetryFor(s.life, BackgroundTimeout, func(ctx context.Context) (err error) {
		r, err = s.rows.Get(ctx, subject)
		return err
	})
	if err != nil || r.Seq == 0 {
		return "", r, err
	}
	staged, err := table.Decode[stagedRow[R]](r.Data)
	return staged.Head, r, err
}
