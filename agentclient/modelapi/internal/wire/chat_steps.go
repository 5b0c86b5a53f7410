package wire

import (
	"bytes"
	"context"
	"slices"
	"strconv"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// deltaPart is a step whose event has yet to be made from its share of a delta.
type deltaPart struct {
	step
	delta object
}

func (c *chatFolder) steps(f frame) (steps []step) {
	chunk := rawjson.ObjectOf(f.Data)
	choices := chunk.Items("choices")
	for _, raw := range choices {
		choice := rawjson.ObjectOf(raw)
		parts, others := splitDelta(choice.Object("delta"))
		texts := 0
		for i := range parts {
			if parts[i].kind == addsText {
				texts++
			}
		}
		if len(others) > 0 || !isBlank(choice, "index delta "+filterResults) {
			rest := step{kind: waits, exclusive: choice.Has("finish_reason"), toolCall: others.Has("function_call")}
			parts = append(parts, deltaPart{rest, others})
		}
		for i := range parts {
			s, own := parts[i].step, choice
			if s.kind != waits || s.slot != "" {
				own = choice.Only(func(m member) bool { return m.Name == "index" || filterResults.has(m.Name) }).With("finish_reason", null)
			}
			if s.frame = f; len(parts) > 1 || len(choices) > 1 {
				s.frame = f.with(chunk.With("choices", rawjson.List(own.With("delta", parts[i].delta.JSON()).JSON())))
			}
			s.item, s.exclusive = c.positions[countOrZero(choice, "index")], s.exclusive || s.kind == addsText && texts == 1
			steps = append(steps, s)
		}
	}
	if steps == nil {
		return []step{{frame: f}}
	}
	return steps
}

// splitDelta takes a delta apart into its role, its texts and its tool calls, in the order in which models make them.
func splitDelta(delta object) (parts []deltaPart, others object) {
	only := func(name string, value bus.JSON) object { return object{}.With(name, value) }
	add := func(slot string, text bus.JSON, share object) {
		if hasText(text) {
			parts = append(parts, deltaPart{step{kind: addsText, slot: slot, text: text}, share})
		}
	}
	take := func(name string) {
		add(name, delta.Get(name), only(name, delta.Get(name)))
		if rawjson.IsString(delta.Get(name)) {
			delta = delta.With(name, nil)
		}
	}
	if delta.Has("role") {
		parts = append(parts, deltaPart{step{slot: "role"}, only("role", delta.Get("role"))})
	}
	delta = delta.With("reasoning_details", mapItems(delta.Get("reasoning_details"), func(_ int, entry object) object {
		const place names = "type id format index text summary"
		name := "text"
		if entry.Has("summary") {
			name = "summary"
		}
		if !hasText(entry.Get(name)) {
			return entry
		}
		add(name+"/"+string(entry.Get("index")), entry.Get(name),
			only("reasoning_details", rawjson.List(entry.Only(func(m member) bool { return place.has(m.Name) }).JSON())))
		if isBlank(entry, place) {
			return nil
		}
		return entry.With(name, emptyText)
	}))
	take("reasoning_content")
	take("reasoning")
	parts = joinCopies(parts)
	for _, raw := range delta.Items("content") {
		parts = append(parts, contentParts(raw)...)
	}
	take("content")
	take("refusal")
	for _, raw := range delta.Items("tool_calls") {
		call := rawjson.ObjectOf(raw)
		index := countOrZero(call, "index")
		s := step{kind: waits, slot: callSlot(int(index)), content: call.With("index", number(index)), toolCall: true, exclusive: true}
		parts = append(parts, deltaPart{s, only("tool_calls", rawjson.List(raw))})
	}
	return parts, delta.Only(func(m member) bool {
		taken := m.Name == "role" || (m.Name == "content" || m.Name == "tool_calls") && rawjson.Kind(m.Value) == '['
		return !taken && !isEmpty(m.Value)
	})
}

// joinCopies keeps together reasoning that a server sends under two names, as clients read whichever an event has.
func joinCopies(parts []deltaPart) (joined []deltaPart) {
	for i := range parts {
		part := &parts[i]
		if n := len(joined) - 1; n >= 0 && part.kind == addsText && bytes.Equal(part.text, joined[n].text) && !joined[n].delta.Has(part.delta[0].Name) {
			joined[n].delta, joined[n].copies = slices.Concat(joined[n].delta, part.delta), append(joined[n].copies, part.slot)
			continue
		}
		joined = append(joined, *part)
	}
	return joined
}

// contentParts reads one entry of Mistral's list: a text, or thinking that holds a list of texts.
func contentParts(raw bus.JSON) (parts []deltaPart) {
	add := func(slot string, leaf object, entry bus.JSON) {
		s := step{kind: holds}
		if leaf.Text("type") == "text" && isBlank(leaf, "type text") && rawjson.IsString(leaf.Get("text")) {
			s = step{kind: addsText, slot: slot, text: leaf.Get("text")}
		}
		if s.kind == holds || hasText(s.text) {
			parts = append(parts, deltaPart{s, object{}.With("content", rawjson.List(entry))})
		}
	}
	entry := rawjson.ObjectOf(raw)
	inner := entry.Items("thinking")
	if inner == nil || !isBlank(entry, "type thinking closed") {
		add("content", entry, raw)
		return parts
	}
	for _, leaf := range inner {
		add("thinking", rawjson.ObjectOf(leaf), entry.With("thinking", rawjson.List(leaf)).JSON())
	}
	return parts
}

func callSlot(index int) string { return "call/" + strconv.Itoa(index) }

// releaseCall sends the tool call that has just ended, if it is whole and the hooks leave it alone.
func (l *live) releaseCall(ctx context.Context, item *liveItem) bool {
	var total sum
	var own, others []step
	for i := range item.waiting {
		if s := &item.waiting[i]; s.slot == "" {
			others = append(others, *s)
		} else if own = append(own, *s); s.slot != callSlot(item.calls) || total.addObject(s.content, new(int)) != nil {
			return false
		}
	}
	if own == nil {
		return true
	}
	call := rawjson.ObjectOf(total.json())
	if rawjson.ObjectOf([]byte(call.Object("function").Text("arguments"))) == nil || !l.leftAlone(ctx, call) {
		return false
	}
	l.send(item, own...)
	item.sent[callSlot(item.calls)], item.waiting = call, others
	item.calls++
	return true
}
