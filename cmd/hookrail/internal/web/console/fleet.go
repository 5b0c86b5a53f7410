package console

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/hookrail/hookrail/processors/state"
	"github.com/hookrail/hookrail/processors/worker"
)

// maxListed is the most approvals, budgets or stops that a page is sent.
const maxListed = 200

type list[T any] struct {
	Items []T `json:"items"`
	Total int `json:"total"`
}

func listOf[T any](all []T) list[T] { return list[T]{all[:min(len(all), maxListed)], len(all)} }

func (c *Console) workers(ctx context.Context, _ request) ([]worker.Status, error) {
	return worker.List(ctx, c.conn)
}

// attention counts what the navigation points out on every page.
type attention struct {
	Approvals int `json:"approvals"`
	Stops     int `json:"stops"`
}

func (c *Console) attention(ctx context.Context, r request) (attention, error) {
	waiting, err := c.approvals(ctx, r)
	if err != nil {
		return attention{}, err
	}
	stops, err := c.store.Stops(ctx)
	return attention{waiting.Pending.Total, len(stops)}, err
}

type approvals struct {
	// Pending is oldest first, and Decided newest first.
	Pending list[state.Approval] `json:"pending"`
	Decided list[state.Approval] `json:"decided"`
}

func (c *Console) approvals(ctx context.Context, r request) (approvals, error) {
	all, err := c.store.Approvals(ctx, r.URL.Query().Get("tenant"))
	var pending, decided []state.Approval
	for _, approval := range all {
		if approval.Status == state.Pending {
			pending = append(pending, approval)
		} else {
			approval.Preview = ""
			decided = append(decided, approval)
		}
	}
	slices.SortFunc(decided, func(a, b state.Approval) int { return b.Decided.Compare(a.Decided) })
	return approvals{listOf(pending), listOf(decided)}, err
}

func decide(apply func(context.Context, string, state.Operator) (state.Approval, error)) func(context.Context, request) (state.Approval, error) {
	return func(ctx context.Context, r request) (state.Approval, error) {
		body, err := readBody[struct {
			Reason string `json:"reason"`
		}](r)
		if err != nil {
			return state.Approval{}, err
		}
		return apply(ctx, r.PathValue("id"), state.Operator{Name: r.operator, Reason: body.Reason})
	}
}

// balance has amounts as decimal text in the budget's unit.
type balance struct {
	state.BudgetKey
	Shadow   bool       `json:"shadow"`
	Unit     state.Unit `json:"unit"`
	Window   string     `json:"window"`
	Limit    string     `json:"limit"`
	OwnLimit bool       `json:"own_limit"`
	Used     string     `json:"used"`
	Reserved string     `json:"reserved"`
	Left     string     `json:"left"`
	Reopens  time.Time  `json:"reopens,omitzero"`
	// Share is Used over Limit, and 1 for a limit of 0.
	Share float64 `json:"share"`
}

func newBalance(b state.Balance) balance {
	share, format := 1.0, b.Unit.Format
	if b.Limit > 0 {
		share = float64(b.Used) / float64(b.Limit)
	}
	return balance{
		BudgetKey: b.BudgetKey, Shadow: b.Shadow, Unit: b.Unit, Window: b.Window, OwnLimit: b.OwnLimit, Reopens: b.Reopens,
		Limit: format(b.Limit), Used: format(b.Used), Reserved: format(b.Reserved), Left: format(b.Left()), Share: share,
	}
}

// spend is what all keys of one budget in dollars have settled in its window. Budgets may cover the same calls, so they are never added up.
type spend struct {
	Hook    string  `json:"hook"`
	Window  string  `json:"window"`
	Shadow  bool    `json:"shadow"`
	Dollars float64 `json:"dollars"`
}

type budgets struct {
	list[balance]
	Spend []spend `json:"spend"`
}

// budgets lists the fullest first. `find` keeps those whose hook or key contains it.
func (c *Console) budgets(ctx context.Context, r request) (budgets, error) {
	values := r.URL.Query()
	all, err := c.store.Budgets(ctx, values.Get("tenant"), "")
	var shown []balance
	var spent []spend
	find := strings.ToLower(values.Get("find"))
	for _, b := range all {
		if strings.Contains(strings.ToLower(b.Hook+" "+b.Key), find) {
			shown = append(shown, newBalance(b))
		}
		if b.Unit != state.USD {
			continue
		}
		i := slices.IndexFunc(spent, func(s spend) bool { return s.Hook == b.Hook && s.Shadow == b.Shadow })
		if i < 0 {
			i, spent = len(spent), append(spent, spend{Hook: b.Hook, Window: b.Window, Shadow: b.Shadow})
		}
		spent[i].Dollars += float64(b.Used-b.Reserved) / 1e9
	}
	slices.SortStableFunc(shown, func(a, b balance) int { return cmp.Compare(b.Share, a.Share) })
	return budgets{listOf(shown), spent}, err
}

func fund(apply func(context.Context, state.BudgetKey, string, state.Operator) (state.Balance, error)) func(context.Context, request) (balance, error) {
	return func(ctx context.Context, r request) (balance, error) {
		body, err := readBody[struct {
			state.BudgetKey
			Amount string `json:"amount"`
			Reason string `json:"reason"`
		}](r)
		if err != nil {
			return balance{}, err
		}
		changed, err := apply(ctx, body.BudgetKey, body.Amount, state.Operator{Name: r.operator, Reason: body.Reason})
		return newBalance(changed), err
	}
}

// stops lists the newest first.
func (c *Console) stops(ctx context.Context, _ request) (list[state.Stop], error) {
	all, err := c.store.Stops(ctx)
	slices.Reverse(all)
	return listOf(all), err
}

func onScope(apply func(context.Context, state.Scope, state.Operator) error) func(context.Context, request) (state.Scope, error) {
	return func(ctx context.Context, r request) (state.Scope, error) {
		body, err := readBody[struct {
			state.Scope
			Reason string `json:"reason"`
		}](r)
		if err != nil {
			return state.Scope{}, err
		}
		return body.Scope, apply(ctx, body.Scope, state.Operator{Name: r.operator, Reason: body.Reason})
	}
}
