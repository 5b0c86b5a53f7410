package state

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nuid"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// AdjustmentKind is what an Adjustment does. It is the action's name in the audit stream.
type AdjustmentKind string

// The kinds of Adjustment. The first two do what the Store's methods of those names do.
const (
	SetLimit AdjustmentKind = "set_limit"
	TopUp    AdjustmentKind = "top_up"
	// TakeBack undoes one of an Account's TopUps.
	TakeBack AdjustmentKind = "take_back"
)

// Adjustment is an operator's change to one key of a budget.
type Adjustment struct {
	Kind AdjustmentKind `json:"-"`
	BudgetKey
	// ID, an Account's, names the key in place of Key. The change is refused if the budget has since been replaced.
	ID string `json:"id,omitzero"`
	// Unit and Window, if set, must be those of the budget in force.
	Unit   Unit   `json:"unit,omitzero"`
	Window string `json:"window,omitzero"`
	// Amount is written as by [Unit.Format].
	Amount string `json:"amount,omitzero"`
	// TopUpID says which top-up to take back.
	TopUpID string `json:"top_up,omitzero"`
	// IdempotencyKey, any unique text, makes it safe to ask for the same change again after a failure.
	IdempotencyKey string `json:"idempotency_key,omitzero"`
}

// SetLimit gives one key a limit of its own, written as by [Unit.Format]. The amount
// "default" returns it to the configuration's. The key need not have been used yet.
func (s *Store) SetLimit(ctx context.Context, key BudgetKey, amount string, by Operator) (Balance, error) {
	account, err := s.Adjust(ctx, Adjustment{Kind: SetLimit, BudgetKey: key, Amount: amount}, by)
	return account.Balance, err
}

// TopUp raises one key's limit until its window closes, or for good if there is no window.
func (s *Store) TopUp(ctx context.Context, key BudgetKey, amount string, by Operator) (Balance, error) {
	account, err := s.Adjust(ctx, Adjustment{Kind: TopUp, BudgetKey: key, Amount: amount}, by)
	return account.Balance, err
}

// Adjust records a change to one key, and makes it.
func (s *Store) Adjust(ctx context.Context, a Adjustment, by Operator) (Account, error) {
	ctx, cancel := context.WithTimeout(ctx, table.OperatorTimeout)
	defer cancel()
	if a.Tenant == "" || a.Hook == "" || len(a.Key) > expr.MaxKeyBytes || (a.Key != "" && a.ID != "") {
		return Account{}, fmt.Errorf("%w: name a tenant, a hook, and either an id or a key of at most %d bytes", ErrInvalid, expr.MaxKeyBytes)
	}
	if err := cmp.Or(checkNames(a.Tenant, a.ID), by.check(), by.mayAct(a.Tenant)); err != nil {
		return Account{}, err
	}
	declared, err := s.declaredBudget(ctx, a.Hook, by.Identity)
	if err != nil {
		return Account{}, err
	}
	account, err := s.accountFor(ctx, &a, declared)
	if err != nil {
		return Account{}, err
	}
	id := identity.Digest(cmp.Or(a.IdempotencyKey, nuid.Next()), by.Name, string(a.Kind), a.Tenant, account.ID(), a.Amount, a.TopUpID)[:16]
	if account.HasHad(id) {
		return accountOf(&account), nil
	}
	change, amount, err := a.change(&account, ledger.TopUp{ID: id, By: by.Name, At: s.now().Unix()})
	if err != nil {
		return Account{}, err
	}
	action := by.action(bus.Action{Action: string(a.Kind), Tenant: a.Tenant, Hook: a.Hook, Key: detect.ScrubKey(account.Key), Amount: amount})
	if action.Key != account.Key {
		action.KeyID = account.ID()
	}
	err = s.recordThen(ctx, id, action, func() error {
		if account, err = s.ledger.Adjust(ctx, &declared.Budget, a.Tenant, account.Key, id, change); err != nil {
			return fmt.Errorf("%w; the change may have been stored, so list the budget, or ask again with the same idempotency key", err)
		}
		return nil
	})
	if err != nil {
		return Account{}, err
	}
	return accountOf(&account), nil
}

// accountFor returns the account that an adjustment names, which may be unused so far.
func (s *Store) accountFor(ctx context.Context, a *Adjustment, d *ledger.Declaration) (ledger.Account, error) {
	account := ledger.Account{Tenant: a.Tenant, Hook: a.Hook, Key: a.Key, Unit: d.Unit, Window: d.Window, Shadow: d.Shadow}
	subject := ledger.AccountSubject(a.Tenant, a.Hook, cmp.Or(a.ID, account.ID()))
	stored, _, err := ledger.ReadAccounts(ctx, s.accounts, []string{subject}, []ledger.Declaration{*d}, s.now())
	switch {
	case err != nil:
		return account, err
	case len(stored) > 0:
		account = stored[0]
	case a.ID != "":
		return account, fmt.Errorf("%w: no key of this budget has that id", ErrNotFound)
	case strings.Contains(a.Key, detect.Redacted):
		return account, fmt.Errorf("%w: that key is as a list shows it, scrubbed; give the real one, or its id with --id", ErrInvalid)
	}
	if !d.Has(&account) || cmp.Or(ledger.Unit(a.Unit), d.Unit) != d.Unit || cmp.Or(ledger.Window(a.Window), d.Window) != d.Window {
		return account, fmt.Errorf("%w: that budget is no longer in force; %q now counts %s, with the window %s", ErrNotFound, a.Hook, d.Unit, d.Window)
	}
	return account, nil
}

// change returns what the adjustment does to an account, and its amount for the record. topUp lacks only its amount.
func (a *Adjustment) change(account *ledger.Account, topUp ledger.TopUp) (func(*ledger.Account), string, error) {
	switch {
	case a.Kind == TakeBack:
		i := slices.IndexFunc(account.TopUps, func(t ledger.TopUp) bool { return t.ID == a.TopUpID })
		if i < 0 {
			return nil, "", fmt.Errorf("%w: the key has no such top-up; it may have been taken back, or have ended with its window", ErrNotFound)
		}
		return func(to *ledger.Account) { to.TakeBack(a.TopUpID) }, account.Unit.Format(account.TopUps[i].Amount), nil
	case a.Kind == SetLimit && a.Amount == "default":
		return func(to *ledger.Account) { to.OwnLimit = nil }, a.Amount, nil
	case a.Kind != SetLimit && a.Kind != TopUp:
		return nil, "", fmt.Errorf("%w: an adjustment needs a kind", ErrInvalid)
	}
	amount, err := account.Unit.Parse(a.Amount)
	if err != nil {
		return nil, "", fmt.Errorf("%w: the amount is in %s, and %w", ErrInvalid, account.Unit, err)
	}
	if topUp.Amount = amount; a.Kind == TopUp {
		return func(to *ledger.Account) { to.TopUp(topUp) }, account.Unit.Format(amount), nil
	}
	return func(to *ledger.Account) { to.OwnLimit = &amount }, account.Unit.Format(amount), nil
}

func (s *Store) declaredBudget(ctx context.Context, hook string, who *Identity) (*ledger.Declaration, error) {
	declared, err := s.declarations(ctx)
	if err != nil {
		return nil, err
	}
	var names []string
	for i, d := range declared {
		if !who.SeesAny(d.Tenants) {
			continue
		}
		if d.Hook == hook {
			return &declared[i], nil
		}
		names = append(names, d.Hook)
	}
	return nil, fmt.Errorf("%w: no worker has loaded a budget named %q; the budgets are %q", ErrNotFound, hook, names)
}

func (s *Store) declarations(ctx context.Context) ([]ledger.Declaration, error) {
	declared, err := table.List[ledger.Declaration](ctx, s.control, table.DeclaredPrefix+"*")
	slices.SortFunc(declared, func(a, b ledger.Declaration) int { return strings.Compare(a.Hook, b.Hook) })
	return declared, err
}
