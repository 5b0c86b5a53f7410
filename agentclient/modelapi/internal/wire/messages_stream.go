package wire

import (
	"errors"
	"slices"
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

type messagesFolder struct {
	state
	message object
	blocks  []*block
	// early counts the blocks that came whole in message_start.
	early int
}

// block is a content block as it starts, and what its deltas add.
type block struct {
	start                                object
	text, thinking, signature, inputJSON pieces
	citations                            []bus.JSON
}

func (m *messagesFolder) add(f *frame, data object) error {
	f.known = "type"
	kind := kindOf(f, data)
	switch kind {
	case "message_start":
		if m.message != nil || len(m.blocks) > 0 || data.Object("message") == nil {
			return errors.New("message_start is out of place or has no message")
		}
		f.known, m.message = "type message", data.Object("message")
		m.usage = m.message.Object("usage")
		for _, raw := range m.message.Items("content") {
			m.blocks = append(m.blocks, &block{start: rawjson.ObjectOf(raw)})
		}
		m.early = len(m.blocks)
	case "message_delta":
		f.known, f.ends = "type delta usage context_management input_transformations", true
		return m.addMessageDelta(data)
	case "message_stop":
		m.ended, f.ends = true, true
	case "content_block_start":
		if index, ok := countOf(data, "index"); !ok || index != int64(len(m.blocks)) || data.Object("content_block") == nil {
			return errors.New("a content block starts out of order or is not an object")
		}
		f.known, f.item = "type content_block", len(m.blocks)
		m.blocks = append(m.blocks, &block{start: data.Object("content_block")})
	case "content_block_delta", "content_block_stop":
		index, ok := countOf(data, "index")
		if !ok || index < int64(m.early) || index >= int64(len(m.blocks)) {
			return errors.New("it is for a content block that has not started")
		}
		f.item = int(index)
		if delta := data.Object("delta"); kind == "content_block_delta" && m.addBlockDelta(m.blocks[index], delta) {
			f.known = "type delta"
		}
	}
	return nil
}

func (m *messagesFolder) addMessageDelta(data object) error {
	delta, usage := data.Object("delta"), data.Object("usage")
	if m.message == nil || delta.Get("content") != nil || max(len(m.message)+len(delta), len(m.usage)+len(usage)) > maxMembers {
		return errors.New("message_delta is out of place or has members that it should not")
	}
	for _, part := range delta {
		m.message = m.message.With(part.Name, part.Value)
	}
	if usage.Has("output_tokens") {
		m.generated, m.finalUsage = 0, delta.Has("stop_reason")
	}
	// The counts are totals so far, and one that is null stays as it was.
	for _, part := range usage {
		if usage.Has(part.Name) {
			m.usage = m.usage.With(part.Name, part.Value)
		}
	}
	return nil
}

// addBlockDelta reports whether the delta is of a known type.
func (m *messagesFolder) addBlockDelta(b *block, delta object) bool {
	join := func(to *pieces, name string) {
		m.generated -= len(*to)
		to.add(delta.Get(name))
		m.generated += len(*to)
	}
	switch delta.Text("type") {
	case "text_delta":
		join(&b.text, "text")
	case "thinking_delta":
		join(&b.thinking, "thinking")
	case "input_json_delta":
		join(&b.inputJSON, "partial_json")
	case "signature_delta":
		b.signature.add(delta.Get("signature"))
	case "citations_delta":
		if delta.Has("citation") {
			b.citations = append(b.citations, delta.Get("citation"))
		}
	case "compaction_delta":
		b.start = b.start.With("content", delta.Get("content")).With("encrypted_content", delta.Get("encrypted_content"))
	default:
		return false
	}
	return true
}

func (b *block) whole() object {
	whole := b.start
	join := func(name string, rest pieces) {
		if len(rest) > 0 {
			var text pieces
			text.add(whole.Get(name))
			text = append(text, rest...)
			whole = whole.With(name, text.json())
		}
	}
	join("text", b.text)
	join("thinking", b.thinking)
	join("signature", b.signature)
	if len(b.citations) > 0 {
		whole = whole.With("citations", rawjson.List(append(whole.Items("citations"), b.citations...)...))
	}
	if len(b.inputJSON) > 0 {
		// Input that max_tokens cut short is not JSON, and stays a string.
		input := b.inputJSON.json()
		if parsed := bus.JSON(bus.Text(input)); bus.CheckJSON(parsed) == nil && rawjson.ObjectOf(parsed) != nil {
			input = rawjson.ObjectOf(parsed).JSON()
		}
		whole = whole.With("input", input)
	}
	return whole
}

func (m *messagesFolder) reply() (object, []int, error) {
	if m.message == nil {
		return nil, nil, errors.New("it has no message_start")
	}
	blocks := make([]bus.JSON, len(m.blocks))
	var unseen []int
	for i, b := range m.blocks {
		blocks[i] = b.whole().JSON()
		if len(b.inputJSON) > 0 && len(b.start.Object("input")) > 0 {
			unseen = append(unseen, i)
		}
	}
	return m.message.With("content", rawjson.List(blocks...)).With("usage", m.usage.JSON()), unseen, nil
}

func (m *messagesFolder) steps(f frame) []step {
	data := rawjson.ObjectOf(f.Data)
	s := step{frame: f}
	switch delta := data.Object("delta"); kindOf(&f, data) {
	case "message_start":
		if s.content = view(data.Object("message"), messagesEnvelope); m.early > 0 {
			s.kind = holds
		}
	case "content_block_start":
		s = opening(f, "start", data.Object("content_block"))
		s.toolCall = isToolUse(s.content)
	case "content_block_delta":
		s.kind = waits
		if name := strings.TrimSuffix(delta.Text("type"), "_delta"); (name == "text" || name == "thinking") && hasText(delta.Get(name)) {
			s.kind, s.slot, s.text = addsText, name, delta.Get(name)
		}
	case "content_block_stop":
		s.kind, s.content = completes, m.blocks[f.item].whole()
		s.render = func(block object) []frame { return renderBlock(f.item, block) }
	}
	return []step{s}
}

func (m *messagesFolder) render(index int, block object) []frame { return renderBlock(index, block) }

func (m *messagesFolder) rewrite(frames []frame, was, now object, changed []bool, rendered [][]frame) []frame {
	blocks := now.Items("content")
	was = was.With("content", nil)
	return replaceItems(frames, changed, rendered, func(f frame) frame {
		data := rawjson.ObjectOf(f.Data)
		name := map[string]string{"message_start": "message", "message_delta": "delta"}[kindOf(&f, data)]
		if name == "" || data.Object(name) == nil {
			return f
		}
		part := refresh(data.Object(name), was, now)
		if slices.Contains(changed[:m.early], true) {
			part = part.Replacing("content", rawjson.List(blocks[:m.early]...))
		}
		if same(part.JSON(), data.Get(name)) {
			return f
		}
		return f.with(data.With(name, part.JSON()))
	})
}

func renderBlock(index int, whole object) []frame {
	start := whole
	var deltas []object
	move := func(kind, name string) {
		if rawjson.IsString(whole.Get(name)) {
			start, deltas = start.With(name, emptyText), append(deltas, typed(kind).With(name, whole.Get(name)))
		}
	}
	switch kind, input := whole.Text("type"), whole.Get("input"); {
	case kind == "text":
		for _, citation := range whole.Items("citations") {
			start, deltas = start.With("citations", emptyList), append(deltas, typed("citations_delta").With("citation", citation))
		}
		move("text_delta", "text")
	case kind == "thinking":
		move("thinking_delta", "thinking")
		move("signature_delta", "signature")
	case kind == "compaction":
		start = start.Replacing("content", null).Replacing("encrypted_content", null)
		deltas = append(deltas, typed("compaction_delta").With("content", whole.Get("content")).
			With("encrypted_content", whole.Get("encrypted_content")))
	case input != nil:
		start = start.With("input", noMembers)
		deltas = append(deltas, typed("input_json_delta").With("partial_json", bus.String(bus.Text(input))))
	}
	at := func(kind string) object { return typed(kind).With("index", number(index)) }
	frames := []frame{newFrame(at("content_block_start").With("content_block", start.JSON()))}
	for _, delta := range deltas {
		frames = append(frames, newFrame(at("content_block_delta").With("delta", delta.JSON())))
	}
	return append(frames, newFrame(at("content_block_stop")))
}

func renderMessage(_ *Request, reply object) []frame {
	const ending names = "stop_reason stop_sequence stop_details"
	start, delta := reply.With("content", emptyList), reply.Only(func(m member) bool { return ending.has(m.Name) })
	for _, m := range delta {
		start = start.With(m.Name, null)
	}
	frames := []frame{newFrame(typed("message_start").With("message", start.JSON()))}
	for i, raw := range reply.Items("content") {
		frames = append(frames, renderBlock(i, rawjson.ObjectOf(raw))...)
	}
	return append(frames,
		newFrame(typed("message_delta").With("delta", delta.JSON()).With("usage", reply.Get("usage"))),
		newFrame(typed("message_stop")))
}
