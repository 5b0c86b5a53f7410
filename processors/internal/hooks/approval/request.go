package approval

import (
	"context"
	"strings"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
	"github.com/hookrail/hookrail/processors/internal/store/approvals"
)

const (
	maxNameBytes  = 1024
	maxShownBytes = 4096
)

// newRow describes a call for the person who is to decide it.
func (h *Hook) newRow(ctx context.Context, id string, event *bus.Event, now time.Time) (*approvals.Row, error) {
	preview := previewOf(event)
	r := &approvals.Row{
		ID: id, Status: approvals.Pending, Tenant: event.Tenant, Agent: event.Agent, Hook: h.name, Point: event.Point,
		Name: clip(event.Name(), maxNameBytes), Run: clip(event.Run.ID, maxNameBytes), User: clip(event.Run.User, maxNameBytes),
		Message: h.message, Preview: clip(preview, approvals.MaxPreviewBytes), Truncated: len(preview) > approvals.MaxPreviewBytes,
		Requested: now, Expires: now.Add(h.expires), Approvers: h.approvers,
	}
	if len(h.approvers) > 0 {
		r.Status = approvals.Restricted
	}
	// The sender made tool.paths of the arguments, so after an edit the rules on paths would judge the wrong files.
	r.Editable = event.Point == bus.BeforeTool && len(event.Tool.Paths) == 0 && !r.Truncated &&
		event.EditID == "" && rawjson.IsObject(event.Tool.Args) && h.vault.CheckKey() == nil
	if len(h.show) == 0 {
		return r, nil
	}
	values := make([]approvals.ShownValue, len(h.show))
	for i, show := range h.show {
		// A value that the call lacks is shown as such.
		if values[i].Path = show.path; !show.IsAbsent(ctx, event) {
			if value, err := show.JSON(ctx, event); err == nil {
				text := string(bus.Compact(value))
				values[i].Value, values[i].Truncated = clip(text, maxShownBytes), len(text) > maxShownBytes
			}
		}
	}
	return r, r.SealShown(h.vault, values)
}

func previewOf(event *bus.Event) string {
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
	if len(shown) == 0 {
		return ""
	}
	return string(detect.ScrubJSON(bus.Compact(shown)))
}

func clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
