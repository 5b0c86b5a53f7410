package state

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/store/approvals"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

var approvalID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z2-7]{28}$`) })

// ApprovalStatus is where an approval stands.
type ApprovalStatus string

// The states of an approval. An expired one is gone.
const (
	Pending  ApprovalStatus = "pending"
	Approved ApprovalStatus = "approved"
	Declined ApprovalStatus = "declined"
)

// Approval is a request that a person let one call go on. All its text but the tenant,
// agent, hook and message is the sender's, and must be escaped where it is shown.
type Approval struct {
	// ID is the interrupt's id.
	ID     string         `json:"id"`
	Status ApprovalStatus `json:"status"`
	Tenant string         `json:"tenant"`
	Agent  string         `json:"agent"`
	Hook   string         `json:"hook"`
	Point  bus.Point      `json:"point"`
	// Name is the tool, the model or the handoff's target.
	Name    string `json:"name"`
	Run     string `json:"run,omitzero"`
	User    string `json:"user,omitzero"`
	Message string `json:"message,omitzero"`
	// Preview is the arguments, prompt or handoff as the hook saw them, scrubbed. Truncated says that it shows only their start.
	Preview   string    `json:"preview"`
	Truncated bool      `json:"truncated,omitzero"`
	Requested time.Time `json:"requested"`
	Expires   time.Time `json:"expires"`

	By      string    `json:"by,omitzero"`
	Reason  string    `json:"reason,omitzero"`
	Decided time.Time `json:"decided,omitzero"`
	// EditedPreview is the preview as the approver edited it, if they did.
	EditedPreview string `json:"edited_preview,omitzero"`
}

// Review is an approval as one operator may see it.
type Review struct {
	Approval
	// Approvers are the groups that may decide it. With none, any operator may.
	Approvers []string `json:"approvers,omitempty"`
	// Forbidden says why this operator may not decide it. It is empty if they may, or if it is decided.
	Forbidden string `json:"forbidden,omitzero"`
	// Editable says that this operator can approve it with other arguments.
	Editable bool `json:"editable,omitzero"`
	// Shown holds the values of the hook's `show`, for an operator who may decide it.
	// ShownError says why they could not be decrypted.
	Shown      []ShownValue `json:"shown,omitempty"`
	ShownError string       `json:"shown_error,omitzero"`
}

// ShownValue is one of a call's values, unscrubbed.
type ShownValue struct {
	// Path is as the hook's `show` has it.
	Path string `json:"path"`
	// Value is JSON text, or empty if the call has no such value. Truncated says that it is only the first 4 KiB.
	Value     string `json:"value"`
	Truncated bool   `json:"truncated,omitzero"`
}

const noKey = "this process needs the workers' state key, as --state-key-file or HOOKRAIL_STATE_KEY"

func (s *Store) reviewOf(r *approvals.Row, viewer Operator) Review {
	review := Review{Approval: approvalOf(r), Approvers: r.Approvers}
	if !r.Status.Waits() {
		return review
	}
	if err := viewer.mayDecide(r); err != nil {
		review.Forbidden = strings.TrimPrefix(err.Error(), ErrForbidden.Error()+": ")
		return review
	}
	if review.Editable = r.Editable && s.vault.CheckKey() == nil; len(r.Shown) == 0 {
		return review
	}
	values, err := r.OpenShown(s.vault)
	if err != nil {
		review.ShownError = noKey
	}
	for _, value := range values {
		review.Shown = append(review.Shown, ShownValue(value))
	}
	return review
}

func approvalOf(r *approvals.Row) Approval {
	status := ApprovalStatus(r.Status)
	if r.Status.Waits() {
		status = Pending
	} else if r.Status.Grants() {
		status = Approved
	}
	return Approval{
		ID: r.ID, Status: status, Tenant: r.Tenant, Agent: r.Agent, Hook: r.Hook, Point: r.Point,
		Name: r.Name, Run: r.Run, User: r.User, Message: r.Message, Preview: r.Preview, Truncated: r.Truncated,
		Requested: r.Requested, Expires: r.Expires, By: r.By, Reason: cmp.Or(r.Words, r.Reason), Decided: r.Decided, EditedPreview: r.EditedPreview,
	}
}

// ApprovalQuery selects approvals that have not expired. What it leaves empty selects all.
type ApprovalQuery struct {
	Tenants []string
	// Pending keeps to those that wait. Decided keeps to the others, and lists the last decided first.
	Pending, Decided bool
	// Find is text, in any letter case, in the id, the names or the first 512 bytes of the preview.
	Find string
	// Viewer is who asks. The list keeps to their tenants.
	Viewer Operator
	Range
}

func (s *Store) indexQuery(q *ApprovalQuery) (approvals.Query, error) {
	tenants, err := q.Viewer.Identity.Narrow(q.Tenants)
	return approvals.Query{Now: s.now(), Tenants: tenants, Pending: q.Pending, Decided: q.Decided, Find: q.Find}, cmp.Or(err, q.check())
}

// ListApprovals returns a page of approvals, oldest first. The Store keeps a summary of each row
// that it has read, so a list that is asked for again reads only its page and what has changed.
func (s *Store) ListApprovals(ctx context.Context, query ApprovalQuery) (Page[Review], error) {
	selected, err := s.indexQuery(&query)
	if err != nil {
		return Page[Review]{}, err
	}
	found, err := s.index.List(ctx, selected, query.Offset, query.Limit)
	page := Page[Review]{make([]Review, len(found.Rows)), found.More, found.Unreadable}
	for i := range found.Rows {
		page.Items[i] = s.reviewOf(&found.Rows[i], query.Viewer)
	}
	return page, err
}

// CountApprovals returns how many approvals match, whatever the query's Range is.
func (s *Store) CountApprovals(ctx context.Context, query ApprovalQuery) (int, error) {
	selected, err := s.indexQuery(&query)
	if err != nil {
		return 0, err
	}
	return s.index.Count(ctx, selected)
}

// Approvals lists all the approvals that have not expired, decided ones too, oldest first. An empty tenant selects all.
func (s *Store) Approvals(ctx context.Context, tenant string) ([]Approval, error) {
	page, err := s.ListApprovals(ctx, ApprovalQuery{Tenants: oneOrAll(tenant)})
	listed := make([]Approval, len(page.Items))
	for i := range page.Items {
		listed[i] = page.Items[i].Approval
	}
	return listed, err
}

// Approval returns one approval, or ErrNotFound.
func (s *Store) Approval(ctx context.Context, id string) (Approval, error) {
	review, err := s.Review(ctx, id, Operator{})
	return review.Approval, err
}

// Review returns one approval as an operator may see it, or ErrNotFound or ErrForbidden.
func (s *Store) Review(ctx context.Context, id string, viewer Operator) (Review, error) {
	ctx, cancel := context.WithTimeout(ctx, table.OperatorTimeout)
	defer cancel()
	r, err := s.updateApproval(ctx, id, func(r *approvals.Row) (bool, error) { return false, viewer.Identity.checkTenant(r.Tenant) })
	if err != nil {
		return Review{}, err
	}
	return s.reviewOf(r, viewer), nil
}

// updateApproval returns the row as change left it.
func (s *Store) updateApproval(ctx context.Context, id string, change func(*approvals.Row) (write bool, _ error)) (found *approvals.Row, _ error) {
	missing := fmt.Errorf("%w: no approval has this id; it may have expired, or been asked anew", ErrNotFound)
	if id = strings.ToLower(strings.TrimSpace(id)); !approvalID().MatchString(id) {
		return nil, missing
	}
	err := table.Update(ctx, s.approvals, approvals.Subject(id), func(r *approvals.Row) (*approvals.Row, time.Duration, error) {
		if found = r; r == nil || r.ID != id || !s.now().Before(r.Expires) {
			return nil, 0, missing
		}
		if write, err := change(r); err != nil || !write {
			return nil, 0, err
		}
		return r, r.Life(s.now()), nil
	})
	return found, err
}
