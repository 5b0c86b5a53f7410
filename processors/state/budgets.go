package state

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// Unit is what a budget counts.
type Unit string

// The units. Amounts of USD are whole billionths of a dollar.
const (
	Tokens Unit = "tokens"
	USD    Unit = "usd"
	Calls  Unit = "calls"
)

// Format writes an amount as people do: dollars such as 12.50, or a whole number of tokens or calls.
func (u Unit) Format(amount int64) string { return ledger.Unit(u).Format(amount) }

// BudgetKey names one key of one budget. Key is empty for a budget of the whole tenant.
type BudgetKey struct {
	Tenant string `json:"tenant"`
	Hook   string `json:"hook"`
	Key    string `json:"key"`
}

// Balance is one key's use in the current window. Unit.Format prints its amounts.
type Balance struct {
	BudgetKey
	Shadow bool `json:"shadow,omitzero"`
	Unit   Unit `json:"unit"`
	// Window is minute, hour, day, month or none.
	Window string `json:"window"`
	// Limit includes Credit, which top-ups gave. OwnLimit says that an operator set it.
	Limit    int64 `json:"limit"`
	Credit   int64 `json:"credit"`
	OwnLimit bool  `json:"own_limit"`
	// Used includes Reserved, which is for calls that have not been settled.
	Used     int64 `json:"used"`
	Reserved int64 `json:"reserved"`
	// Reopens is zero with no window.
	Reopens time.Time `json:"reopens,omitzero"`
}

// Left returns what can still be reserved.
func (b *Balance) Left() int64 { return max(0, b.Limit-b.Used) }

func balanceOf(a *ledger.Account) Balance {
	return Balance{
		BudgetKey: BudgetKey{a.Tenant, a.Hook, a.Key}, Shadow: a.Shadow, Unit: Unit(a.Unit), Window: string(a.Window),
		Limit: a.Ceiling(), Credit: a.Credit, OwnLimit: a.OwnLimit != nil, Used: a.Used, Reserved: a.Reserved, Reopens: a.Reopens(),
	}
}

// Budgets lists the keys in use, sorted. An empty tenant or hook selects all.
func (s *Store) Budgets(ctx context.Context, tenant, hook string) ([]Balance, error) {
	if err := checkNames(tenant); err != nil {
		return nil, err
	}
	declared, err := table.List[ledger.Declaration](ctx, s.control, table.DeclaredPrefix+"*")
	if err != nil {
		return nil, err
	}
	accounts, err := ledger.Accounts(ctx, s.accounts, s.now(), tenant, hook, declared)
	if err != nil {
		return nil, err
	}
	balances := make([]Balance, len(accounts))
	for i := range accounts {
		balances[i] = balanceOf(&accounts[i])
	}
	slices.SortStableFunc(balances, func(a, b Balance) int {
		return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Hook, b.Hook), cmp.Compare(a.Key, b.Key))
	})
	return balances, nil
}

// SetLimit gives one key a limit of its own, written as by [Unit.Format]. The amount
// "default" returns it to the configuration's. The key need not have been used yet.
func (s *Store) SetLimit(ctx context.Context, key BudgetKey, amount string, by Operator) (Balance, error) {
	if amount == "default" {
		return s.adjust(ctx, "set_limit", key, nil, by, func(a *ledger.Account, _ int64) { a.OwnLimit = nil })
	}
	return s.adjust(ctx, "set_limit", key, &amount, by, func(a *ledger.Account, limit int64) { a.OwnLimit = &limit })
}

// TopUp raises one key's limit until its window closes, or for good if there is no window.
func (s *Store) TopUp(ctx context.Context, key BudgetKey, amount string, by Operator) (Balance, error) {
	return s.adjust(ctx, "top_up", key, &amount, by, (*ledger.Account).TopUp)
}

func (s *Store) adjust(ctx context.Context, verb string, key BudgetKey, text *string, by Operator, change func(*ledger.Account, int64)) (Balance, error) {
	ctx, cancel := context.WithTimeout(ctx, table.OperatorPatience)
	defer cancel()
	if key.Tenant == "" || key.Hook == "" || len(key.Key) > ledger.MaxKeyBytes {
		return Balance{}, fmt.Errorf("%w: name a tenant, a hook, and a key of at most %d bytes", ErrInvalid, ledger.MaxKeyBytes)
	}
	if err := cmp.Or(checkNames(key.Tenant), by.check()); err != nil {
		return Balance{}, err
	}
	budget, err := s.declaredBudget(ctx, key.Hook)
	if err != nil {
		return Balance{}, err
	}
	action := by.action(bus.Action{Action: verb, Tenant: key.Tenant, Hook: key.Hook, Key: key.Key, Amount: "default"})
	var amount int64
	if text != nil {
		if amount, err = budget.Unit.Parse(*text); err != nil {
			return Balance{}, fmt.Errorf("%w: the amount is in %s, and %w", ErrInvalid, budget.Unit, err)
		}
		action.Amount = budget.Unit.Format(amount)
	}
	var balance Balance
	err = s.recordThen(ctx, action, func(id string) error {
		changed, err := s.ledger.Adjust(ctx, budget, key.Tenant, key.Key, id, func(a *ledger.Account) { change(a, amount) })
		if err != nil {
			return fmt.Errorf("%w; list the budget before you try again, as the change may have been stored", err)
		}
		balance = balanceOf(&changed)
		return nil
	})
	return balance, err
}

func (s *Store) declaredBudget(ctx context.Context, hook string) (*ledger.Budget, error) {
	declared, err := table.List[ledger.Declaration](ctx, s.control, table.DeclaredPrefix+"*")
	if err != nil {
		return nil, err
	}
	var names []string
	for _, d := range declared {
		if d.Hook == hook {
			return &d.Budget, nil
		}
		names = append(names, d.Hook)
	}
	slices.Sort(names)
	return nil, fmt.Errorf("%w: no worker has loaded a budget named %q; the budgets are %q", ErrNotFound, hook, names)
}
