package mcpproxy

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/hookrail/hookrail/bus"
)

var errToolFailed = errors.New("the tool reported an error")

// isPlumbing tells the members of a result that no model reads, and that masking would break.
func isPlumbing(m member) bool {
	return m.name == "resultType" || m.name == "requestState" || m.name == "task" || m.name == "taskId"
}

// forHooks returns the after event's output and error.
func (o outcome) forHooks() (bus.JSON, error) {
	if o.failure != nil {
		failure := objectOf(o.failure)
		return failure.with("message", nil).json(), errors.New(cmp.Or(failure.text("message"), errToolFailed.Error()))
	}
	output, result := o.result, objectOf(o.result)
	if slices.ContainsFunc(result, isPlumbing) {
		output = slices.DeleteFunc(slices.Clone(result), isPlumbing).json()
	}
	if result.isTrue("isError") {
		return output, errToolFailed
	}
	return output, nil
}

// asChanged returns the outcome with the output and error that the hooks left of forHooks.
func (o outcome) asChanged(tool definition, output bus.JSON, errorText string) outcome {
	if o.failure != nil && errorText != "" {
		// It is built anew even if nothing changed, as hooks saw only one message and only an object.
		failure := objectOf(output).with("message", bus.String(errorText))
		return outcome{failure: failure.with("code", objectOf(o.failure).get("code")).json()}
	}
	if sent, _ := o.forHooks(); o.failure == nil && bytes.Equal(sent, output) {
		return o
	}
	plumbing := slices.DeleteFunc(objectOf(o.result), func(m member) bool { return !isPlumbing(m) })
	result := objectOf(output)
	// A task's handle and a request for input rightly have no content.
	if o.failure != nil || objectOf(o.result).get("content") != nil || result == nil {
		result = tool.resultOf(output)
	}
	for _, m := range plumbing {
		result = result.with(m.name, m.value)
	}
	return outcome{result: result.json()}
}

func textResult(text string) object {
	block := object{{"type", bus.String("text")}, {"text", bus.String(text)}}
	return object{{"content", slices.Concat(bus.JSON("["), block.json(), bus.JSON("]"))}}
}

func errorResult(reason string) object { return textResult(reason).with("isError", bus.JSON("true")) }

// resultOf makes a tool's result of any output that a hook gave.
func (d definition) resultOf(output bus.JSON) object {
	if result := objectOf(output); kindOf(result.get("content")) == '[' {
		return result
	}
	text := bus.Text(output)
	if kindOf(output) == '{' {
		return textResult(text).with("structuredContent", output)
	}
	if d.output == nil {
		return textResult(text)
	}
	// Clients throw away a success that does not fit the tool's output schema.
	if required := elementsOf(d.output.get("required")); len(required) == 1 {
		if name := bus.Text(required[0].value); d.output.object("properties").object(name).text("type") == "string" {
			return textResult(text).with("structuredContent", object{{name, bus.String(text)}}.json())
		}
	}
	return errorResult(text)
}
