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
	listed := s.define(ctx, name, r.params.Object("_meta"))
	if err := listed.checkArguments(rawjson.ObjectOf(args)); err != nil {
		return s.standIn(r, errorResult("Hookrail refused the call: "+err.Error()+"."))
	}

	waiting, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	waiting = context.WithValue(waiting, pauseKey{}, func(pause bus.Interrupt) { s.paused(waiting, r, name, pause, stopWaiting) })
	var answer outcome
	tool := listed.describe(name, args)
	checked, err := s.Client.CallTool(waiting, agentclient.ToolCall{Tool: tool}, func(_ context.Context, changed bus.Tool) (bus.JSON, error) {
		message := r.message
		if tool = changed; !bytes.Equal(tool.Args, args) {
			message = message.With("params", r.params.With("arguments", tool.Args).JSON())
		}
		answer = s.ask(ctx, message, listed.input)
		return answer.forHooks()
	})

	if paused, ok := errors.AsType[*agentclient.PausedError](err); ok {
		return s.standIn(r, errorResult(paused.Message))
	}
	switch {
	case checked.Denied != nil:
		return s.standIn(r, errorResult(checked.Denied.Reason))
	case checked.HandledBy != "":
		return s.standIn(r, listed.resultOf(checked.Output))
	}
	if id := taskIDOf(rawjson.ObjectOf(answer.result)); id != "" {
		s.tasks.add(id, &task{listed: listed, call: bus.Data{CallID: checked.CallID, Tool: tool, Extra: checked.Extra}})
	}
	var errorText string
	if err != nil {
		errorText = err.Error()
	}
	return answer.asChanged(listed, checked.Output, errorText)
}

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
