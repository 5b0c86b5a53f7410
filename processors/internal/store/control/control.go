// Package control follows the control stream for a worker: the stops in force, and the budgets that the fleet has declared.
package control

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

const (
	// Announcements are core NATS and can be lost, so the stream is also looked at now and then.
	lookEvery  = 5 * time.Second
	retryEvery = 200 * time.Millisecond
)

// Watcher answers from memory, so that no call pays a round trip for it.
type Watcher struct {
	js      jetstream.JetStream
	control table.Table
	view    atomic.Pointer[view]
	own     atomic.Pointer[ownBudgets]
	// refilled is when room was last set aside for stops.
	refilled time.Time

	life      context.Context
	end       context.CancelFunc
	following sync.WaitGroup
}

// New returns a watcher that knows nothing until Start.
func New(js jetstream.JetStream) *Watcher {
	w := &Watcher{js: js, control: table.New(js, table.ControlStream)}
	w.life, w.end = context.WithCancel(context.Background())
	return w
}

// Close ends what Start began.
func (w *Watcher) Close() {
	w.end()
	w.following.Wait()
}

// Stopped returns the stop that covers a before event.
func (w *Watcher) Stopped(event *bus.Event) (Stop, bool) {
	view := w.view.Load()
	if view == nil || len(view.stops)+len(view.unreadable) == 0 || event.Point.IsAfter() {
		return Stop{}, false
	}
	return view.stopped(event)
}

// Unreadable returns, sorted, the subjects of the rows that cannot be read.
func (w *Watcher) Unreadable() []string {
	if view := w.view.Load(); view != nil {
		return slices.Sorted(maps.Keys(view.unreadable))
	}
	return nil
}

// ownBudgets are those of this worker's configuration.
type ownBudgets struct {
	budgets []*ledger.Budget
	// declared is when the stream last had them, in Unix seconds.
	declared atomic.Int64
}

// MaySettle reports whether a budget anywhere in the fleet may have reserved for an after event's call.
func (w *Watcher) MaySettle(event *bus.Event) bool {
	v, own := w.view.Load(), w.own.Load()
	return v == nil || (own != nil && len(own.budgets) > 0 && own.declared.Load() == 0) || v.maySettle(event)
}

// Declare tells the fleet which budgets this worker's configuration has. Call it
// before they reserve anything. After an error, the watcher goes on trying.
func (w *Watcher) Declare(ctx context.Context, budgets []*ledger.Budget) error {
	ctx, cancel := context.WithTimeout(ctx, table.HookTimeout)
	defer cancel()
	own := &ownBudgets{budgets: budgets}
	w.own.Store(own)
	return w.declareOwn(ctx, own)
}

func (w *Watcher) declareOwn(ctx context.Context, own *ownBudgets) error {
	if len(own.budgets) == 0 {
		return nil
	}
	for _, b := range own.budgets {
		// A row that cannot be read is left as it is. It makes every worker try to settle every call.
		if err := b.Declare(ctx, w.control, time.Now()); err != nil && !errors.Is(err, table.ErrFormat) {
			return err
		}
	}
	if err := w.catchUp(ctx, false); err != nil {
		return err
	}
	own.declared.Store(time.Now().Unix())
	return nil
}

// Start creates the streams that are missing, reads the stops, and follows them until
// Close. While JetStream is unavailable, the stops last read stay in force. ctx bounds the start alone.
func (w *Watcher) Start(ctx context.Context, logger *slog.Logger) error {
	changed := make(chan struct{}, 1)
	subscription, err := w.js.Conn().Subscribe(table.ChangedPrefix+">", func(*nats.Msg) {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return err
	}
	reconnected := w.js.Conn().StatusChanged(nats.CONNECTED)
	leave := func() {
		_ = subscription.Unsubscribe()
		w.js.Conn().RemoveStatusListener(reconnected)
	}
	err = table.RetryFor(ctx, 3*table.OperatorTimeout, func(ctx context.Context) error {
		if err := table.EnsureStreams(ctx, w.js); err != nil {
			return err
		}
		return w.catchUp(ctx, true)
	})
	if err != nil {
		leave()
		return err
	}
	if err := w.setRoomAside(ctx); err != nil {
		logger.Warn("no room is set aside for stops yet", "error", err)
	}
	w.following.Go(func() {
		defer leave()
		w.follow(changed, reconnected, logger)
	})
	return nil
}

func (w *Watcher) follow(changed <-chan struct{}, reconnected <-chan nats.Status, logger *slog.Logger) {
	var failing, newServer bool
	for wait := lookEvery; ; {
		select {
		case <-w.life.Done():
			return
		case <-changed:
		case <-time.After(wait):
		case _, open := <-reconnected:
			if newServer = true; !open {
				reconnected = nil
			}
		}
		err := w.refresh(failing, newServer)
		if err != nil && !failing && w.life.Err() == nil {
			logger.Warn("cannot read the stops; those last read stay in force", "error", err)
		}
		if failing, wait = err != nil, retryEvery; !failing {
			newServer, wait = false, lookEvery
		}
	}
}

func (w *Watcher) refresh(failing, newServer bool) error {
	ctx, cancel := context.WithTimeout(w.life, table.OperatorTimeout)
	defer cancel()
	err := w.catchUp(ctx, failing || newServer)
	if err != nil && newServer && !table.IsTransient(err) {
		// The server may have come back with an empty store.
		if err = table.EnsureStreams(ctx, w.js); err == nil {
			err = w.catchUp(ctx, true)
		}
	}
	if err == nil && (newServer || time.Since(w.refilled) > refillEvery) {
		_ = w.setRoomAside(ctx) // It fails for as long as the storage is full.
	}
	own := w.own.Load()
	if err == nil && own != nil && (newServer || time.Since(time.Unix(own.declared.Load(), 0)) > ledger.DeclareEvery) {
		return w.declareOwn(ctx, own)
	}
	return err
}

// catchUp reads what the control stream has gained, or all of it.
func (w *Watcher) catchUp(ctx context.Context, afresh bool) error {
	for {
		old := w.view.Load()
		from := old
		if afresh {
			from = nil
		}
		v, err := caughtUp(ctx, w.control, from)
		if err != nil || w.view.CompareAndSwap(old, v) {
			return err
		}
	}
}
