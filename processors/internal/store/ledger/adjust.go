package ledger

import (
	"cmp"
	"context"
	"slices"

	"github.com/hookrail/hookrail/processors/internal/store/table"
)

const maxActionsKept = 8

// Accounts lists the keys in use as they stand now, under the limits last declared. An empty tenant or hook selects all.
func (l *Ledger) Accounts(ctx context.Context, tenant, hook string, declared []Declaration) ([]Account, error) {
	hooks := "*"
	if hook != "" {
		hooks = hookToken(hook)
	}
	rows, err := table.List[accountRow](ctx, l.table, table.AccountPrefix+cmp.Or(tenant, "*")+"."+hooks+".*")
	if err != nil {
		return nil, err
	}
	var accounts []Account
	for _, r := range rows {
		a := r.Account
		if a.Hook == "" {
			continue
		}
		for _, d := range declared {
			if d.Hook == a.Hook && d.Unit == a.Unit && d.Window == a.Window && d.Shadow == a.Shadow {
				a.Limit = d.Limit
			}
		}
		a.advance(l.now())
		accounts = append(accounts, a)
	}
	return accounts, nil
}

// Adjust applies an operator's change to one key, once per action id. ctx must have a deadline.
func (l *Ledger) Adjust(ctx context.Context, budget *Budget, tenant, key, action string, change func(*Account)) (Account, error) {
	deadline, _ := ctx.Deadline()
	var changed Account
	op := l.submit(budget.subject(tenant, key), &operation{deadline: deadline, run: func(t *tx) error {
		a := budget.open(t, tenant, key)
		if !slices.Contains(a.Actions, action) {
			change(a)
			a.Actions = withLatest(a.Actions, action, maxActionsKept)
			t.save()
		}
		changed = *a
		return nil
	}})
	if err := l.await(ctx, op, deadline); err != nil {
		return Account{}, err
	}
	return changed, nil
}
