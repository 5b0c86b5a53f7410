package wire

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// ToolCheck decides a tool call of a reply. It returns the arguments to use, or why the call must not be made.
type ToolCheck func(id string, tool bus.Tool) (args bus.JSON, refusal string)

// apply decides the call whose arguments are the member name of holder. It returns the holder
// to use, or the text that stands in for the call. A member named arguments is JSON in a string.
func (check ToolCheck) apply(id, tool string, holder object, name string) (object, string) {
	args := holder.NonNull(name)
	encoded := name == "arguments" && rawjson.IsString(args)
	if encoded {
		args = bus.JSON(strings.TrimSpace(bus.Text(args)))
	}
	if len(args) == 0 {
		args = noMembers
	}
	// An agent might repair such arguments, or read a repeated key otherwise than a hook would.
	decided, refusal := args, "Its arguments are not valid JSON."
	if bus.CheckJSON(args) == nil {
		decided, refusal = check(id, bus.Tool{Name: tool, Args: args})
	}
	if refusal == "" && rawjson.Kind(decided) != rawjson.Kind(args) {
		refusal = "The hooks left arguments of another type."
	}
	switch {
	case refusal != "":
		return nil, "The call to " + tool + " was not made. " + refusal
	case rawjson.Equal(decided, args):
		return holder, ""
	case encoded:
		decided = bus.String(string(decided))
	}
	return holder.With(name, decided), ""
}

// holdsCall reports whether a choice, a content block or an output item has a tool call.
func holdsCall(item object) bool {
	message := item.Object("message")
	return len(message.Items("tool_calls")) > 0 || message.Has("function_call") || isToolUse(item) || argumentsOf(item) != ""
}

func checkChatCalls(reply object, check ToolCheck) object {
	return reply.With("choices", mapItems(reply.Get("choices"), func(_ int, choice object) object {
		message := choice.Object("message")
		var reasons []string
		decide := func(id string, holder object, name, args string) object {
			call := holder.Object(name)
			call, reason := check.apply(id, call.Text("name"), call, args)
			if reason != "" {
				reasons = append(reasons, reason)
				return nil
			}
			return holder.With(name, call.JSON())
		}
		message = message.With("tool_calls", mapItems(message.Get("tool_calls"), func(_ int, call object) object {
			if call.Has("custom") && !call.Has("function") {
				return decide(call.Text("id"), call, "custom", "input")
			}
			return decide(call.Text("id"), call, "function", "arguments")
		}))
		if message.Has("function_call") {
			message = message.With("function_call", decide("", message, "function_call", "arguments").Get("function_call"))
		}
		if reasons != nil {
			message = withReasons(message, strings.Join(reasons, "\n\n"))
			if len(message.Items("tool_calls")) == 0 && !message.Has("function_call") {
				message = message.With("tool_calls", nil)
				if names("tool_calls function_call").has(choice.Text("finish_reason")) {
					choice = choice.With("finish_reason", bus.String("stop"))
				}
			}
		}
		return choice.Replacing("message", message.JSON())
	}))
}

func withReasons(message object, reasons string) object {
	if !isEmpty(message.Get("content")) {
		reasons = "\n\n" + reasons
	}
	if parts := message.Items("content"); parts != nil {
		return message.With("content", rawjson.List(append(parts, textPart(bus.String(reasons)))...))
	}
	var content pieces
	content.add(message.Get("content"))
	content.add(bus.String(reasons))
	return message.With("content", content.json())
}

func isToolUse(block object) bool { return block.Text("type") == "tool_use" }

// checkToolUses puts the reasons before the calls that are left, as a turn's calls must end it when it is sent back.
func checkToolUses(reply object, check ToolCheck) object {
	blocks := reply.Items("content")
	var places []int
	var reasons, calls []bus.JSON
	for i, raw := range blocks {
		block := rawjson.ObjectOf(raw)
		if !isToolUse(block) {
			continue
		}
		places = append(places, i)
		if block, reason := check.apply(block.Text("id"), block.Text("name"), block, "input"); reason != "" {
			reasons = append(reasons, textPart(bus.String(reason)))
		} else {
			calls = append(calls, block.JSON())
		}
	}
	if places == nil {
		return reply
	}
	for i, block := range slices.Concat(reasons, calls) {
		blocks[places[i]] = block
	}
	if calls == nil && reply.Text("stop_reason") == "tool_use" {
		reply = reply.With("stop_reason", bus.String("end_turn"))
	}
	return reply.With("content", rawjson.List(blocks...))
}

// argumentsOf names the member that holds the arguments of an output item that the caller is to run, or returns "".
func argumentsOf(item object) string {
	switch item.Text("type") {
	case "function_call", "mcp_approval_request":
		return "arguments"
	case "custom_tool_call":
		return "input"
	case "apply_patch_call":
		return "operation"
	case "local_shell_call", "shell_call", "computer_call":
		if item.Has("actions") {
			return "actions"
		}
		return "action"
	}
	return ""
}

func checkOutputCalls(reply object, check ToolCheck) object {
	// A call whose output is in the reply has been run by the provider.
	hosted := map[string]bool{}
	for _, raw := range reply.Items("output") {
		if item := rawjson.ObjectOf(raw); strings.HasSuffix(item.Text("type"), "_call_output") && item.Has("call_id") {
			hosted[item.Text("call_id")] = true
		}
	}
	return reply.With("output", mapItems(reply.Get("output"), func(_ int, item object) object {
		args := argumentsOf(item)
		if args == "" || hosted[item.Text("call_id")] {
			return item
		}
		tool := cmp.Or(item.Text("name"), strings.TrimSuffix(item.Text("type"), "_call"))
		item, reason := check.apply(cmp.Or(item.Text("call_id"), item.Text("id")), tool, item, args)
		if reason != "" {
			return outputMessage(bus.String(reason))
		}
		return item
	}))
}
