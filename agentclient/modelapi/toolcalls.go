package modelapi

import (
	"cmp"
	"context"

	"github.com/hookrail/hookrail/bus"
)

// checkTool sends a tool call of the reply through before_tool. The agent will not wait out a
// pause, but its model may make the call again, so an approval is found by the call's content.
func (c *modelCall) checkTool(ctx context.Context, id string, tool bus.Tool) (args bus.JSON, refusal string) {
	event := &bus.Event{Point: bus.BeforeTool, ResumeByContent: true, Data: bus.Data{CallID: id, Tool: tool}}
	decision := c.transport.client.Decide(ctx, event)
	switch {
	case decision.Verdict == bus.Continue && decision.Replayed:
		return nil, approvalUsed
	case decision.Verdict == bus.Continue && event.Apply(decision.Changes) == nil:
		return event.Tool.Args, ""
	case decision.Verdict == bus.Handled && decision.Result != nil:
		c.interrupt = cmp.Or(c.interrupt, decision.Interrupt)
		return nil, cmp.Or(bus.Text(decision.Result.Output), "A hook answered in its place.")
	case decision.Code.Transient():
		return nil, decision.Reason + " It may pass if it is tried again."
	}
	return nil, cmp.Or(decision.Reason, "Hookrail denied it.")
}
