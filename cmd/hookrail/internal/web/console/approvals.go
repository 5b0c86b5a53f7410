package console

import (
	"cmp"
	"context"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/state"
)

// approvalsPage is small, as a preview can have 32 KiB.
const approvalsPage = 20

// approvals lists those that wait, oldest first; with status=decided the others, newest first; or with status=all both.
func (c *Console) approvals(ctx context.Context, r request) (list[state.Review], error) {
	values := r.URL.Query()
	status := cmp.Or(values.Get("status"), "pending")
	part, err := readRange(values, approvalsPage)
	query := state.ApprovalQuery{
		Tenants: r.askedTenants(), Pending: status == "pending", Decided: status == "decided", Find: values.Get("find"), Viewer: r.operator, Range: part,
	}
	if err != nil || (!query.Pending && !query.Decided && status != "all") {
		return list[state.Review]{}, cmp.Or(err, invalidf("status must be pending, decided or all"))
	}
	page, err := c.store.ListApprovals(ctx, query)
	if err != nil {
		return list[state.Review]{}, err
	}
	total, err := c.store.CountApprovals(ctx, query)
	return list[state.Review]{page.Items, part.Offset, part.Limit, page.More, &total, page.Unreadable}, err
}

func (c *Console) approval(ctx context.Context, r request) (state.Review, error) {
	return c.store.Review(ctx, r.PathValue("id"), r.operator)
}

type answer struct {
	Reason string   `json:"reason"`
	Args   bus.JSON `json:"args"`
}

func readAnswer(r request) (answer, error) {
	body, err := readBody[answer](r)
	if string(body.Args) == "null" {
		body.Args = nil
	}
	return body, err
}

func (c *Console) approve(ctx context.Context, r request) (state.Approval, error) {
	body, err := readAnswer(r)
	if err != nil {
		return state.Approval{}, err
	}
	return c.store.ApproveEdited(ctx, r.PathValue("id"), body.Args, r.because(body.Reason))
}

func (c *Console) decline(ctx context.Context, r request) (state.Approval, error) {
	body, err := readAnswer(r)
	if err != nil || body.Args != nil {
		return state.Approval{}, cmp.Or(err, invalidf("args can go only with approve"))
	}
	return c.store.Decline(ctx, r.PathValue("id"), r.because(body.Reason))
}
