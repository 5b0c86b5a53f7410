package console

import (
	"cmp"
	"context"
	"math"
	"net/url"
	"slices"

	"github.com/hookrail/hookrail/processors/state"
	"github.com/hookrail/hookrail/processors/worker"
)

const (
	// An approval's preview can have 32 KiB.
	approvalsPage = 20
	stopsPage     = 200
)

// list is a page of a list. Total is left out where counting would cost more than the page.
type list[T any] struct {
	Items      []T  `json:"items"`
	Offset     int  `json:"offset"`
	Limit      int  `json:"limit"`
	More       bool `json:"more"`
	Total      *int `json:"total,omitzero"`
	Unreadable int  `json:"unreadable,omitzero"`
}

// readRange reads `offset`, and a `limit` that can only shorten the page.
func readRange(values url.Values, pageSize int) (state.Range, error) {
	offset, badOffset := readNumber(values, "offset")
	limit, badLimit := readNumber(values, "limit")
	return state.Range{Offset: int(min(offset, math.MaxInt32)), Limit: cmp.Or(int(min(limit, uint64(pageSize))), pageSize)}, cmp.Or(badOffset, badLimit)
}

// tenants returns the tenants that a list is to keep to, or none for all.
func (r request) tenants() []string {
	if tenant := r.URL.Query().Get("tenant"); tenant != "" {
		return []string{tenant}
	}
	return nil
}

func (c *Console) workers(ctx context.Context, _ request) ([]worker.Status, error) {
	return worker.List(ctx, c.conn)
}

// attention counts what the navigation points out on every page.
type attention struct {
	Approvals int `json:"approvals"`
	Stops     int `json:"stops"`
}

func (c *Console) attention(ctx context.Context, r request) (attention, error) {
	waiting, err := c.store.CountApprovals(ctx, state.ApprovalQuery{Tenants: r.tenants(), Pending: true})
	if err != nil {
		return attention{}, err
	}
	stops, err := c.store.Stops(ctx)
	return attention{waiting, len(stops)}, err
}

// approvals lists those that wait, oldest first, or with status=decided the others, newest first.
func (c *Console) approvals(ctx context.Context, r request) (list[state.Approval], error) {
	values := r.URL.Query()
	status := cmp.Or(values.Get("status"), "pending")
	part, err := readRange(values, approvalsPage)
	query := state.ApprovalQuery{Tenants: r.tenants(), Pending: status == "pending", Decided: status == "decided", Find: values.Get("find"), Range: part}
	if err != nil || query.Pending == query.Decided {
		return list[state.Approval]{}, cmp.Or(err, invalidf("status must be pending or decided"))
	}
	total, err := c.store.CountApprovals(ctx, query)
	if err != nil {
		return list[state.Approval]{}, err
	}
	page, err := c.store.ListApprovals(ctx, query)
	return list[state.Approval]{page.Items, part.Offset, part.Limit, page.More, &total, page.Unreadable}, err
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

// stops lists the newest first.
func (c *Console) stops(ctx context.Context, r request) (list[state.Stop], error) {
	part, err := readRange(r.URL.Query(), stopsPage)
	if err != nil {
		return list[state.Stop]{}, err
	}
	all, err := c.store.Stops(ctx)
	slices.Reverse(all)
	end := min(part.Offset+part.Limit, len(all))
	return list[state.Stop]{Items: all[min(part.Offset, end):end], Offset: part.Offset, Limit: part.Limit, More: end < len(all), Total: new(len(all))}, err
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
