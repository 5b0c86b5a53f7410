package wire

import (
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

const (
	textSubjects     names = "output_text refusal reasoning_text reasoning_summary_text"
	argumentSubjects names = "function_call_arguments custom_tool_call_input mcp_call_arguments code_interpreter_call_code"
)

// subjectAndStage takes apart an event's type, response.<subject>.<stage>.
func subjectAndStage(kind string) (subject, stage string) {
	dot := max(strings.LastIndexByte(kind, '.'), 0)
	return strings.TrimPrefix(kind[:dot], "response."), kind[dot:]
}

func (r *responsesFolder) steps(f frame) []step {
	data := rawjson.ObjectOf(f.Data)
	kind := kindOf(&f, data)
	subject, stage := subjectAndStage(kind)
	list := "content"
	if strings.HasPrefix(subject, "reasoning_summary") {
		list = "summary"
	}
	part := list + "/" + string(number(countOrZero(data, list+"_index")))
	s := step{frame: f, kind: waits, slot: kind + "/" + part}
	isPart := subject == "content_part" || subject == "reasoning_summary_part"
	switch item := data.Object("item"); {
	case f.item == noItem:
		s = step{frame: f, content: view(data.Object("response"), responsesEnvelope)}
	case !itemEvents.has(subject):
		s = step{frame: f}
	case subject == "output_item" && stage == ".added":
		s = opening(f, s.slot, item)
		s.toolCall = argumentsOf(item) != ""
	case subject == "output_item" && stage == ".done":
		s.kind, s.content, s.toolCall = completes, item, argumentsOf(item) != ""
		s.render = func(item object) []frame { return renderItem(f.item, item) }
		if !r.holdsItsArguments(f.item, item) {
			s.kind = holds
		}
	case isPart && stage == ".added":
		s = opening(f, s.slot, data.Object("part"))
	case isPart && stage == ".done":
		s.kind, s.closes, s.content = completes, part, object{}.With("content", rawjson.List(data.Object("part").JSON()))
		place := data.Only(func(m member) bool { return m.Name == "item_id" || strings.HasSuffix(m.Name, "_index") })
		s.render = func(item object) []frame { return renderPart(subject, place, objectAt(item.Items("content"), 0)) }
	case textSubjects.has(subject) && stage == ".delta" && hasText(data.Get("delta")):
		return textSteps(f, data, part)
	case stage == ".delta":
		s.slot = ""
	}
	return []step{s}
}

// textSteps sets a delta's logprobs aside until its text is known to be unchanged.
func textSteps(f frame, data object, slot string) []step {
	text := step{frame: f, kind: addsText, slot: slot, text: data.Get("delta")}
	if isEmpty(data.Get("logprobs")) {
		return []step{text}
	}
	text.frame = f.with(data.With("logprobs", emptyList))
	return []step{text, {frame: f.with(data.With("delta", emptyText)), kind: waits}}
}

// holdsItsArguments reports whether a finished item has what its deltas gave, so that it can be decided in their place.
func (r *responsesFolder) holdsItsArguments(index int, item object) bool {
	for subject := range strings.SplitSeq(string(argumentSubjects), " ") {
		if text := r.texts[textKey{index, subject, 0}]; text != nil && len(*text) > 0 && !textsOf(item)[bus.Text(text.json())] {
			return false
		}
	}
	return true
}
