package approval

import (
	"context"
	"slices"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/store/approvals"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// standing is where an event's approval stands for one request.
type standing struct {
	*approvals.Row
	// Replayed says that another attempt was already let through.
	Replayed bool
	// Spent says that the approval is good for one attempt, and another has had it.
	Spent bool
	// Undo, set when approved, takes back that this request was let through.
	Undo func(context.Context)
}

// ask returns the event's approval. It opens a new one if there is none, if it has
// expired, if the call is no longer the one that the approver was shown, or if others must now decide it.
func (h *Hook) ask(ctx context.Context, event *bus.Event) (standing, error) {
	ctx, cancel := table.HookContext(ctx)
	defer cancel()
	key := approvals.Key(event, h.name)
	subject, attempt := approvals.Subject(key), identity.NewRequest(event)
	sent, seen := identity.Content(event.AsSent()), identity.Digest(identity.Content(event), event.Run.User)
	opened := key + identity.Nonce()
	var r *approvals.Row
	err := table.Update(ctx, h.approvals, subject, func(old *approvals.Row) (*approvals.Row, time.Duration, error) {
		now := h.now().UTC()
		switch r = old; {
		case r != nil && r.Sent != sent:
			return nil, 0, identity.ErrOtherContent
		case r == nil || !now.Before(r.Expires) || (r.Status != approvals.Declined && (r.Seen != seen || h.hasOtherApprovers(r))),
			event.ResumeByContent && r.Granted.HasOtherAttempt(attempt):
			var err error
			if r, err = h.newRow(ctx, opened, event, now); err != nil {
				return nil, 0, err
			}
			r.Sent, r.Seen = sent, seen
		case r.Status.Grants() && !h.isSpent(r, attempt):
			r.Granted = r.Granted.With(attempt)
		default:
			return nil, 0, nil
		}
		return r, r.Life(now), nil
	})
	if err != nil {
		return standing{}, err
	}
	if r.ID == opened {
		approvals.Mark(ctx, h.approvals, r, r.Requested)
	}
	found := standing{Row: r, Spent: h.isSpent(r, attempt)}
	if r.Status.Grants() && !found.Spent {
		found.Replayed = r.Granted.Without(attempt).HasOtherAttempt(attempt)
		found.Undo = func(ctx context.Context) {
			// If this fails, the next request is told "replayed", which is the safe side.
			_ = table.Update(ctx, h.approvals, subject, func(r *approvals.Row) (*approvals.Row, time.Duration, error) {
				if r == nil || !slices.Contains(r.Granted, attempt) {
					return nil, 0, nil
				}
				r.Granted = r.Granted.Without(attempt)
				return r, r.Life(h.now()), nil
			})
		}
	}
	return found, nil
}

func (h *Hook) hasOtherApprovers(r *approvals.Row) bool {
	return len(h.approvers) > 0 && !slices.Equal(h.approvers, r.Approvers)
}

func (h *Hook) isSpent(r *approvals.Row, request identity.Request) bool {
	return h.once && r.Granted.HasOtherAttempt(request)
}
