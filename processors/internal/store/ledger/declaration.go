package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/match"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

const (
	// DeclareEvery is how often a worker must declare its budgets again.
	DeclareEvery = 5 * time.Minute
	declaredLife = 30 * 24 * time.Hour
)

// Declaration tells operators a budget's unit, and tells workers that do not have
// the budget, or no longer have it, that there may be calls to settle.
type Declaration struct {
	Budget
	// ModelsUntil and ToolsUntil are when the last reservation so far will have expired, in Unix seconds.
	ModelsUntil int64 `json:"models_until,omitzero"`
	ToolsUntil  int64 `json:"tools_until,omitzero"`
	// SettleFor is Tenants, with those of earlier versions whose reservations may be open.
	SettleFor []string `json:"settle_for"`
}

// Covers reports whether an after event may have a reservation in the budget.
func (d *Declaration) Covers(event *bus.Event, now int64) bool {
	until := d.ToolsUntil
	if event.Point.IsModel() {
		until = d.ModelsUntil
	}
	return now < until && slices.ContainsFunc(d.SettleFor, func(glob string) bool { return match.Glob(glob, event.Tenant) })
}

// declare returns b's declaration, which keeps what the old one still has to settle.
func declare(b *Budget, old *Declaration, now time.Time) *Declaration {
	d := &Declaration{Budget: *b, SettleFor: slices.Clone(b.Tenants)}
	if len(b.Tenants) == 0 {
		d.SettleFor = []string{"*"}
	}
	if old != nil && max(old.ModelsUntil, old.ToolsUntil) > now.Unix() {
		d.ModelsUntil, d.ToolsUntil, d.SettleFor = old.ModelsUntil, old.ToolsUntil, append(d.SettleFor, old.SettleFor...)
	}
	slices.Sort(d.SettleFor)
	d.SettleFor = slices.Compact(d.SettleFor)
	until := now.Add(2*DeclareEvery + b.HoldFor + lateSettlement).Unix()
	if slices.Contains(b.Points, bus.BeforeModel) {
		d.ModelsUntil = max(d.ModelsUntil, until)
	}
	if slices.Contains(b.Points, bus.BeforeTool) {
		d.ToolsUntil = max(d.ToolsUntil, until)
	}
	return d
}

// Declare stores the budget's declaration in the control stream.
func (b *Budget) Declare(ctx context.Context, control table.Table, now time.Time) error {
	return table.Update(ctx, control, table.DeclaredPrefix+identity.Digest(b.Hook), func(old *Declaration) (*Declaration, time.Duration, error) {
		return declare(b, old, now), declaredLife + b.HoldFor, nil
	})
}
