package ledger

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/store/txn"
)

// Selection picks accounts. What it leaves empty selects all.
type Selection struct {
	Tenants   []string
	Hook, Key string
}

// Subjects returns those of the accounts selected, and reads none. A key is looked for in the
// declared budgets alone, and its subject in a named tenant is returned whether or not it has a row.
func (s Selection) Subjects(ctx context.Context, rows table.Table, declared []Declaration) ([]string, error) {
	tenants, hooks := slices.Compact(slices.Sorted(slices.Values(s.Tenants))), "*"
	if len(tenants) == 0 {
		tenants = []string{"*"}
	}
	if s.Hook != "" {
		hooks = hookToken(s.Hook)
	}
	var filters, subjects []string
	for _, tenant := range tenants {
		if s.Key == "" {
			filters = append(filters, table.AccountPrefix+tenant+"."+hooks+".*")
			continue
		}
		for _, d := range declared {
			if s.Hook == "" || s.Hook == d.Hook {
				filters = append(filters, d.subject(tenant, s.Key))
			}
		}
	}
	if s.Key != "" && len(s.Tenants) > 0 {
		return filters, nil
	}
	for _, filter := range filters {
		found, err := rows.Subjects(ctx, filter)
		if err != nil {
			return nil, err
		}
		subjects = append(subjects, found...)
	}
	return subjects, nil
}

// AccountSubject is the subject of the account with an [Account.ID].
func AccountSubject(tenant, hook, id string) string {
	return table.AccountPrefix + tenant + "." + hookToken(hook) + "." + id
}

// ID stands for the account's key, unit, window and mode, within its tenant and hook.
func (a *Account) ID() string {
	subject := (&Budget{Hook: a.Hook, Shadow: a.Shadow, Unit: a.Unit, Window: a.Window}).subject(a.Tenant, a.Key)
	return subject[strings.LastIndexByte(subject, '.')+1:]
}

// Has reports whether the account is one of this budget's, and not of an earlier one with its name.
func (b *Budget) Has(a *Account) bool {
	return b.Hook == a.Hook && b.Unit == a.Unit && b.Window == a.Window && b.Shadow == a.Shadow
}

// ReadAccounts returns the subjects' accounts as they stand at now, under the limits last declared.
func ReadAccounts(ctx context.Context, rows table.Table, subjects []string, declared []Declaration, now time.Time) (accounts []Account, unreadable int, err error) {
	stored, unreadable, err := table.Decoded[txn.HeadRow[Account]](ctx, rows, subjects)
	for _, r := range stored {
		a := r.Value
		if a.Hook == "" {
			continue
		}
		for _, d := range declared {
			if d.Has(&a) {
				a.Limit = d.Limit
			}
		}
		a.advance(now)
		accounts = append(accounts, a)
	}
	return accounts, unreadable, err
}
