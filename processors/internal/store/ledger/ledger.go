// Package ledger keeps budgets' accounts and the reservations of calls in JetStream.
package ledger

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// Ledger is a worker's access to accounts and calls.
type Ledger struct {
	conn  *nats.Conn
	table table.Table
	now   func() time.Time
	life  context.Context
	end   context.CancelFunc

	// writer and serial name this worker's batches. See [mark].
	writer   atomic.Pointer[string]
	serial   atomic.Uint64
	accounts recent[string, recentAccount]
	calls    recent[string, recentCall]
	subjects recent[accountKey, string]
	writes   *table.Pipeline

	mu       sync.Mutex
	lanes    map[string]*lane
	waiting  int
	settling int
	closed   bool
	busy     sync.WaitGroup
}

// New returns a ledger that takes the time from now. It sends nothing.
func New(js jetstream.JetStream, now func() time.Time) *Ledger {
	l := &Ledger{conn: js.Conn(), table: table.New(js, table.LedgerStream), now: now, lanes: map[string]*lane{}, writes: table.NewPipeline(js.Conn())}
	l.life, l.end = context.WithCancel(context.Background())
	l.writer.Store(newWriterName())
	return l
}

func newWriterName() *string { return new(identity.Nonce() + identity.Nonce()) }

// Close waits until ctx ends for the settlements that are still being tried.
func (l *Ledger) Close(ctx context.Context) {
	defer context.AfterFunc(ctx, l.end)()
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.busy.Wait()
	l.end()
	l.writes.Close()
}
