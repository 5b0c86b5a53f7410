package state

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
	"github.com/hookrail/hookrail/processors/internal/store/approvals"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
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
}

func approvalOf(r *approvals.Row) Approval {
	return Approval{
		ID: r.ID, Status: ApprovalStatus(r.Status), Tenant: r.Tenant, Agent: r.Agent, Hook: r.Hook, Point: r.Point,
		Name: r.Name, Run: r.Run, User: r.User, Message: r.Message, Preview: r.Preview, Truncated: r.Truncated,
		Requested: r.Requested, Expires: r.Expires, By: r.By, Reason: r.Reason, Decided: r.Decided,
	}
}

// ApprovalQuery selects approvals that have not expired. What it leaves empty selects all.
type ApprovalQuery struct {
	Tenants []string
	// Pending keeps to those that wait. Decided keeps to the others, and lists the last decided first.
	Pending, Decided bool
	// Find is text, in any letter case, in the id, the names or the first 512 bytes of the preview.
	Find string
	Range
}

func (s *Store) indexQuery(q *ApprovalQuery) approvals.Query {
	return approvals.Query{Now: s.now(), Tenants: q.Tenants, Pending: q.Pending, Decided: q.Decided, Find: q.Find}
}

// ListApprovals returns a page of approvals, oldest first. The Store keeps a summary of each row
// that it has read, so a list that is asked for again reads only its page and what has changed.
func (s *Store) ListApprovals(ctx context.Context, query ApprovalQuery) (Page[Approval], error) {
	if err := query.check(); err != nil {
		return Page[Approval]{}, err
	}
	found, err := s.index.List(ctx, s.indexQuery(&query), query.Offset, query.Limit)
	page := Page[Approval]{make([]Approval, len(found.Rows)), found.More, found.Unreadable}
	for i := range found.Rows {
		page.Items[i] = approvalOf(&found.Rows[i])
	}
	return page, err
}

// CountApprovals returns how many approvals match, whatever the query's Range is.
func (s *Store) CountApprovals(ctx context.Context, query ApprovalQuery) (int, error) {
	return s.index.Count(ctx, s.indexQuery(&query))
}

// Approvals lists all the approvals that have not expired, decided ones too, oldest first. An empty tenant selects all.
func (s *Store) Approvals(ctx context.Context, tenant string) ([]Approval, error) {
	page, err := s.ListApprovals(ctx, ApprovalQuery{Tenants: oneOrAll(tenant)})
	return page.Items, err
}

// Approval returns one approval, or ErrNotFound.
func (s *Store) Approval(ctx context.Context, id string) (approval Approval, err error) {
	ctx, cancel := context.WithTimeout(ctx, table.OperatorTimeout)
	defer cancel()
	err = s.updateApproval(ctx, id, func(r *approvals.Row) bool { approval = approvalOf(r); return false })
	return approval, err
}

func (s *Store) updateApproval(ctx context.Context, id string, change func(*approvals.Row) (write bool)) error {
	missing := fmt.Errorf("%w: no approval has this id; it may have expired, or been asked anew", ErrNotFound)
	if id = strings.ToLower(strings.TrimSpace(id)); !approvalID().MatchString(id) {
		return missing
	}
	return table.Update(ctx, s.approvals, approvals.Subject(id), func(r *approvals.Row) (*approvals.Row, time.Duration, error) {
		if r == nil || r.ID != id || !s.now().Before(r.Expires) {
			return nil, 0, missing
		}
		if !change(r) {
			return nil, 0, nil
		}
		return r, r.Life(s.now()), nil
	})
}

// Approve lets the paused event go on when it is sent again. It returns ErrNotFound
// for an id that is unknown or has expired, and ErrDecided if someone was first.
func (s *Store) Approve(ctx context.Context, id string, by Operator) (Approval, error) {
	return s.decide(ctx, id, approvals.Approved, by)
}

// Decline denies the paused event when it is sent again. Its errors are those of Approve.
func (s *Store) Decline(ctx context.Context, id string, by Operator) (Approval, error) {
	return s.decide(ctx, id, approvals.Declined, by)
}

// decide claims the approval, records the action, and only then lets it count. So of two
// operators one is recorded, and no call goes on by an approval that is not in the audit stream.
func (s *Store) decide(ctx context.Context, id string, status approvals.Status, by Operator) (Approval, error) {
	ctx, cancel := context.WithTimeout(ctx, table.OperatorTimeout)
	defer cancel()
	if err := by.check(); err != nil {
		return Approval{}, err
	}
	var r *approvals.Row
	step := func(change func() (write bool)) error {
		return s.updateApproval(ctx, id, func(found *approvals.Row) bool { r = found; return r.Status == approvals.Pending && change() })
	}
	decider := identity.Nonce()
	err := step(func() bool {
		if r.Deciding != "" {
			return false
		}
		r.Deciding, r.Decider, r.By, r.Reason, r.Decided = status, decider, by.Name, detect.ScrubText(by.Reason), s.now().UTC()
		return true
	})
	if err != nil {
		return Approval{}, err
	}
	// An answer that was cut off halfway is finished here, whoever gave it.
	ours := r.Decider == decider || (r.Status == approvals.Pending && r.Deciding == status && r.By == by.Name)
	if r.Status == approvals.Pending {
		if err := s.record(ctx, "approval-"+r.ID, answerOf(r)); err != nil {
			return Approval{}, fmt.Errorf("the answer does not count until it is recorded, so give it again: %w", err)
		}
		if err := step(func() bool { r.Status = r.Deciding; return true }); err != nil {
			return Approval{}, err
		}
	}
	if !ours {
		return approvalOf(r), fmt.Errorf("%w: it was %s by %q", ErrDecided, r.Status, r.By)
	}
	return approvalOf(r), nil
}

func answerOf(r *approvals.Row) bus.Action {
	verb := "approve"
	if r.Deciding == approvals.Declined {
		verb = "decline"
	}
	return bus.Action{Action: verb, By: r.By, Reason: r.Reason, Tenant: r.Tenant, Agent: r.Agent, Run: r.Run, Hook: r.Hook, Interrupt: r.ID}
}
