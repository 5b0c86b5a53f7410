package agentclient

import (
	"context"

	"github.com/hookrail/hookrail/bus"
)

// HandoffCall is a handoff that is about to be made. ID and EventID are as in ToolCall.
type HandoffCall struct {
	ID      string
	EventID string
	Handoff bus.Handoff
	Extra   bus.JSON
}

// HandoffFunc makes a handoff with the target, reason and context as the hooks left them.
type HandoffFunc func(ctx context.Context, handoff bus.Handoff) error

// Handoff puts the hooks before a handoff. The error is a *DeniedError, a
// *PausedError, or the function's own.
func (c *Client) Handoff(ctx context.Context, call HandoffCall, run HandoffFunc) error {
	data := bus.Data{CallID: call.ID, Handoff: call.Handoff, Extra: call.Extra}
	return c.handoff(ctx, &bus.Event{Point: bus.BeforeHandoff, ID: call.EventID, Data: data}, c.options.FailOpen, run)
}

// ResumeHandoff sends a paused handoff again, and goes on as Handoff does.
func (c *Client) ResumeHandoff(ctx context.Context, paused *PausedError, run HandoffFunc) error {
	event, err := resumed(ctx, paused, bus.BeforeHandoff)
	if err != nil {
		return err
	}
	return c.handoff(ctx, event, false, run)
}

func (c *Client) handoff(ctx context.Context, event *bus.Event, failOpen bool, run HandoffFunc) error {
	k, err := c.begin(ctx, event, failOpen)
	if err != nil {
		return err
	}
	if k.decision.Verdict != bus.Continue {
		return &DeniedError{Code: bus.CodeHookError, Hook: k.decision.Hook, Reason: "A handoff cannot be answered."}
	}
	return run(k.context(ctx), k.event.Handoff)
}
