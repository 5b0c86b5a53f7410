package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hookrail/hookrail/processors/state"
	"github.com/hookrail/hookrail/processors/worker"
)

// budgetsPage is how many keys one request reads.
const budgetsPage = 1000

// balance has a scrubbed key, and amounts as decimal text in the budget's unit.
type balance struct {
	state.BudgetKey
	ID     string     `json:"id"`
	Shadow bool       `json:"shadow"`
	Unit   state.Unit `json:"unit"`
	Window string     `json:"window"`
	// Retired says that the row's budget is no longer in force.
	Retired  bool      `json:"retired"`
	Limit    string    `json:"limit"`
	OwnLimit bool      `json:"own_limit"`
	Used     string    `json:"used"`
	Reserved string    `json:"reserved"`
	Left     string    `json:"left"`
	Reopens  time.Time `json:"reopens,omitzero"`
	TopUps   []topUp   `json:"top_ups"`
	// Share is Used over Limit, and 1 for a limit of 0.
	Share float64 `json:"share"`
}

type topUp struct {
	state.Credit
	Amount string `json:"amount"`
}

func newBalance(b *state.Account) balance {
	format := b.Unit.Format
	shown := balance{
		BudgetKey: state.BudgetKey{Tenant: b.Tenant, Hook: b.Hook, Key: b.ShownKey()}, ID: b.ID,
		Shadow: b.Shadow, Unit: b.Unit, Window: b.Window, Retired: b.Replaced, OwnLimit: b.OwnLimit, Reopens: b.Reopens,
		Limit: format(b.Limit), Used: format(b.Used), Reserved: format(b.Reserved), Left: format(b.Left()), Share: 1,
	}
	if b.Limit > 0 {
		shown.Share = float64(b.Used) / float64(b.Limit)
	}
	for _, credit := range b.TopUps {
		shown.TopUps = append(shown.TopUps, topUp{credit, format(credit.Amount)})
	}
	return shown
}

type budgets struct {
	list[balance]
	// InForce are the budgets in which a key can be funded.
	InForce []state.Budget `json:"in_force"`
}

// budgets lists a page, fullest first. `find` keeps those of the page whose hook or key contains it.
func (c *Console) budgets(ctx context.Context, r request) (budgets, error) {
	values := r.URL.Query()
	part, err := readRange(values, budgetsPage)
	if err != nil {
		return budgets{}, err
	}
	who := r.operator.Identity
	tenants, err := who.Narrow(r.askedTenants())
	if err != nil {
		return budgets{}, err
	}
	page, err := c.store.ListBudgets(ctx, state.BudgetQuery{Tenants: tenants, Hook: values.Get("hook"), Key: values.Get("key"), Range: part})
	if err != nil {
		return budgets{}, err
	}
	declared, err := c.store.DeclaredBudgets(ctx)
	if err != nil {
		return budgets{}, err
	}
	isLoaded := c.loadedBudgets(ctx)
	found := budgets{list: list[balance]{Offset: part.Offset, Limit: part.Limit, More: page.More, Unreadable: page.Unreadable}}
	for _, b := range declared {
		if isLoaded(b.Hook) && who.SeesAny(b.Tenants) {
			found.InForce = append(found.InForce, state.Budget{Hook: b.Hook, Unit: b.Unit, Window: b.Window})
		}
	}
	find := strings.ToLower(values.Get("find"))
	for i := range page.Items {
		b := newBalance(&page.Items[i])
		b.Retired = b.Retired || !isLoaded(b.Hook)
		if strings.Contains(strings.ToLower(b.Hook+" "+b.Key), find) {
			found.Items = append(found.Items, b)
		}
	}
	slices.SortStableFunc(found.Items, func(a, b balance) int { return cmp.Compare(b.Share, a.Share) })
	return found, nil
}

// loadedBudgets asks the workers, as a budget stays declared long after it was removed. It says yes where they cannot tell.
func (c *Console) loadedBudgets(ctx context.Context) (isLoaded func(hook string) bool) {
	workers, _ := worker.List(ctx, c.conn)
	loaded, sure := map[string]bool{}, len(workers) > 0
	for i := range workers {
		sure = sure && !workers[i].HooksOmitted
		for _, hook := range workers[i].Hooks {
			loaded[hook.Name] = true
		}
	}
	return func(hook string) bool { return !sure || loaded[hook] }
}

func (c *Console) adjust(kind state.AdjustmentKind) func(context.Context, request) (balance, error) {
	return func(ctx context.Context, r request) (balance, error) {
		body, err := readBody[struct {
			state.Adjustment
			Reason string `json:"reason"`
		}](r)
		if err != nil {
			return balance{}, err
		}
		if body.Kind = kind; body.Hook != "" && r.operator.Identity.Sees(body.Tenant) && !c.loadedBudgets(ctx)(body.Hook) {
			return balance{}, fmt.Errorf("%w: no worker has a budget of that name in force", state.ErrNotFound)
		}
		changed, err := c.store.Adjust(ctx, body.Adjustment, r.because(body.Reason))
		return newBalance(&changed), err
	}
}
