package mcpproxy

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

var errToolFailed = errors.New("the tool reported an error")

// isPlumbing tells the members of a result that no model reads, and that masking would break.
func isPlumbing(m rawjson.Member) bool {
	return m.Name == "resultType" || m.Name == "requestState" || m.Name == "task" || m.Name == "taskId"
}

// forHooks returns the after event's output and error.
func (o outcome) forHooks() (bus.JSON, error) {
	if o.failure != nil {
		failure := rawjson.ObjectOf(o.failure)
		return failure.With("message", nil).JSON(), errors.New(cmp.Or(failure.Text("message"), errToolFailed.Error()))
	}
	output, result := o.result, rawjson.ObjectOf(o.result)
	if slices.ContainsFunc(result, isPlumbing) {
		output = slices.DeleteFunc(slices.Clone(result), isPlumbing).JSON()
	}
	if isTrue(result, "isError") {
		return output, errToolFailed
	}
	return output, nil
}

// asChanged returns the outcome with the output and error that the hooks left of forHooks.
func (o outcome) asChanged(tool definition, output bus.JSON, errorText string) outcome {
	if o.failure != nil && errorText != "" {
		// It is built anew even if nothing changed, as hooks saw only one message and only an object.
		failure := rawjson.ObjectOf(output).With("message", bus.String(errorText))
		return outcome{failure: failure.With("code", rawjson.ObjectOf(o.failure).NonNull("code")).JSON()}
	}
	if sent, _ := o.forHooks(); o.failure == nil && bytes.Equal(sent, output) {
		return o
	}
	plumbing := slices.DeleteFunc(rawjson.ObjectOf(o.result), func(m rawjson.Member) bool { return !isPlumbing(m) })
	result := rawjson.ObjectOf(output)
	// A task's handle and a request for input rightly have no content.
	if o.failure != nil || rawjson.ObjectOf(o.result).NonNull("content") != nil || len(result) == 0 {
		result = tool.resultOf(output)
	}
	for _, m := range plumbing {
		result = result.With(m.Name, m.Value)
	}
	return outcome{result: result.JSON()}
}

func textResult(text string) object {
	block := object{}.With("type", bus.String("text")).With("text", bus.String(text))
	return object{}.With("content", rawjson.List(block.JSON()))
}

func errorResult(reason string) object { return textResult(reason).With("isError", bus.JSON("true")) }

// resultOf makes a tool's result of any output that a hook gave.
func (d definition) resultOf(output bus.JSON) object {
	if result := rawjson.ObjectOf(output); rawjson.Kind(result.NonNull("content")) == '[' {
		return result
	}
	text := bus.Text(output)
	if rawjson.Kind(output) == '{' {
		return textResult(text).With("structuredContent", output)
	}
	if len(d.output) == 0 {
		return textResult(text)
	}
	// Clients throw away a success that does not fit the tool's output schema.
	if required := rawjson.Items(d.output.NonNull("required")); len(required) == 1 {
		if name := bus.Text(required[0]); d.output.Object("properties").Object(name).Text("type") == "string" {
			return textResult(text).With("structuredContent", object{}.With(name, bus.String(text)).JSON())
		}
	}
	return errorResult(text)
}
