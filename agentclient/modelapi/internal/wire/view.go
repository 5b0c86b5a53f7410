package wire

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// maxMembers bounds the top level of a request, a reply or an event. Real ones have under 50.
const maxMembers = 256

// parse checks a document and returns its top level.
func parse(raw []byte) (object, error) {
	if err := bus.CheckJSON(raw); err != nil {
		return nil, err
	}
	o := rawjson.ObjectOf(raw)
	switch {
	case o == nil:
		return nil, errors.New("it is not a JSON object")
	case len(o) > maxMembers:
		return nil, fmt.Errorf("it has more than %d members", maxMembers)
	}
	return o, nil
}

// shows reports whether hooks see a member. It goes by a list of what is left out,
// so that a member that a provider adds tomorrow is checked too.
func shows(m member, leftOut names) bool {
	kind := m.Value[0]
	return (kind == '"' || kind == '{' || kind == '[') && !leftOut.has(m.Name)
}

// view returns the members that hooks see.
func view(whole object, leftOut names) object {
	return whole.Only(func(m member) bool { return shows(m, leftOut) })
}

// merge returns whole with its view replaced by changed.
func merge(whole object, leftOut names, changed object) (object, error) {
	merged := make(object, 0, len(whole))
	for _, m := range whole {
		if shows(m, leftOut) {
			value := changed.Get(m.Name)
			if value == nil {
				continue
			}
			if !same(value, m.Value) {
				m.Value = value
			}
		}
		merged = append(merged, m)
	}
	for _, m := range changed {
		i := slices.IndexFunc(whole, func(was member) bool { return was.Name == m.Name })
		switch {
		case i >= 0 && shows(whole[i], leftOut):
		case leftOut.has(m.Name):
			return nil, fmt.Errorf("%q is not open to hooks", m.Name)
		default:
			merged = merged.With(m.Name, m.Value)
		}
	}
	return merged, nil
}

// refresh brings a partial copy of a reply up to date with what hooks changed.
func refresh(partial, was, now object) object {
	for _, m := range was {
		if value := now.Get(m.Name); !same(value, m.Value) {
			partial = partial.Replacing(m.Name, value)
		}
	}
	return partial
}

// mapItems rewrites the objects in a list, and drops those for which change returns nil.
// A list in which nothing changes is returned as it was written.
func mapItems(raw bus.JSON, change func(i int, item object) object) bus.JSON {
	var kept []bus.JSON
	changed := false
	for i, item := range rawjson.Items(raw) {
		if was := rawjson.ObjectOf(item); was != nil {
			now := change(i, was)
			if now == nil {
				changed = true
				continue
			}
			if text := now.JSON(); !same(text, item) {
				item, changed = text, true
			}
		}
		kept = append(kept, item)
	}
	if !changed {
		return raw
	}
	return rawjson.List(kept...)
}

// objectAt returns nil past the end of items.
func objectAt(items []bus.JSON, i int) object {
	if i >= len(items) {
		return nil
	}
	return rawjson.ObjectOf(items[i])
}
