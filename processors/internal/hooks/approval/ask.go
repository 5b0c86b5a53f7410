package approval

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/state"
)

const (
	maxPreviewBytes = 32 << 10
	maxNameBytes    = 1024
)

// approvalRow is a stored approval, as far as it is the hook's to write.
type approvalRow struct {
	state.Approval
	// Sent is the event's content as sent, and Seen as the approver was shown it.
	Sent string `json:"sent"`
	Seen string `json:"seen"`
	// Granted lists the requests that the approval has let through.
	Granted identity.Requests `json:"granted,omitempty"`
	// Operators holds the members that package state writes.
	Operators jsontext.Value `json:",embed"` //nolint:staticcheck // It knows only the older name of this option.
}

func (r *approvalRow) life(now time.Time) time.Duration { return max(r.Expires.Sub(now), time.Second) }

// standing is where an event's approval stands for one request.
type standing struct {
	state.Approval
	// Replayed says that an earlier request was already let through.
	Replayed bool
	// Undo, set when approved, takes back that this request was let through.
	Undo func(context.Context)
}

// ask returns the event's approval. It opens a new one if there is none, if it has
// expired, or if the call is no longer the one that the approver was shown.
func (h *hook) ask(ctx context.Context, event *bus.Event) (standing, error) {
	ctx, cancel := table.HookContext(ctx)
	defer cancel()
	key := identity.Digest(identity.Of(event), h.name)[:table.ApprovalKeyLength]
	subject, attempt := table.ApprovalPrefix+key, identity.NewRequest(event)
	sent, seen := identity.Content(event.AsSent()), identity.Digest(identity.Content(event), event.Run.User)
	var r *approvalRow
	err := table.Update(ctx, h.approvals, subject, func(old *approvalRow) (*approvalRow, time.Duration, error) {
		now := h.now().UTC()
		switch r = old; {
		case r != nil && r.Sent != sent:
			return nil, 0, identity.ErrOtherContent
		case r == nil || !now.Before(r.Expires) || (r.Seen != seen && r.Status != state.Declined):
			r = &approvalRow{Approval: h.request(key+identity.Nonce(), event, now), Sent: sent, Seen: seen}
		case r.Status == state.Approved:
			r.Granted = r.Granted.With(attempt)
		default:
			return nil, 0, nil
		}
		return r, r.life(now), nil
	})
	if err != nil {
		return standing{}, err
	}
	found := standing{Approval: r.Approval}
	if r.Status == state.Approved {
		found.Replayed = len(r.Granted) > 1
		found.Undo = func(ctx context.Context) {
			// If this fails, the next request is told "replayed", which is the safe side.
			_ = table.Update(ctx, h.approvals, subject, func(r *approvalRow) (*approvalRow, time.Duration, error) {
				if r == nil || !slices.Contains(r.Granted, attempt) {
					return nil, 0, nil
				}
				r.Granted = r.Granted.Without(attempt)
				return r, r.life(h.now()), nil
			})
		}
	}
	return found, nil
}

func (h *hook) request(id string, event *bus.Event, now time.Time) state.Approval {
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
	return state.Approval{
		ID: id, Status: state.Pending, Tenant: event.Tenant, Agent: event.Agent, Hook: h.name, Point: event.Point,
		Name: clip(event.Name(), maxNameBytes), Run: clip(event.Run.ID, maxNameBytes), User: clip(event.Run.User, maxNameBytes),
		Message: h.message, Preview: clip(preview, maxPreviewBytes), Truncated: len(preview) > maxPreviewBytes,
		Requested: now, Expires: now.Add(h.expires),
	}
}

func clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
