package set

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
	"github.com/hookrail/hookrail/processors/internal/lang/suggest"
)

type changes = processors.Changes

// part is a member of an event that a hook may change. It holds either text or JSON.
type part struct {
	name   string
	points []bus.Point
	text   func(*changes) **string
	json   func(*bus.Event, *changes) (was bus.JSON, now *bus.JSON)
}

func parts() []part {
	handoff, after := []bus.Point{bus.BeforeHandoff}, []bus.Point{bus.AfterModel, bus.AfterTool}
	return []part{
		{"tool.args", []bus.Point{bus.BeforeTool}, nil, func(e *bus.Event, c *changes) (bus.JSON, *bus.JSON) { return e.Tool.Args, &c.Args }},
		{"model.prompt", []bus.Point{bus.BeforeModel}, nil, func(e *bus.Event, c *changes) (bus.JSON, *bus.JSON) { return e.Model.Prompt, &c.Prompt }},
		{"handoff.target", handoff, func(c *changes) **string { return &c.HandoffTarget }, nil},
		{"handoff.reason", handoff, func(c *changes) **string { return &c.HandoffReason }, nil},
		{"handoff.context", handoff, nil, func(e *bus.Event, c *changes) (bus.JSON, *bus.JSON) { return e.Handoff.Context, &c.HandoffContext }},
		{"result.output", after, nil, func(e *bus.Event, c *changes) (bus.JSON, *bus.JSON) { return e.Result.Output, &c.Output }},
		{"result.error", after, func(c *changes) **string { return &c.Error }, nil},
		{"extra", bus.Points(), nil, func(e *bus.Event, c *changes) (bus.JSON, *bus.JSON) { return e.Extra, &c.Extra }},
	}
}

// path is a place in a part.
type path struct {
	text  string
	part  part
	steps []step
}

// step is a key of an object or an index of a list.
type step struct {
	name    string
	isIndex bool
}

const maxSteps = 32

var nextStep = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:\.([^.\[\]"'*\s]+)|\["([^"\\]*)"\]|\['([^'\\]*)'\]|\[(0|[1-9][0-9]*)\])`)
})

func parsePath(text string) (path, error) {
	var names []string
	for _, part := range parts() {
		names = append(names, part.name)
		rest, found := strings.CutPrefix(text, part.name)
		if !found || (rest != "" && rest[0] != '.' && rest[0] != '[') {
			continue
		}
		p := path{text: text, part: part}
		for rest != "" {
			m := nextStep().FindStringSubmatch(rest)
			switch {
			case part.text != nil:
				return p, fmt.Errorf("%s is text, and has no members", part.name)
			case m == nil || len(p.steps) == maxSteps:
				return p, fmt.Errorf(`%q is not a path; write up to %d steps as .key, ["any.key"] or [0]`, text, maxSteps)
			}
			p.steps, rest = append(p.steps, step{m[1] + m[2] + m[3] + m[4], m[4] != ""}), rest[len(m[0]):]
		}
		return p, nil
	}
	return path{}, fmt.Errorf("a hook cannot change %q; %s", text, suggest.Nearest(text, names))
}

func (p path) overlaps(other path) bool {
	shared := min(len(p.steps), len(other.steps))
	return p.part.name == other.part.name && slices.Equal(p.steps[:shared], other.steps[:shared])
}

func (p path) wants() expr.Want {
	switch {
	case p.part.text != nil:
		return expr.WantText
	case p.text == "extra":
		return expr.WantObject
	}
	return expr.WantAny
}

// put returns parent with value at the end of steps, and every other byte as it
// was. It makes objects that are missing or null, and overwrites nothing on the way.
func put(parent bus.JSON, steps []step, value bus.JSON) (bus.JSON, error) {
	if len(steps) == 0 {
		return value, nil
	}
	if len(parent) == 0 || rawjson.Kind(parent) == 'n' {
		parent = bus.JSON("{}")
	}
	next := steps[0]
	switch {
	case next.isIndex && rawjson.Kind(parent) != '[':
		return nil, fmt.Errorf("what should hold the item [%s] is not a list", next.name)
	case !next.isIndex && rawjson.Kind(parent) != '{':
		return nil, fmt.Errorf("what should hold the key %s is not an object", strconv.Quote(next.name))
	}
	end, comma := bytes.IndexByte(parent, '{')+1, ""
	for child := range rawjson.Children(parent) {
		if child.Name == next.name {
			value, err := put(child.Value, steps[1:], value)
			return slices.Concat(parent[:child.End-len(child.Value)], value, parent[child.End:]), err
		}
		end, comma = child.End, ","
	}
	if next.isIndex {
		return nil, errors.New("the list has no item [" + next.name + "]")
	}
	value, err := put(nil, steps[1:], value)
	return slices.Concat(parent[:end], bus.JSON(comma), bus.String(next.name), bus.JSON(":"), value, parent[end:]), err
}
