package state

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
	"github.com/hookrail/hookrail/processors/internal/store/approvals"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// Approve lets the paused event go on when it is sent again. It returns ErrNotFound for an id that is
// unknown or has expired, ErrForbidden if it is not this operator's to decide, and ErrDecided if someone was first.
func (s *Store) Approve(ctx context.Context, id string, by Operator) (Approval, error) {
	return s.decide(ctx, id, approvals.Approved, nil, by)
}

// ApproveEdited is Approve with other arguments, which then go through the whole chain. args is the whole
// of them, as the preview has them: a value that is left as the preview shows it keeps its real value.
// With nil, or with nothing changed, it is Approve. It needs a Store with the state key.
func (s *Store) ApproveEdited(ctx context.Context, id string, args bus.JSON, by Operator) (Approval, error) {
	return s.decide(ctx, id, approvals.Approved, args, by)
}

// Decline denies the paused event when it is sent again. Its errors are those of Approve.
func (s *Store) Decline(ctx context.Context, id string, by Operator) (Approval, error) {
	return s.decide(ctx, id, approvals.Declined, nil, by)
}

// decide claims the approval, records the action, and only then lets it count. So of two
// operators one is recorded, and no call goes on by an approval that is not in the audit stream.
func (s *Store) decide(ctx context.Context, id string, status approvals.Status, args bus.JSON, by Operator) (Approval, error) {
	ctx, cancel := context.WithTimeout(ctx, table.OperatorTimeout)
	defer cancel()
	if err := by.check(); err != nil {
		return Approval{}, err
	}
	decider := identity.Nonce()
	r, err := s.updateApproval(ctx, id, func(r *approvals.Row) (write bool, err error) {
		if err := by.mayDecide(r); err != nil {
			return false, err
		}
		if args != nil && rawjson.Equal(args, bus.JSON(r.Preview)) {
			args = nil
		}
		if !r.Status.Waits() || r.Deciding != "" {
			return false, nil
		}
		r.Deciding, r.Decider, r.By, r.Decided = status, decider, by.Name, s.now().UTC()
		r.Reason, r.Words = detect.ScrubText(by.Reason), scrubSecrets(by.Reason)
		if args != nil {
			err = s.edit(r, args)
		}
		return true, err
	})
	if err != nil {
		return Approval{}, err
	}
	// An answer that was cut off halfway is finished here, whoever gave it.
	ours := r.Decider == decider || (r.Status.Waits() && r.By == by.Name && s.isAnswer(r, status, args))
	if r.Status.Waits() {
		if err := s.record(ctx, "approval-"+r.ID, answerOf(r)); err != nil {
			return Approval{}, fmt.Errorf("the answer does not count until it is recorded, so give it again: %w", err)
		}
		r, err = s.updateApproval(ctx, id, func(r *approvals.Row) (bool, error) {
			waits := r.Status.Waits()
			if waits {
				r.Status = r.Deciding
			}
			return waits, nil
		})
		if err != nil {
			return Approval{}, err
		}
		approvals.Mark(ctx, s.approvals, r, s.now())
	}
	approval := approvalOf(r)
	if !ours {
		return approval, fmt.Errorf("%w: it was %s by %q", ErrDecided, approval.Status, r.By)
	}
	return approval, nil
}

// isAnswer reports whether this is the answer that is being given to the approval.
func (s *Store) isAnswer(r *approvals.Row, status approvals.Status, args bus.JSON) bool {
	if args == nil {
		return r.Deciding == status
	}
	stored, err := r.OpenEdit(s.vault)
	return err == nil && bytes.Equal(stored, bus.Compact(args))
}

// edit makes the answer that is being given an edited one.
func (s *Store) edit(r *approvals.Row, args bus.JSON) error {
	if !r.Editable {
		return fmt.Errorf("%w: this call cannot be edited; that takes an unedited tool call with a whole preview and no tool.paths, on a worker with a state key", ErrInvalid)
	}
	if bus.CheckJSON(args) != nil || !rawjson.IsObject(args) || len(bus.Compact(args)) > approvals.MaxPreviewBytes {
		return fmt.Errorf("%w: the edited arguments must be a JSON object of at most 32 KiB", ErrInvalid)
	}
	args = bus.Compact(args)
	if _, err := approvals.Merge(bus.JSON(r.Preview), args, bus.JSON(r.Preview)); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if err := r.SealEdit(s.vault, args); err != nil {
		return fmt.Errorf("%w: %s", ErrInvalid, noKey)
	}
	r.Deciding, r.EditedPreview = approvals.Edited, string(detect.ScrubJSON(args))
	return nil
}

// mayDecide returns ErrForbidden with the cause.
func (o Operator) mayDecide(r *approvals.Row) error {
	if err := o.mayAct(r.Tenant); err != nil {
		return err
	}
	groups := strings.Join(r.Approvers, ", ")
	switch who := o.Identity; {
	case who == nil && groups != "":
		return fmt.Errorf("%w: only an approver in %s can decide this call, and a name alone does not show that; use an operator's token, with --gateway and --token", ErrForbidden, groups)
	case who == nil:
	case who.User != "" && strings.EqualFold(who.User, strings.TrimSpace(r.User)):
		return fmt.Errorf("%w: this call was made for you, so someone else must decide it", ErrForbidden)
	case groups != "" && !slices.ContainsFunc(who.Groups, func(group string) bool { return slices.Contains(r.Approvers, group) }):
		return fmt.Errorf("%w: only an approver in %s can decide this call", ErrForbidden, groups)
	}
	return nil
}

func answerOf(r *approvals.Row) bus.Action {
	verb := "approve"
	if r.Deciding == approvals.Declined {
		verb = "decline"
	}
	return bus.Action{
		Action: verb, By: r.By, Reason: r.Reason, Tenant: r.Tenant, Agent: r.Agent, Run: r.Run, User: r.User, Hook: r.Hook, Interrupt: r.ID,
		Edited: r.Deciding == approvals.Edited,
	}
}
