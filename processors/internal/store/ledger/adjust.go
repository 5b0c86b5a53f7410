package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/store/txn"
)

const maxActionsKept = 8

// Accounts lists the keys in use as they stand now, under the limits last declared. An empty tenant or hook selects all.
func Accounts(ctx context.Context, t table.Table, now time.Time, tenant, hook string, declared []Declaration) ([]Account, error) {
	hooks := "*"
	if hook != "" {
		hooks = hookToken(hook)
	}
	rows, err := table.List[txn.HeadRow[Account]](ctx, t, table.AccountPrefix+cmp.Or(tenant, "*")+"."+hooks+".*")
	if err != nil {
		return nil, err
	}
	var accounts []Account
	for _, r := range rows {
		a := r.Value
		if a.Hook == "" {
			continue
		}
		for _, d := range declared {
			if d.Hook == a.Hook && d.Unit == a.Unit && d.Window == a.Window && d.Shadow == a.Shadow {
				a.Limit = d.Limit
			}
		}
		a.advance(now)
		accounts = append(accounts, a)
	}
	return accounts, nil
}

// Adjust applies an operator's change to one key, once per action id. ctx must have a deadline.
func (l *Ledger) Adjust(ctx context.Context, budget *Budget, tenant, key, action string, change func(*Account)) (Account, error) {
	deadline, _ := ctx.Deadline()
	var changed Account
	pending := l.store.Submit(operation{Head: budget.subject(tenant, key), Deadline: deadline, Run: func(t *tx) error {
		a := budget.open(t, tenant, key)
		if !slices.Contains(a.Actions, action) {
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
