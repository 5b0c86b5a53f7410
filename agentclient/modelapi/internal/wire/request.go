package wire

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// Request is the body of a model call.
type Request struct {
	Endpoint
	// Model is what the before event says of the call.
	Model  bus.Model
	Stream bool
	// Background is true if the caller would fetch the reply later, from another path.
	Background bool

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
	if r.Model.Name = body.Text("model"); r.Model.Name == "" {
		return nil, errors.New(`"model" must name a model`)
	}
	if r.Stream, err = flag(body, "stream"); err != nil {
		return nil, err
	}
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

// Answer returns a reply, or a stream if one was asked for, that holds one assistant message.
func (r *Request) Answer(text string, usage bus.Usage) []byte {
	reply := r.api.answer(r.Model.Name, bus.String(text), usage)
	if r.Stream {
		return encode(r.api.render(r, reply))
	}
	return reply.JSON()
}
