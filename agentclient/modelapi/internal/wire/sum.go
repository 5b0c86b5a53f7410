package wire

import (
	"errors"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// sum adds up Chat Completions deltas as the SDKs do: text is joined, and list
// entries with one index are one entry. It knows few names, so that members that
// other servers add, such as reasoning_content, are joined too.
type sum struct {
	// kind is the first byte of a string, an object or a list, or else zero.
	kind   byte
	scalar bus.JSON
	text   pieces
	names  []string
	// parts are an object's members or a list's entries, and byKey finds them by name or index.
	parts []*sum
	byKey map[string]*sum
}

// labels may be sent again with each delta, and are not joined.
const labels names = "role id type name finish_reason native_finish_reason format"

// filterResults are Azure's verdicts on the text so far, of which the last stands.
const filterResults names = "content_filter_results content_filter_result content_filter_offsets"

// textEntries are the types of list entries that, with no index, continue the entry before them.
const textEntries names = "text thinking reasoning.text reasoning.summary"

func textPart(text bus.JSON) bus.JSON { return typed("text").With("text", text).JSON() }

var errKindChanged = errors.New("a member changes its kind from one delta to the next")

func (s *sum) become(kind byte) error {
	if s.kind != kind && (len(s.text) > 0 || len(s.parts) > 0) {
		return errKindChanged
	}
	s.kind = kind
	return nil
}

// add counts the bytes of text that it joins in generated.
func (s *sum) add(name string, value bus.JSON, generated *int) error {
	switch value[0] {
	case '{':
		if !filterResults.has(name) {
			return s.addObject(rawjson.ObjectOf(value), generated)
		}
		if s.scalar == nil || !same(value, noMembers) {
			s.scalar = value
		}
	case '[':
		return s.addList(s.withTextAsPart(name, rawjson.Items(value)), generated)
	case '"':
		if s.kind != 0 && len(value) == len(emptyText) || labels.has(name) && s.repeats(value) {
			return nil
		}
		if name == "content" && s.kind == '[' {
			return s.addList([]bus.JSON{textPart(value)}, generated)
		}
		if err := s.become('"'); err != nil {
			return err
		}
		s.text.add(value)
		*generated += len(value) - len(emptyText)
	default:
		if s.scalar == nil || value[0] != 'n' {
			s.scalar = value
		}
	}
	return nil
}

// withTextAsPart moves the content so far to the front of parts, as Mistral switches between a string and a list.
func (s *sum) withTextAsPart(name string, parts []bus.JSON) []bus.JSON {
	if name == "content" && len(s.text) > 0 {
		parts, s.text = append([]bus.JSON{textPart(s.text.json())}, parts...), nil
	}
	return parts
}

func (s *sum) repeats(text bus.JSON) bool {
	return s.kind == '"' && rawjson.IsString(text) && string(s.text) == string(text[1:len(text)-1])
}

func (s *sum) hasText(name string) bool { return s.byKey[name] != nil && len(s.byKey[name].text) > 0 }

func (s *sum) newPart(key string) *sum {
	if s.byKey == nil {
		s.byKey = map[string]*sum{}
	}
	part := &sum{}
	s.parts, s.byKey[key] = append(s.parts, part), part
	return part
}

func (s *sum) addObject(delta object, generated *int) error {
	if err := s.become('{'); err != nil {
		return err
	}
	for _, m := range delta {
		part := s.byKey[m.Name]
		if part == nil {
			part, s.names = s.newPart(m.Name), append(s.names, m.Name)
		}
		count := generated
		if m.Name == "logprobs" || labels.has(m.Name) {
			count = new(int)
		}
		if err := part.add(m.Name, m.Value, count); err != nil {
			return err
		}
	}
	return nil
}

func (s *sum) addList(entries []bus.JSON, generated *int) error {
	if err := s.become('['); err != nil {
		return err
	}
	for _, raw := range entries {
		entry := rawjson.ObjectOf(raw)
		part := s.partFor(entry)
		if part == nil {
			s.parts = append(s.parts, &sum{scalar: raw})
			continue
		}
		if err := part.addObject(entry, generated); err != nil {
			return err
		}
	}
	return nil
}

// partFor returns the entry that a delta's entry adds to, or nil if it stands alone.
func (s *sum) partFor(entry object) *sum {
	kind := entry.Text("type")
	if !entry.Has("index") && !entry.Has("function") {
		switch part := s.byKey[kind]; {
		case !textEntries.has(kind):
			return nil
		case part != nil && part == s.parts[len(s.parts)-1]:
			return part
		}
		return s.newPart(kind)
	}
	key := string(number(countOrZero(entry, "index")))
	if reasoningBlocks.has(kind) {
		key += kind // OpenRouter numbers each type of entry apart.
	}
	// Some servers give every tool call the same index, or none.
	part := s.byKey[key]
	if part == nil || entry.Text("id") != "" && part.hasText("id") && !part.byKey["id"].repeats(entry.Get("id")) {
		return s.newPart(key)
	}
	return part
}

func (s *sum) json() bus.JSON {
	switch s.kind {
	case '"':
		return s.text.json()
	case '{':
		o := make(object, len(s.parts))
		for i, part := range s.parts {
			o[i] = rawjson.NewMember(s.names[i], part.json())
		}
		return o.JSON()
	case '[':
		entries := make([]bus.JSON, len(s.parts))
		for i, part := range s.parts {
			entries[i] = part.json()
		}
		return rawjson.List(entries...)
	}
	return s.scalar
}
