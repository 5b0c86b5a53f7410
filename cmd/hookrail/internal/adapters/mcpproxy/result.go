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

func isContent(m rawjson.Member) bool {
	return m.Name == "content" || m.Name == "contents" || m.Name == "messages"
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
func (o outcome) asChanged(output bus.JSON, errorText string, resultOf func(output bus.JSON) object) outcome {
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
	if o.failure != nil || slices.ContainsFunc(rawjson.ObjectOf(o.result), isContent) || len(result) == 0 {
		result = resultOf(output)
	}
	for _, m := range plumbing {
		result = result.With(m.Name, m.Value)
	}
	return outcome{result: result.JSON()}
}

// asChangedFor is asChanged for a tool's outcome.
func (o outcome) asChangedFor(tool definition, output bus.JSON, errorText string) outcome {
	return o.asChanged(output, errorText, func(output bus.JSON) object { return tool.resultOf(output, rawjson.Get(o.result, "structuredContent")) })
}

func textBlock(text string) bus.JSON {
	return object{}.With("type", bus.String("text")).With("text", bus.String(text)).JSON()
}

func textResult(text string) object { return object{}.With("content", rawjson.List(textBlock(text))) }

func errorResult(reason string) object { return textResult(reason).With("isError", bus.JSON("true")) }

// resultOf makes a tool's result of any output that a hook gave. Original is the server's structured result, if any.
func (d definition) resultOf(output, original bus.JSON) object {
	if result := rawjson.ObjectOf(output); rawjson.Kind(result.NonNull("content")) == '[' {
		return d.acceptable(result, original)
	}
	text := bus.Text(output)
	if rawjson.IsObject(output) {
		return d.acceptable(textResult(text).With("structuredContent", output), original)
	}
	if len(d.output) == 0 {
		return textResult(text)
	}
	if required := rawjson.Items(d.output.NonNull("required")); len(required) == 1 {
		if name := bus.Text(required[0]); d.output.Object("properties").Object(name).Text("type") == "string" {
			return d.acceptable(textResult(text).With("structuredContent", object{}.With(name, bus.String(text)).JSON()), original)
		}
	}
	return errorResult(text)
}

// acceptable turns a result that does not fit the tool's output schema, which clients
// throw away, into text that is marked as an error, which they give to the model.
func (d definition) acceptable(result object, original bus.JSON) object {
	structured := result.NonNull("structuredContent")
	if len(d.output) == 0 || structured == nil && isTrue(result, "isError") || fitsOutput(d.output, original, structured) {
		return result
	}
	blocks := result.Items("content")
	repeatsIt := func(block bus.JSON) bool { return bus.Text(rawjson.Get(block, "text")) == string(structured) }
	if structured != nil && !slices.ContainsFunc(blocks, repeatsIt) {
		blocks = append(blocks, textBlock(string(structured)))
	}
	if original != nil && !isTrue(result, "isError") {
		blocks = slices.Insert(blocks, 0, textBlock("The call did run; do not repeat it. This is its result, as Hookrail's hooks changed it:"))
	}
	return result.With("content", rawjson.List(blocks...)).With("structuredContent", nil).With("isError", bus.JSON("true"))
}
