package agentclient

import (
	"context"
	"errors"

	"github.com/hookrail/hookrail/bus"
)

// ToolCall is a tool call that is about to be made.
type ToolCall struct {
	// ID is the call's id, such as the one that the model gave it. Default: the event's id.
	ID string
	// EventID is the before event's id. Choose it if the call may be made again
	// after a crash, as in a workflow engine. Default: a new one.
	EventID string
	Tool    bus.Tool
	Extra   bus.JSON
	// ResumeByContent is that of bus.Event.
	ResumeByContent bool
}

// ToolFunc makes a tool call with the arguments as the hooks left them. Its
// output must be JSON; bus.String makes that of text. The caller's own permission
// checks belong in here, where they see what will really run.
type ToolFunc func(ctx context.Context, tool bus.Tool) (bus.JSON, error)

// ToolResult is what the model should read of a tool call.
type ToolResult struct {
	CallID string
	// Output is the tool's, as the hooks left it; a hook's answer; or, as a JSON
	// string, the reason for a denial or a pause.
	Output bus.JSON
	// HandledBy names the hook whose answer this is.
	HandledBy string
	// Denied is set if the call was denied or its result withheld.
	Denied *DeniedError
	Extra  bus.JSON
}

// CallTool puts the hooks around a tool call. A denial is no error: the model
// reads the reason in the result, and the run goes on. The error is the tool's
// own, with its text as the hooks left it; a *PausedError; or that of ctx, if it
// ended before there was a decision.
func (c *Client) CallTool(ctx context.Context, call ToolCall, run ToolFunc) (ToolResult, error) {
	data := bus.Data{CallID: call.ID, Tool: call.Tool, Extra: call.Extra}
	return c.callTool(ctx, &bus.Event{Point: bus.BeforeTool, ID: call.EventID, ResumeByContent: call.ResumeByContent, Data: data}, c.options.FailOpen, run)
}

// ResumeTool sends a paused tool call again, and goes on as CallTool does.
func (c *Client) ResumeTool(ctx context.Context, paused *PausedError, run ToolFunc) (ToolResult, error) {
	event, err := resumed(ctx, paused, bus.BeforeTool)
	if err != nil {
		return ToolResult{}, err
	}
	return c.callTool(ctx, event, false, run)
}

func (c *Client) callTool(ctx context.Context, event *bus.Event, failOpen bool, run ToolFunc) (ToolResult, error) {
	k, err := c.begin(ctx, event, failOpen)
	if paused, ok := errors.AsType[*PausedError](err); ok {
		return ToolResult{CallID: k.event.CallID, Output: bus.String(paused.Message), HandledBy: paused.Hook}, err
	}
	var toolErr error
	if err == nil {
		err = k.complete(ctx, bus.AfterTool, func(ctx context.Context) (result bus.Result, _ error) {
			result.Output, toolErr = run(ctx, k.event.Tool)
			return result, toolErr
		})
	}
	result := ToolResult{CallID: k.event.CallID, Output: k.event.Result.Output, HandledBy: k.event.Result.HandledBy, Extra: k.event.Extra}
	// A tool that is itself an agent may fail with a denial of its own, which is not this call's.
	if denied, ok := errors.AsType[*DeniedError](err); ok && !errors.Is(toolErr, err) {
		result.Output, result.Denied = bus.String(denied.Reason), denied
		return result, denied.gaveUp
	}
	return result, err
}
