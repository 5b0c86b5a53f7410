package console

import (
	"context"
	"errors"
	"slices"

	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/state"
	"github.com/hookrail/hookrail/processors/unstable/report"
	"github.com/hookrail/hookrail/processors/worker"
)

const (
	stopsPage   = 200
	sendersPage = 5000
)

func (c *Console) workers(ctx context.Context, r request) ([]worker.Status, error) {
	workers, err := worker.List(ctx, c.conn)
	if who := r.operator.Identity; !who.SeesAll() {
		for i := range workers {
			workers[i] = limitedStatus(&workers[i], who)
		}
	}
	return workers, err
}

// limitedStatus copies what concerns an operator's own tenants, so that a new member is left out until it is named here.
func limitedStatus(w *worker.Status, who *state.Identity) worker.Status {
	limited := worker.Status{ID: w.ID, Started: w.Started, Config: w.Config, AuditMode: w.AuditMode, Draining: w.Draining}
	if w.ReloadError != "" {
		limited.ReloadError = "An operator of all tenants can see the cause."
	}
	for _, hook := range w.Hooks {
		if !who.SeesAny(hook.Tenants) {
			continue
		}
		if globs := hook.Tenants; len(globs) > 0 {
			hook.Tenants = slices.DeleteFunc(slices.Clone(who.Tenants), func(tenant string) bool {
				return !(&state.Identity{Tenants: []string{tenant}}).SeesAny(globs)
			})
		}
		limited.Hooks = append(limited.Hooks, hook)
	}
	return limited
}

// storage is empty for an operator of some tenants, as it tells of all tenants' load.
type storage struct {
	Used float64 `json:"used,omitzero"`
	Text string  `json:"text,omitzero"`
}

func (c *Console) storage(ctx context.Context, r request) (storage, error) {
	if !r.operator.Identity.SeesAll() {
		return storage{}, nil
	}
	// With no worker to ask, the stream's own limit is still known.
	workers, _ := worker.List(ctx, c.conn)
	found, err := report.ReadStorage(ctx, c.js, workers)
	if errors.Is(err, audit.ErrNoStream) {
		return storage{}, nil
	}
	if err != nil {
		return storage{}, err
	}
	return storage{found.Used, found.String()}, nil
}

// attention counts what the navigation points out on every page.
type attention struct {
	Approvals int `json:"approvals"`
	Stops     int `json:"stops"`
}

func (c *Console) attention(ctx context.Context, r request) (attention, error) {
	waiting, err := c.store.CountApprovals(ctx, state.ApprovalQuery{Pending: true, Viewer: r.operator})
	if err != nil {
		return attention{}, err
	}
	stops, err := c.ownStops(ctx, r)
	return attention{waiting, len(stops)}, err
}

func (c *Console) ownStops(ctx context.Context, r request) ([]state.Stop, error) {
	all, err := c.store.Stops(ctx)
	return slices.DeleteFunc(all, func(stop state.Stop) bool { return !r.operator.Identity.Sees(stop.Tenant) }), err
}

// stops lists the newest first.
func (c *Console) stops(ctx context.Context, r request) (list[state.Stop], error) {
	part, err := readRange(r.URL.Query(), stopsPage)
	if err != nil {
		return list[state.Stop]{}, err
	}
	all, err := c.ownStops(ctx, r)
	slices.Reverse(all)
	return pageOf(all, part), err
}

// senders lists the agents that have made calls, for a form to offer.
func (c *Console) senders(ctx context.Context, r request) (list[state.Scope], error) {
	tenants, err := r.operator.Identity.Narrow(r.askedTenants())
	if err != nil {
		return list[state.Scope]{}, err
	}
	all, err := c.store.Senders(ctx, tenants...)
	return pageOf(all, state.Range{Limit: sendersPage}), err
}

func onScope(apply func(context.Context, state.Scope, state.Operator) error) func(context.Context, request) (state.Scope, error) {
	return func(ctx context.Context, r request) (state.Scope, error) {
		body, err := readBody[struct {
			state.Scope
			Reason string `json:"reason"`
		}](r)
		if err != nil {
			return state.Scope{}, err
		}
		return body.Scope, apply(ctx, body.Scope, r.because(body.Reason))
	}
}
