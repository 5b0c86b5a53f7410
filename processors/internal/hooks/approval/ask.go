package approval

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
	"github.com/hookrail/hookrail/processors/internal/store/approvals"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

const (
	maxPreviewBytes = 32 << 10
	maxNameBytes    = 1024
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
// expired, or if the call is no longer the one that the approver was shown.
func (h *hook) ask(ctx context.Context, event *bus.Event) (standing, error) {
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
		case r == nil || !now.Before(r.Expires) || (r.Seen != seen && r.Status != approvals.Declined),
			event.ResumeByContent && r.Granted.HasOtherAttempt(attempt):
			r = h.request(opened, event, now)
			r.Sent, r.Seen = sent, seen
		case r.Status == approvals.Approved && !h.isSpent(r, attempt):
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
		approvals.Mark(ctx, h.approvals, r)
	}
	found := standing{Row: r, Spent: h.isSpent(r, attempt)}
	if r.Status == approvals.Approved && !found.Spent {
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

func (h *hook) isSpent(r *approvals.Row, request identity.Request) bool {
	return h.once && r.Granted.HasOtherAttempt(request)
}

func (h *hook) request(id string, event *bus.Event, now time.Time) *approvals.Row {
	shown := event.Tool.Args
	switch event.Point {
	case bus.BeforeModel:
		shown = event.Model.Prompt
	case bus.BeforeHandoff:
		// Both parts were checked when the event was decoded.
		shown, _ = bus.WithMember(nil, "reason", bus.String(event.Handoff.Reason))
		if len(event.Handoff.Context) > 0 {
			shown, _ = bus.WithMember(shown, "context", event.Handoff.Context)
		}
	}
	var preview string
	if len(shown) > 0 {
		preview = string(detect.ScrubJSON(bus.Compact(shown)))
	}
	return &approvals.Row{
		ID: id, Status: approvals.Pending, Tenant: event.Tenant, Agent: event.Agent, Hook: h.name, Point: event.Point,
		Name: clip(event.Name(), maxNameBytes), Run: clip(event.Run.ID, maxNameBytes), User: clip(event.Run.User, maxNameBytes),
		Message: h.message, Preview: clip(preview, maxPreviewBytes), Truncated: len(preview) > maxPreviewBytes,
		Requested: now, Expires: now.Add(h.expires),
	}
}

func clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
