package wire

import (
	"errors"
	"slices"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

const (
	responseFailed = "response.failed"
	// itemEvents are the subjects of the events that build an item: response.<subject>.<stage>.
	itemEvents names = "output_item content_part output_text output_text.annotation refusal function_call_arguments " +
		"custom_tool_call_input mcp_call_arguments code_interpreter_call_code reasoning_text reasoning_summary_part reasoning_summary_text"
	eventPlace names = "type item_id obfuscation partial_image_b64"
	// eventCopies hold a piece or a copy of what the finished item holds.
	eventCopies names = " item part delta text refusal arguments name input code annotation logprobs"
)

// responsesFolder takes the reply from the last event, which holds all of it.
type responsesFolder struct {
	state
	response object
	// done are the items of output_item.done, and items is how many have had an event.
	done  []bus.JSON
	items int
	// texts are the deltas joined, to make sure that the reply holds them.
	texts    map[textKey]*pieces
	sequence sequence
}

type textKey struct {
	item    int
	subject string
	part    int64
}

func (r *responsesFolder) add(f *frame, data object) error {
	f.known = eventPlace
	kind := kindOf(f, data)
	switch kind {
	case "response.created", "response.queued", "response.in_progress":
		f.known += " response"
		return nil
	case "response.completed", "response.incomplete", responseFailed:
		if r.ended || data.Object("response") == nil {
			return errors.New("it ends the response a second time, or holds none")
		}
		f.known += " response"
		r.response = data.Object("response")
		r.usage = r.response.Object("usage")
		if kind == responseFailed {
			const brief names = "id object created_at model status error usage"
			failed := r.response.Only(func(m member) bool { return brief.has(m.Name) }).With("output", emptyList)
			return &Failure{data.With("response", failed.JSON()).JSON()}
		}
		r.ended, f.ends = true, true
		return nil
	}
	subject, stage := subjectAndStage(kind)
	return r.addToItem(f, data, subject, stage)
}

func (r *responsesFolder) addToItem(f *frame, data object, subject, stage string) error {
	index, ok := countOf(data, "output_index")
	builds := itemEvents.has(subject)
	switch {
	case !ok && !builds:
		return nil
	case !ok:
		index = int64(len(r.done))
	case index > int64(r.items)+maxMembers:
		return errors.New("its output_index is far past the items so far")
	}
	f.item, r.items = int(index), max(r.items, int(index)+1)
	if !builds {
		return nil
	}
	f.known = eventPlace + eventCopies
	switch {
	case subject == "output_item" && stage == ".done":
		r.done = append(r.done, make([]bus.JSON, max(f.item+1-len(r.done), 0))...)
		r.done[f.item] = data.Get("item")
	case stage == ".delta":
		key := textKey{f.item, subject, countOrZero(data, "content_index") + countOrZero(data, "summary_index")}
		if r.texts[key] == nil {
			r.texts[key] = new(pieces)
		}
		r.texts[key].add(data.Get("delta"))
		r.generated += max(len(data.Get("delta"))-len(emptyText), 0)
	}
	return nil
}

func (r *responsesFolder) reply() (object, []int, error) {
	// Some servers leave the items out of the last event.
	items := r.response.Items("output")
	if len(items) < len(r.done) {
		items = r.done
	}
	if len(items) < r.items || slices.ContainsFunc(items, func(item bus.JSON) bool { return rawjson.ObjectOf(item) == nil }) {
		return nil, nil, errors.New("an output item was never finished")
	}
	held := make([]map[string]bool, len(items))
	for i, item := range items {
		held[i] = textsOf(rawjson.ObjectOf(item))
	}
	var unseen []int
	for i, item := range r.done {
		// These two hold no text, and may differ from one copy of an item to the next.
		for text := range textsOf(rawjson.ObjectOf(item).With("encrypted_content", nil).With("status", nil)) {
			if !held[i][text] {
				unseen = append(unseen, i)
			}
		}
	}
	for key, text := range r.texts {
		if len(*text) > 0 && !held[key.item][bus.Text(text.json())] {
			unseen = append(unseen, key.item)
		}
	}
	return r.response.With("output", rawjson.List(items...)), unseen, nil
}

// textsOf returns the strings of an item and of its parts.
func textsOf(item object) map[string]bool {
	members := slices.Clone(item)
	for _, part := range append(item.Items("content"), item.Items("summary")...) {
		members = append(members, rawjson.ObjectOf(part)...)
	}
	texts := map[string]bool{}
	for _, m := range members {
		if rawjson.IsString(m.Value) {
			texts[bus.Text(m.Value)] = true
		}
	}
	return texts
}

func (r *responsesFolder) render(index int, item object) []frame { return renderItem(index, item) }

func (r *responsesFolder) numbered(frames []frame) []frame { return r.sequence.numbered(frames) }

func (r *responsesFolder) rewrite(frames []frame, was, now object, changed []bool, rendered [][]frame) []frame {
	return replaceItems(frames, changed, rendered, func(f frame) frame {
		data := rawjson.ObjectOf(f.Data)
		response := data.Object("response")
		if response == nil || !f.known.has("response") {
			return f
		}
		fresh := refresh(response, was, now)
		if output := response.Get("output"); len(rawjson.Items(output)) == 0 {
			fresh = fresh.With("output", output)
		}
		if same(fresh.JSON(), data.Get("response")) {
			return f
		}
		return f.with(data.With("response", fresh.JSON()))
	})
}

// unnumbered stands for the sequence number of a new event.
const unnumbered = -1

// sequence is the least number that the next event may have.
type sequence int64

// numbered numbers new events, and of the others only those that would be out of order.
func (s *sequence) numbered(frames []frame) []frame {
	for i, f := range frames {
		data := rawjson.ObjectOf(f.Data)
		if !data.Has("sequence_number") {
			continue
		}
		n, ok := countOf(data, "sequence_number")
		if next := int64(*s); !ok || n < next {
			n, frames[i] = next, f.with(data.With("sequence_number", number(next)))
		}
		*s = sequence(n + 1)
	}
	return frames
}

func responseEvent(kind string, members object) frame {
	return newFrame(slices.Concat(typed("response."+kind).With("sequence_number", number(unnumbered)), members))
}

// renderText returns the delta and the done event of one text, which is the member name of whole.
func renderText(subject string, place, whole object, name string) []frame {
	if subject == "output_text" {
		place = place.With("logprobs", emptyList)
	}
	text := whole.Get(name)
	if !rawjson.IsString(text) {
		return nil
	}
	return []frame{responseEvent(subject+".delta", place.With("delta", text)), responseEvent(subject+".done", place.With(name, text))}
}

func renderPart(subject string, place, part object) []frame {
	kind, name := part.Text("type"), "text"
	switch kind {
	case "refusal":
		name = "refusal"
	case "summary_text":
		kind = "reasoning_summary_text"
	}
	empty := part.Replacing(name, emptyText).Replacing("annotations", emptyList).Replacing("logprobs", emptyList)
	frames := []frame{responseEvent(subject+".added", place.With("part", empty.JSON()))}
	if itemEvents.has(kind) {
		frames = append(frames, renderText(kind, place, part, name)...)
	}
	return append(frames, responseEvent(subject+".done", place.With("part", part.JSON())))
}

func renderItem(index int, item object) []frame {
	at := object{}.With("output_index", number(index))
	place := at.With("item_id", item.Get("id"))
	start := item.Replacing("status", bus.String("in_progress"))
	var middle []frame
	text := func(subject, name string) {
		start, middle = start.Replacing(name, emptyText), renderText(subject, place, item, name)
	}
	parts := func(subject, name string) {
		start = start.Replacing(name, emptyList)
		for i, part := range item.Items(name) {
			middle = append(middle, renderPart(subject, place.With(name+"_index", number(i)), rawjson.ObjectOf(part))...)
		}
	}
	switch item.Text("type") {
	case "message", "reasoning":
		parts("reasoning_summary_part", "summary")
		parts("content_part", "content")
	case "function_call":
		text("function_call_arguments", "arguments")
	case "mcp_call":
		text("mcp_call_arguments", "arguments")
	case "custom_tool_call":
		text("custom_tool_call_input", "input")
	case "code_interpreter_call":
		text("code_interpreter_call_code", "code")
	}
	return slices.Concat([]frame{responseEvent("output_item.added", at.With("item", start.JSON()))}, middle,
		[]frame{responseEvent("output_item.done", at.With("item", item.JSON()))})
}

func renderResponse(_ *Request, reply object) []frame {
	start := reply.With("status", bus.String("in_progress")).With("output", emptyList).With("usage", null)
	first := object{}.With("response", start.JSON())
	frames := []frame{responseEvent("created", first), responseEvent("in_progress", first)}
	for i, item := range reply.Items("output") {
		frames = append(frames, renderItem(i, rawjson.ObjectOf(item))...)
	}
	last := "completed"
	if reply.Text("status") == "incomplete" {
		last = "incomplete"
	}
	return new(sequence).numbered(append(frames, responseEvent(last, object{}.With("response", reply.JSON()))))
}
