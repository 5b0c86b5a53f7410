package worker

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/policy/loader"
	"github.com/hookrail/hookrail/processors/internal/store/control"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
	"github.com/hookrail/hookrail/processors/internal/store/memory"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/store/vault"
)

// Bounds on the after events that were shed and are still to be settled.
const (
	shedSettlersAtOnce  = 256
	shedSettlementQueue = 4096
	// Each byte counts this many times, so that they take a quarter of the memory that calls may.
	shedByteWeight = 4
)

// openState sends nothing.
func (w *Worker) openState(js jetstream.JetStream) (err error) {
	var keys *vault.Keys
	if w.options.StateKey != "" {
		if keys, err = vault.ParseKeys(w.options.StateKey); err != nil {
			return err
		}
	}
	if public, err := url.Parse(w.options.PublicURL); w.options.PublicURL != "" &&
		(err != nil || (public.Scheme != "http" && public.Scheme != "https") || public.Host == "" || public.User != nil || strings.ContainsAny(w.options.PublicURL, "?# ")) {
		return errors.New("the public URL must be like https://hooks.example.org, with no password, query or fragment")
	}
	w.control = control.New(js)
	w.state = hooktype.State{
		Ledger:    ledger.New(table.New(js, table.LedgerStream), time.Now),
		Vault:     vault.New(table.New(js, table.VaultStream), keys),
		Approvals: table.New(js, table.ApprovalStream),
		Now:       time.Now,
		PublicURL: strings.TrimSuffix(strings.TrimRight(w.options.PublicURL, "/"), "/console"),
	}
	w.state.Memory = memory.New(table.New(js, table.LedgerStream), w.state.Vault, time.Now)
	w.warnings = warnings{unconfirmed: make(chan *nats.Msg, warningQueue), sent: map[string]bool{}}
	w.state.Ledger.OnWarning = w.announceWarning
	return nil
}

// startState returns once the stops are loaded, as no call may be taken before that.
func (w *Worker) startState(ctx context.Context, loaded *loader.Config) error {
	if err := w.control.Start(ctx, w.logger); err != nil {
		return err
	}
	return w.control.Declare(ctx, loaded.Budgets)
}

// declareBudgets comes before a new configuration is used, so that every worker settles what it reserves.
func (w *Worker) declareBudgets(loaded *loader.Config) {
	if err := w.control.Declare(context.Background(), loaded.Budgets); err != nil {
		w.logger.Warn("the budgets are not yet declared to the fleet; still trying", "error", err)
	}
}

// settle is outside the chain, so that no hook, stop, deadline or reload keeps a call from being paid for.
func (w *Worker) settle(ctx context.Context, event *bus.Event) (charged *bus.USD) {
	if !event.Point.IsAfter() || !w.control.MaySettle(event) {
		return nil
	}
	charged, err := w.state.Ledger.Settle(ctx, event, w.active.Load().Prices)
	if err != nil {
		w.warnUnsettled(event, err)
	}
	return charged
}

// settleShed settles an after event that found no place, as its call was made and its sender may not try again.
func (w *Worker) settleShed(msg *nats.Msg) {
	var route bus.Event
	route.Tenant, route.Agent, route.Point, _ = bus.ParseCallSubject(msg.Subject)
	if len(msg.Data) == 0 || !route.Point.IsAfter() || !w.control.MaySettle(&route) {
		return
	}
	if !w.shedSettlements.Submit(route.Tenant, shedByteWeight*len(msg.Data), func(ctx context.Context) {
		defer func() { w.logPanic(recover()) }()
		if event, err := bus.DecodeEvent(msg); err == nil && event.Piece == nil {
			w.settle(ctx, event)
		}
	}) {
		w.warnUnsettled(&route, errors.New("too many shed events are waiting to be settled"))
	}
}

func (w *Worker) warnUnsettled(event *bus.Event, err error) {
	w.logFailure.Do(func() {
		w.logger.Warn("a call is not yet settled, and counts as reserved", "tenant", event.Tenant, "agent", event.Agent, "error", err)
	})
}

// stopped returns the denial of an event that an operator's stop covers, or nil.
func (w *Worker) stopped(event *bus.Event) *processors.Result {
	stop, found := w.control.Stopped(event)
	if !found {
		return nil
	}
	what := "tenant"
	switch {
	case stop.Run != "":
		what = "run"
	case stop.Agent != "":
		what = "agent"
	}
	reason := strings.TrimSpace("An operator has stopped this " + what + ". " + stop.Reason)
	return &processors.Result{Event: event, Decision: event.Denied(bus.CodeStopped, reason)}
}
