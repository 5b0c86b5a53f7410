package agentclient

import (
	"context"

	"github.com/hookrail/hookrail/bus"
)

// ModelCall is a model call that is about to be made. ID and EventID are as in ToolCall.
type ModelCall struct {
	ID      string
	EventID string
	Model   bus.Model
	Extra   bus.JSON
	// ObserveAfter is Options.ObserveAfter for this call alone.
	ObserveAfter bool
	// ResumeByContent is that of bus.Event.
	ResumeByContent bool
}

func (call *ModelCall) event() *bus.Event {
	return &bus.Event{Point: bus.BeforeModel, ID: call.EventID, ResumeByContent: call.ResumeByContent,
		Data: bus.Data{CallID: call.ID, Model: call.Model, Extra: call.Extra}}
}

// ModelFunc makes a model call with the prompt as the hooks left it. It returns
// the reply as JSON, and the usage if it is known, with an error too.
type ModelFunc func(ctx context.Context, model bus.Model) (bus.JSON, *bus.Usage, error)

// ModelResult is a model's reply as the hooks left it.
type ModelResult struct {
	CallID string
	Output bus.JSON
	Usage  *bus.Usage
	// HandledBy names a hook that answered in the model's place. Output is then a
	// JSON string and the final word: one assistant message, with no tool calls.
	HandledBy string
	Extra     bus.JSON
}

// CallModel puts the hooks around a model call. The error is a *DeniedError, a
// *PausedError, or the model's own with its text as the hooks left it.
func (c *Client) CallModel(ctx context.Context, call ModelCall, run ModelFunc) (ModelResult, error) {
	return c.callModel(ctx, call.event(), c.options.FailOpen, call.ObserveAfter, run)
}

// ResumeModel sends a paused model call again, and goes on as CallModel does.
func (c *Client) ResumeModel(ctx context.Context, paused *PausedError, run ModelFunc) (ModelResult, error) {
	event, err := resumed(ctx, paused, bus.BeforeModel)
	if err != nil {
		return ModelResult{}, err
	}
	return c.callModel(ctx, event, false, false, run)
}

func (c *Client) callModel(ctx context.Context, event *bus.Event, failOpen, observeAfter bool, run ModelFunc) (ModelResult, error) {
	k, err := c.begin(ctx, event, failOpen)
	k.observeAfter = observeAfter || c.options.ObserveAfter
	if err == nil {
		err = k.complete(ctx, bus.AfterModel, func(ctx context.Context) (result bus.Result, err error) {
			result.Output, result.Usage, err = run(ctx, k.event.Model)
			return result, err
		})
	}
	result := &k.event.Result
	return ModelResult{k.event.CallID, result.Output, result.Usage, result.HandledBy, k.event.Extra}, err
}
