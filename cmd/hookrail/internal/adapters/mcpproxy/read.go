package mcpproxy

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// read puts a request for a resource or a prompt through the chain, as a read-only tool that is named after the method.
func (s *session) read(ctx context.Context, r *heldRequest) outcome {
	method := fold(r.message.Text("method"))
	shown, resultOf := []string{"name", "arguments"}, promptResult
	if method == methodResource {
		shown, resultOf = []string{"uri"}, r.resourceResult
	}
	if err := checkSpelling(r.params, shown...); err != nil {
		return failed(codeInvalidParams, err.Error())
	}
	if r.params.Text(shown[0]) == "" {
		return failed(codeInvalidParams, "params must be an object with a "+shown[0])
	}
	tool := bus.Tool{Name: method, Annotations: bus.Annotations{ReadOnly: true}}
	tool.Args = r.params.Only(func(m rawjson.Member) bool { return slices.Contains(shown, m.Name) }).JSON()
	if path := fileOf(r.params.Text("uri")); method == methodResource && path != "" {
		tool.Paths, tool.Annotations.Kind = []string{path}, "read"
	}
	c := s.check(ctx, r, tool, func(changed bus.JSON) (outcome, error) {
		if bytes.Equal(changed, tool.Args) {
			return s.ask(ctx, r.message, nil), nil
		}
		params, args := r.params, rawjson.ObjectOf(changed)
		for _, name := range shown {
			params = params.With(name, args.Get(name))
		}
		if params.Text(shown[0]) == "" {
			return outcome{}, errors.New("its hooks left it with no " + shown[0])
		}
		return s.ask(ctx, r.message.With("params", params.JSON()), nil), nil
	})
	switch {
	case c.refusal != "":
		// Only a tool's result has room for an error.
		return failed(codeInternal, c.refusal)
	case c.HandledBy != "":
		return s.standIn(r, resultOf(c.Output))
	}
	return c.answer.asChanged(c.Output, c.errorText, resultOf)
}

func (r *heldRequest) resourceResult(output bus.JSON) object {
	if result := rawjson.ObjectOf(output); result.Items("contents") != nil {
		return result
	}
	text := object{}.With("uri", r.params.Get("uri")).With("text", bus.String(bus.Text(output)))
	result := object{}.With("contents", rawjson.List(text.JSON()))
	if r.isStateless() {
		return result.With("ttlMs", bus.JSON("0")).With("cacheScope", bus.String("private"))
	}
	return result
}

func promptResult(output bus.JSON) object {
	if result := rawjson.ObjectOf(output); result.Items("messages") != nil {
		return result
	}
	message := object{}.With("role", bus.String("user")).With("content", textBlock(bus.Text(output)))
	return object{}.With("messages", rawjson.List(message.JSON()))
}
