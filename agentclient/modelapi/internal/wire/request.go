package wire

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// unknownModel names the model of a call that leaves the choice to the provider.
const unknownModel = "unknown"

// Request is the body of a model call.
type Request struct {
	Endpoint
	// Model is what the before event says of the call.
	Model  bus.Model
	Stream bool
	// Background is true if the caller would fetch the reply later, from another path.
	Background bool
	// CheckTool, if set, decides each tool call of the reply.
	CheckTool ToolCheck

	raw  []byte
	body object
}

// ParseRequest refuses a body that the hooks and the provider could read in two
// ways. Its errors quote nothing of the body.
func (e Endpoint) ParseRequest(raw []byte) (*Request, error) {
	body, err := parse(raw)
	if err != nil {
		return nil, err
	}
	if err := e.api.checkNames(body); err != nil {
		return nil, err
	}
	r := &Request{Endpoint: e, raw: raw, body: body}
	r.Model.Name = cmp.Or(e.model, body.Text("model"), e.deployment, body.Object("prompt").Text("id"), unknownModel)
	if r.Stream, err = flag(body, "stream"); err != nil {
		return nil, err
	}
	r.Stream = r.Stream || e.streams
	if r.Background, err = flag(body, "background"); err != nil {
		return nil, err
	}
	if r.Model.MaxOutputTokens, err = e.api.maxOutput(body); err != nil {
		return nil, err
	}
	prompt := view(body, e.api.settings)
	if e.api.conceal != nil {
		prompt = e.api.conceal(prompt)
	}
	r.Model.Prompt = prompt.JSON()
	return r, nil
}

func flag(body object, name string) (bool, error) {
	value := string(body.Get(name))
	if body.Has(name) && value != "true" && value != "false" {
		return false, fmt.Errorf("%q must be true or false", name)
	}
	return value == "true", nil
}

// maxOutput is the cap on one reply, times the number of replies asked for.
func (a *API) maxOutput(body object) (int64, error) {
	var most int64
	for _, name := range append(slices.Clip(a.limits), "n") {
		n, ok := countOf(body, name)
		switch {
		case !ok && body.Has(name):
			return 0, fmt.Errorf("%q must be a number that is not negative", name)
		case name == "n":
			most *= max(n, 1)
		default:
			most = max(most, n)
		}
	}
	return most, nil
}

// checkNames refuses names that a reader that ignores letter case, as Go's does, would take for others.
func (a *API) checkNames(body object) error {
	if err := checkCase(body, a.settings+" "+a.content); err != nil {
		return err
	}
	if err := checkCase(body.Object("stream_options"), "include_usage"); err != nil {
		return err
	}
	for _, raw := range body.Items(a.turns) {
		turn := rawjson.ObjectOf(raw)
		if err := checkCase(turn, "role content type tool_calls"); err != nil {
			return err
		}
		for _, part := range turn.Items("content") {
			if err := checkCase(rawjson.ObjectOf(part), "type text content"); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkCase(o object, known names) error {
	seen := make(map[string]bool, len(o))
	for _, m := range o {
		folded := strings.ToLower(strings.ToUpper(m.Name))
		if folded != m.Name && known.has(folded) {
			return fmt.Errorf("a name differs from %q only in letter case", folded)
		}
		if seen[folded] {
			return errors.New("two names in one object differ only in letter case")
		}
		seen[folded] = true
	}
	return nil
}

// Body returns what the provider gets, given the prompt as the hooks left it.
func (r *Request) Body(prompt bus.JSON) ([]byte, error) {
	body := r.body
	if !same(prompt, r.Model.Prompt) {
		changed, err := parse(prompt)
		if err != nil {
			return nil, err
		}
		if body, err = merge(body, r.api.settings, changed); err != nil {
			return nil, err
		}
		if err := r.api.checkNames(body); err != nil {
			return nil, err
		}
	}
	body = r.api.outgoing(r, body)
	if slices.EqualFunc(body, r.body, func(a, b member) bool { return a.Name == b.Name && bytes.Equal(a.Value, b.Value) }) {
		return r.raw, nil
	}
	return body.JSON(), nil
}

// Amend returns a body that was sent, less what the provider's error objects to, or nil if the fault is the caller's.
func (r *Request) Amend(sent, failure []byte) []byte {
	mentions := func(text string) bool { return bytes.Contains(failure, []byte(text)) }
	body := rawjson.ObjectOf(sent)
	switch {
	case mentions("stream_options") || mentions("include_usage"):
		body = body.With("stream_options", r.body.Get("stream_options"))
	// A signature also covers all that came before its block, and only the provider knows whether hooks have
	// changed that since. A caller that sets block_binding has chosen what a mismatch should do.
	case r.api.signedIn != "" && mentions("thinking") && (mentions("signature") || mentions("cannot be modified")) &&
		!body.Object("thinking").Has("block_binding"):
		body = dropAllReasoning(r, body)
	}
	if amended := body.JSON(); !same(amended, sent) {
		return amended
	}
	return nil
}

// Accepts reports whether the caller could read text as the reply. It cannot if it demands a tool call, or JSON that text is not.
func (r *Request) Accepts(text string) bool {
	const optional, structured names = "auto none", "json_schema json_object"
	choice := r.body.Object("tool_choice")
	mode := cmp.Or(r.body.Text("tool_choice"), choice.Text("mode"), choice.Object("allowed_tools").Text("mode"), choice.Text("type"), "auto")
	if !r.Generates || !optional.has(mode) || r.body.Object("function_call") != nil {
		return false
	}
	return !structured.has(r.api.format(r.body).Text("type")) || rawjson.ObjectOf([]byte(text)) != nil
}

// Answer returns a reply, or a stream if one was asked for, that holds one assistant message.
func (r *Request) Answer(text string, usage bus.Usage) []byte {
	reply := r.api.answer(r.Model.Name, bus.String(text), usage)
	if r.Stream {
		return encode(r.api.render(r, reply))
	}
	return reply.JSON()
}
