package rawjson

import (
	"bytes"
	"slices"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/outline"
)

// Object is a JSON object that keeps its members' order, spelling and spacing,
// and its repeated keys. Its methods never change it: they return copies.
type Object []Member

// NewMember returns a member that was not read from anywhere.
func NewMember(name string, value bus.JSON) Member { return Member{Name: name, Value: value} }

// ObjectOf returns nil for anything but one object.
func ObjectOf(text []byte) Object {
	if !IsObject(text) {
		return nil
	}
	o := make(Object, 0, 8)
	if !scan(text, outline.Of(text), func(m Member) bool { o = append(o, m); return true }) {
		return nil
	}
	return o
}

// Items returns nil for anything but one list.
func Items(text []byte) []bus.JSON {
	items := []bus.JSON{}
	if Kind(text) != '[' || !scan(text, outline.Of(text), func(m Member) bool { items = append(items, m.Value); return true }) {
		return nil
	}
	return items
}

// List returns a list of items.
func List(items ...bus.JSON) bus.JSON {
	out := bus.JSON("[")
	for i, item := range items {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, item...)
	}
	return append(out, ']')
}

func (o Object) index(name string) int {
	for i := range o {
		if o[i].Name == name {
			return i
		}
	}
	return -1
}

// Get returns a member as it is written, or nil if it is absent.
func (o Object) Get(name string) bus.JSON {
	if i := o.index(name); i >= 0 {
		return o[i].Value
	}
	return nil
}

// NonNull returns a member, or nil if it is absent or null.
func (o Object) NonNull(name string) bus.JSON {
	for i := range o {
		if o[i].Name == name && Kind(o[i].Value) != 'n' {
			return o[i].Value
		}
	}
	return nil
}

// Has reports whether a member is there and not null.
func (o Object) Has(name string) bool { return o.NonNull(name) != nil }

// Object returns nil for a member that is not an object.
func (o Object) Object(name string) Object { return ObjectOf(o.NonNull(name)) }

// Items returns nil for a member that is not a list.
func (o Object) Items(name string) []bus.JSON { return Items(o.NonNull(name)) }

// Text returns "" for a member that is not a string.
func (o Object) Text(name string) string {
	if value := o.NonNull(name); IsString(value) {
		return bus.Text(value)
	}
	return ""
}

// With sets a member, or removes it if value is nil. Repeats of its key go.
func (o Object) With(name string, value bus.JSON) Object {
	at := o.index(name)
	switch {
	case at < 0 && value == nil:
		return o
	case at < 0:
		return append(slices.Clip(o), NewMember(name, value))
	}
	rest := o.Only(func(m Member) bool { return m.Name != name })
	if value == nil {
		return rest
	}
	changed := o[at]
	changed.Value = value
	return slices.Insert(rest, at, changed)
}

// Replacing is With, for a member that is there and not null.
func (o Object) Replacing(name string, value bus.JSON) Object {
	if !o.Has(name) {
		return o
	}
	return o.With(name, value)
}

// Renamed gives a member another name. It reports false if there is no such member, or the name is taken.
func (o Object) Renamed(from, to string) (Object, bool) {
	at := o.index(from)
	if at < 0 || o.index(to) >= 0 {
		return o, false
	}
	o = slices.Clone(o)
	m := &o[at]
	if m.Name = to; m.head != nil {
		m.head = slices.Concat(m.head[:bytes.IndexByte(m.head, '"')], bus.String(to), m.head[bytes.LastIndexByte(m.head, '"')+1:])
	}
	return o, true
}

// Only returns the members that keep accepts.
func (o Object) Only(keep func(Member) bool) Object {
	return slices.DeleteFunc(slices.Clone(o), func(m Member) bool { return !keep(m) })
}

// JSON writes the object.
func (o Object) JSON() bus.JSON {
	size := len("{}")
	for _, m := range o {
		size += max(len(m.head), len(m.Name)+len(`"":`)) + len(m.Value) + len(m.tail) + len(",")
	}
	out := append(make([]byte, 0, size), '{')
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		if m.head == nil {
			out = append(append(out, bus.String(m.Name)...), ':')
		}
		out = append(append(append(out, m.head...), m.Value...), m.tail...)
	}
	return append(out, '}')
}
