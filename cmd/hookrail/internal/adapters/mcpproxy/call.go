package mcpproxy

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

func (s *session) callTool(ctx context.Context, r *heldRequest) outcome {
	name, args := r.params.Text("name"), r.params.NonNull("arguments")
	if err := checkCall(r.params); err != nil {
		return failed(codeInvalidParams, err.Error())
	}
	if args == nil {
		// A condition such as has(tool.args.path) needs an object to look in.
		args = bus.JSON("{}")
	}
	listed, isListed := s.define(ctx, name, r.params.Object("_meta"))
	if !isListed && s.Pins != nil {
		return s.standIn(r, errorResult(refusalText(errNotPinned)))
	}
	if err := listed.checkArguments(rawjson.ObjectOf(args)); err != nil {
		return s.standIn(r, errorResult(refusalText(err)))
	}

	c := s.check(ctx, r, listed.describe(name, args), func(changed bus.JSON) (outcome, error) {
		if bytes.Equal(changed, args) {
			return s.ask(ctx, r.message, listed.input), nil
		}
		if !rawjson.IsObject(changed) || !fitsInput(listed.input, changed) {
			return outcome{}, errMisfit
		}
		return s.ask(ctx, r.message.With("params", r.params.With("arguments", changed).JSON()), listed.input), nil
	})
	switch {
	case c.refusal != "":
		return s.standIn(r, errorResult(c.refusal))
	case c.HandledBy != "":
		return s.standIn(r, listed.resultOf(c.Output, nil))
	}
	if id := taskIDOf(rawjson.ObjectOf(c.answer.result)); id != "" {
		s.tasks.add(id, &task{listed: listed, call: bus.Data{CallID: c.CallID, Tool: c.tool, Extra: c.Extra}})
	}
	return c.answer.asChangedFor(listed, c.Output, c.errorText)
}

// checked is a request that has been through the chain.
type checked struct {
	agentclient.ToolResult
	// refusal is what the model reads in place of a result, if there is none for it.
	refusal string
	// tool is as the hooks left it, and answer as the server gave it.
	tool      bus.Tool
	answer    outcome
	errorText string
}

var (
	errApprovalUsed = errors.New("its approval has already been used")
	errMisfit       = errors.New("its hooks changed the arguments, and those cannot be shown to fit the tool's input schema")
	errNotPinned    = errors.New("the server does not list this tool, or has changed it. The user must review a change, and accept it with --pin-accept")
)

// check puts the hooks around send, which gets the arguments as they left them, and may refuse them.
func (s *session) check(ctx context.Context, r *heldRequest, tool bus.Tool, send func(args bus.JSON) (outcome, error)) (c checked) {
	ctx, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	pause := func(pause bus.Interrupt) { s.paused(ctx, r, tool.Name, pause, stopWaiting) }
	// A client's next try is a new request, with nothing but its content to tie it to the last.
	call := agentclient.ToolCall{Tool: tool, ResumeByContent: true}
	var refused, err error
	c.ToolResult, err = s.Client.CallTool(context.WithValue(ctx, pauseKey{}, pause), call, func(ctx context.Context, changed bus.Tool) (bus.JSON, error) {
		if call, _ := agentclient.CallFrom(ctx); call.Replayed {
			refused = errApprovalUsed
		} else {
			c.tool = changed
			c.answer, refused = send(changed.Args)
		}
		if refused != nil {
			return nil, refused
		}
		return c.answer.forHooks()
	})
	switch paused, isPaused := errors.AsType[*agentclient.PausedError](err); {
	case isPaused:
		c.refusal = cmp.Or(paused.Message, "Hookrail paused the call.")
	case refused != nil:
		c.refusal = refusalText(refused)
	case c.Denied != nil:
		c.refusal = cmp.Or(c.Denied.Reason, "Hookrail denied the call.")
	case err != nil:
		c.errorText = err.Error()
	}
	return c
}

func refusalText(err error) string { return "Hookrail refused the call: " + err.Error() + "." }

func checkCall(params object) error {
	if err := checkSpelling(params, "name", "arguments"); err != nil {
		return err
	}
	if params.Text("name") == "" {
		return errors.New("params must be an object with the tool's name")
	}
	// Some servers would parse a string of JSON, in which no rule can look.
	if args := params.NonNull("arguments"); args != nil && rawjson.Kind(args) != '{' {
		return errors.New("arguments must be an object")
	}
	return nil
}

// standIn answers a call with a result that is not the server's, in the form that the client awaits.
func (s *session) standIn(r *heldRequest, result object) outcome {
	switch {
	case r.isStateless():
		result = result.With("resultType", bus.String("complete"))
	case r.params.NonNull("task") != nil:
		result = s.finishedTask(result)
	}
	return outcome{result: result.JSON()}
}

type pauseKey struct{}

// OnPause is the agentclient.Options.OnPause that a Proxy's client must have.
func OnPause(ctx context.Context, pause bus.Interrupt) {
	if paused, ok := ctx.Value(pauseKey{}).(func(bus.Interrupt)); ok {
		paused(pause)
	}
}

func (s *session) paused(ctx context.Context, r *heldRequest, tool string, pause bus.Interrupt, stopWaiting func()) {
	// Only the model can pass on an address at which its user must log in.
	if pause.Kind != bus.InterruptApproval {
		stopWaiting()
		return
	}
	forget := context.AfterFunc(s.attended, stopWaiting)
	context.AfterFunc(ctx, func() { forget() })
	command := "hookrail approvals approve " + pause.ID
	s.Logger.InfoContext(ctx, "a call waits for approval", "tool", tool, "command", command)
	if token := r.params.Object("_meta").NonNull("progressToken"); token != nil {
		message := bus.String(cmp.Or(pause.Message, "Waiting for approval") + " (" + command + ")")
		progress := object{}.With("progressToken", token).With("progress", bus.JSON("0")).With("message", message)
		s.toClient(request(nil, "notifications/progress", progress).JSON())
	}
}
