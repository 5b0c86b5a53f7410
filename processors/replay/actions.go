package replay

import (
	"context"
	"slices"

	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// follow does to the simulated state what an operator did to the real one.
func (s *simulation) follow(ctx context.Context, entry *audit.Entry) {
	a := entry.Action()
	if a == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, table.OperatorTimeout)
	defer cancel()
	if a.Action == "clear_memory" {
		// An action has a KeyID if its key was scrubbed.
		if a.KeyID != "" || s.fleet.Memory.Clear(ctx, a.Tenant, a.Key) != nil {
			s.rehearsal.LoseTrack("", a.Tenant, entry.Time())
		}
		return
	}
	at := slices.IndexFunc(s.candidate.Budgets, func(b *ledger.Budget) bool { return b.Hook == a.Hook })
	if at < 0 || a.Amount == "" {
		return
	}
	budget := s.candidate.Budgets[at]
	amount, err := budget.Unit.Parse(a.Amount)
	var change func(*ledger.Account)
	switch {
	case a.Action == "set_limit" && a.Amount == "default":
		change = func(to *ledger.Account) { to.OwnLimit = nil }
	case err != nil:
	case a.Action == "set_limit":
		change = func(to *ledger.Account) { to.OwnLimit = &amount }
	case a.Action == "top_up":
		change = func(to *ledger.Account) { to.TopUp(ledger.TopUp{Amount: amount}) }
	case a.Action == "take_back":
		change = func(to *ledger.Account) { to.Credit = max(0, to.Credit-amount) }
	}
	if change != nil && a.KeyID == "" {
		if _, err = s.fleet.Ledger.Adjust(ctx, budget, a.Tenant, a.Key, entry.Op.ID, change); err == nil {
			return
		}
	}
	s.rehearsal.LoseTrack(a.Hook, a.Tenant, entry.Time())
}
