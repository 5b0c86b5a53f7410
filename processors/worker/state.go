package worker

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/policy/loader"
	"github.com/hookrail/hookrail/processors/internal/store/control"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/store/vault"
)

// openState sends nothing.
func (w *Worker) openState(js jetstream.JetStream) (err error) {
	var keys *vault.Keys
	if w.options.StateKey != "" {
		if keys, err = vault.ParseKeys(w.options.StateKey); err != nil {
			return err
		}
	}
	w.control = control.New(js)
	w.state = hooktype.State{
		Ledger:    ledger.New(table.New(js, table.LedgerStream), time.Now),
		Vault:     vault.New(table.New(js, table.VaultStream), keys),
		Approvals: table.New(js, table.ApprovalStream),
	}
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
func (w *Worker) settle(ctx context.Context, event *bus.Event) {
	if !event.Point.IsAfter() || !w.control.MaySettle(event) {
		return
	}
	if err := w.state.Ledger.Settle(ctx, event); err != nil {
		w.logFailure.Do(func() {
			w.logger.Warn("a call is not yet settled, and counts as reserved", "tenant", event.Tenant, "agent", event.Agent, "error", err)
		})
	}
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
