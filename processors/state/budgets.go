package state

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hookrail/hookrail/processors/internal/lang/detect"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// Unit is what a budget counts.
type Unit string

// The units. Amounts of USD are whole billionths of a dollar.
const (
	Tokens Unit = "tokens"
	USD    Unit = "usd"
	Amount Unit = "amount"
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

// ShownKey returns Key with secrets and personal data scrubbed. Show it in place of Key, which is made of the caller's data.
func (b *Balance) ShownKey() string { return detect.ScrubKey(b.Key) }

// Credit is one top-up of a key.
type Credit struct {
	ID     string    `json:"id"`
	Amount int64     `json:"amount"`
	By     string    `json:"by"`
	Time   time.Time `json:"time"`
}

// Account is a key's Balance, with what an operator needs to change it.
type Account struct {
	Balance
	// ID names the key in an Adjustment, without giving it away.
	ID string `json:"id"`
	// Replaced says that the budget now has another unit, window or mode, so this use no longer counts.
	Replaced bool `json:"replaced,omitzero"`
	// TopUps are the latest 16 parts of Credit, oldest first.
	TopUps []Credit `json:"top_ups,omitempty"`
}

func accountOf(a *ledger.Account) Account {
	account := Account{ID: a.ID(), Balance: Balance{
		BudgetKey: BudgetKey{a.Tenant, a.Hook, a.Key}, Shadow: a.Shadow, Unit: Unit(a.Unit), Window: string(a.Window),
		Limit: a.Ceiling(), Credit: a.Credit, OwnLimit: a.OwnLimit != nil, Used: a.Used, Reserved: a.Reserved, Reopens: a.Reopens(),
	}}
	for _, t := range a.TopUps {
		account.TopUps = append(account.TopUps, Credit{t.ID, t.Amount, t.By, time.Unix(t.At, 0).UTC()})
	}
	return account
}

// Budget is a budget that a worker has loaded in the last 30 days, as it was last loaded.
type Budget struct {
	Hook   string `json:"hook"`
	Unit   Unit   `json:"unit"`
	Window string `json:"window"`
	// Tenants are the globs of the tenants that it is for. None means all.
	Tenants []string `json:"tenants,omitempty"`
}

// DeclaredBudgets lists the budgets whose keys can be funded, by name.
func (s *Store) DeclaredBudgets(ctx context.Context) (budgets []Budget, err error) {
	declared, err := s.declarations(ctx)
	for _, d := range declared {
		budgets = append(budgets, Budget{d.Hook, Unit(d.Unit), string(d.Window), d.Tenants})
	}
	return budgets, err
}

// BudgetQuery selects keys. What it leaves empty selects all.
type BudgetQuery struct {
	Tenants []string
	Hook    string
	// Key is looked up in the budgets in force. With a tenant and a hook, that is one read.
	Key string
	Range
}

// ListBudgets returns a page of the keys in use. Each page is sorted, but a key's page is chosen by its ID.
func (s *Store) ListBudgets(ctx context.Context, query BudgetQuery) (page Page[Account], err error) {
	if err := cmp.Or(checkTenants(query.Tenants), query.check()); err != nil {
		return page, err
	}
	declared, err := s.declarations(ctx)
	if err != nil {
		return page, err
	}
	all, err := ledger.Selection{Tenants: query.Tenants, Hook: query.Hook, Key: query.Key}.Subjects(ctx, s.accounts, declared)
	if err != nil {
		return page, err
	}
	subjects := table.Window(all, query.Offset, query.Limit)
	accounts, unreadable, err := ledger.ReadAccounts(ctx, s.accounts, subjects, declared, s.now())
	page = Page[Account]{make([]Account, len(accounts)), query.Offset+len(subjects) < len(all), unreadable}
	for i := range accounts {
		page.Items[i] = accountOf(&accounts[i])
		page.Items[i].Replaced = !slices.ContainsFunc(declared, func(d ledger.Declaration) bool { return d.Has(&accounts[i]) })
	}
	slices.SortStableFunc(page.Items, func(a, b Account) int {
		return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Hook, b.Hook), cmp.Compare(a.Key, b.Key))
	})
	return page, err
}

// Budgets lists all the keys in use, sorted. An empty tenant or hook selects all.
func (s *Store) Budgets(ctx context.Context, tenant, hook string) ([]Balance, error) {
	page, err := s.ListBudgets(ctx, BudgetQuery{Tenants: oneOrAll(tenant), Hook: hook})
	balances := make([]Balance, len(page.Items))
	for i := range page.Items {
		balances[i] = page.Items[i].Balance
	}
	return balances, err
}
