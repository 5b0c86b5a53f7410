package ledger

import (
	"context"
	"slices"
)

const (
	maxActionsKept = 8
	maxTopUpsKept  = 16
)

// TopUp is one part of an account's credit. At is in Unix seconds.
type TopUp struct {
	ID     string `json:"id"`
	Amount int64  `json:"amount"`
	By     string `json:"by"`
	At     int64  `json:"at"`
}

// TopUp adds to the credit.
func (a *Account) TopUp(t TopUp) {
	t.Amount = min(t.Amount, maxAmount-a.Credit)
	a.Credit, a.TopUps = a.Credit+t.Amount, withLatest(a.TopUps, t, maxTopUpsKept)
}

// TakeBack undoes a top-up, if the account has it.
func (a *Account) TakeBack(id string) {
	if i := slices.IndexFunc(a.TopUps, func(t TopUp) bool { return t.ID == id }); i >= 0 {
		a.Credit, a.TopUps = max(0, a.Credit-a.TopUps[i].Amount), slices.Delete(slices.Clone(a.TopUps), i, i+1)
	}
}

// HasHad reports whether an action is among the latest that were applied.
func (a *Account) HasHad(action string) bool { return slices.Contains(a.Actions, action) }

// Adjust applies an operator's change to one key, once per action id. ctx must have a deadline.
func (l *Ledger) Adjust(ctx context.Context, budget *Budget, tenant, key, action string, change func(*Account)) (Account, error) {
	deadline, _ := ctx.Deadline()
	var changed Account
	pending := l.store.Submit(operation{Head: budget.subject(tenant, key), Deadline: deadline, Run: func(t *tx) error {
		a := budget.open(t, tenant, key)
		if !a.HasHad(action) {
			change(a)
			a.Actions = withLatest(a.Actions, action, maxActionsKept)
			t.SaveHead()
		}
		changed = *a
		return nil
	}})
	if err := pending.Await(ctx, deadline); err != nil {
		return Account{}, err
	}
	return changed, nil
}
