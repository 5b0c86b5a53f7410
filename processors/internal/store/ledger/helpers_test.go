package ledger

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/stream/streamtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fleet is a server, a clock that tests move, and any number of ledgers.
type fleet struct {
	testing.TB
	server *streamtest.Server
	js     jetstream.JetStream
	clock  atomic.Int64
}

func newFleet(t testing.TB) *fleet {
	server := streamtest.Start(t, 1<<20)
	f := &fleet{TB: t, server: server, js: server.JS}
	f.clock.Store(time.Date(2030, 1, 31, 23, 58, 30, 0, time.UTC).UnixNano())
	require.NoError(t, table.EnsureStreams(t.Context(), f.js))
	return f
}

func (f *fleet) now() time.Time { return time.Unix(0, f.clock.Load()) }

func (f *fleet) rows() table.Table { return table.New(f.server.Connect(), table.LedgerStream) }

func (f *fleet) worker() *Ledger { return f.workerOn(f.rows()) }

func (f *fleet) workerOn(rows table.Rows) *Ledger {
	l := New(rows, f.now)
	f.Cleanup(func() { l.Close(f.Context()) })
	return l
}

func (f *fleet) pass(d time.Duration) { f.clock.Add(int64(d)) }

// generous outlasts a loaded machine.
func generous(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func tokenBudget(limit int64) *Budget {
	return &Budget{
		Hook: "spend", Unit: Tokens, Window: NoWindow, Limit: limit,
		HoldFor: 10 * time.Minute, KeepFor: time.Hour, Points: []bus.Point{bus.BeforeModel},
	}
}

func before(id string) *bus.Event {
	e := &bus.Event{Tenant: "acme", Agent: "bot", Point: bus.BeforeModel, Source: "/test", ID: id}
	e.CallID, e.Model.Name = "call-"+id, "m"
	return e
}

func after(id string, tokens int64) *bus.Event {
	e := before(id)
	e.Point, e.ID, e.Result.Usage = bus.AfterModel, "after-"+id, &bus.Usage{InputTokens: tokens}
	return e
}

func claim(b *Budget, tokens int64) Claim {
	return Claim{Budget: b, Usage: bus.Usage{InputTokens: tokens}}
}
