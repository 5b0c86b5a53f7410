package wire

import (
	"slices"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// step is what an event, or one part of an event, means for a live stream.
type step struct {
	frame
	kind stepKind
	// slot names what the step gives the caller, among the steps of its item.
	slot string
	// content is what the hooks must have seen before the step goes.
	content object
	// text is the JSON string that the step adds. The event repeats it in the slots of copies.
	text   bus.JSON
	copies []string
	// render makes the events of content anew, for a step that completes it.
	render func(content object) []frame
	// closes is the slot of the one text that the step completes, or "" if it completes its item.
	closes string
	// toolCall marks the start of a call that the caller is to make.
	toolCall bool
	// exclusive says that the item's other slots have ended, in an API that has no event for that.
	exclusive bool
}

type stepKind int

const (
	// A step of the zero kind goes at once, if hooks leave its content alone.
	_ stepKind = iota
	// addsText goes as far as hooks release its text.
	addsText
	// waits goes when its item is complete, as it may give away a text or be part of a value.
	waits
	// completes ends an item or a part of one.
	completes
	// holds waits for the after event, with all that follows it.
	holds
)

// mapTexts rewrites the model's texts in an event or an item of any API. It skips those that are empty.
func mapTexts(o object, change func(text bus.JSON) bus.JSON) object {
	const holders names = "choices delta content text refusal thinking summary reasoning reasoning_content reasoning_details"
	o = slices.Clone(o)
	for i, m := range o {
		switch {
		case !holders.has(m.Name):
		case hasText(m.Value):
			o[i].Value = change(m.Value)
		case rawjson.IsObject(m.Value):
			o[i].Value = mapTexts(rawjson.ObjectOf(m.Value), change).JSON()
		default:
			o[i].Value = mapItems(m.Value, func(_ int, item object) object { return mapTexts(item, change) })
		}
	}
	return o
}

func hasText(value bus.JSON) bool { return rawjson.IsString(value) && len(value) > len(emptyText) }

// withText returns an event that adds text in place of its own.
func (f frame) withText(text bus.JSON) frame {
	return f.with(mapTexts(rawjson.ObjectOf(f.Data), func(bus.JSON) bus.JSON { return text }))
}

// opening is the step that starts content. Text in it would be continued by deltas, so it cannot be decided alone.
func opening(f frame, slot string, content object) step {
	s := step{frame: f, slot: slot, content: content}
	mapTexts(content, func(text bus.JSON) bus.JSON {
		s.kind = holds
		return text
	})
	return s
}

// isBlank reports whether all members of o, other than those named, hold nothing.
func isBlank(o object, but names) bool {
	return !slices.ContainsFunc(o, func(m member) bool { return !but.has(m.Name) && !isEmpty(m.Value) })
}

func isEmpty(value bus.JSON) bool {
	switch rawjson.Kind(value) {
	case '{', '[':
		for child := range rawjson.Children(value) {
			if !isEmpty(child.Value) {
				return false
			}
		}
		return true
	case '"':
		return !hasText(value)
	}
	return value == nil || rawjson.Kind(value) == 'n'
}
