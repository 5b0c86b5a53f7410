package wire

import (
	"bytes"
	"errors"
	"slices"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
	"github.com/hookrail/hookrail/bus/unstable/sse"
)

type chatFolder struct {
	state
	hideUsage bool

	envelope object
	choices  []*sum
	// positions finds a choice by its index, and unfinished counts those with no finish_reason yet.
	positions  map[int64]int
	unfinished int
}

func (c *chatFolder) add(f *frame, chunk object) error {
	f.known = chatEnvelope + " choices"
	choices := chunk.Items("choices")
	if choices == nil && chunk.Has("choices") {
		return errors.New(`"choices" is not a list`)
	}
	f.hidden = c.hideUsage && len(choices) == 0 && chunk.Has("usage")
	if c.envelope == nil && len(choices) > 0 {
		c.envelope = chunkEnvelope(chunk)
	}
	for _, raw := range choices {
		if err := c.addChoice(rawjson.ObjectOf(raw)); err != nil {
			return err
		}
	}
	c.complete = len(c.choices) > 0 && c.unfinished == 0
	f.ends = c.complete
	if usage := chunk.Object("usage"); len(usage) > 0 {
		c.usage, c.generated, c.finalUsage = usage, 0, c.complete
	}
	return nil
}

func (c *chatFolder) addChoice(choice object) error {
	if choice == nil {
		return errors.New("a choice is not an object")
	}
	index := countOrZero(choice, "index")
	if _, ok := c.positions[index]; !ok {
		c.positions[index], c.choices = len(c.choices), append(c.choices, &sum{})
		c.unfinished++
	}
	total := c.choices[c.positions[index]]
	if choice.Text("finish_reason") != "" && !total.hasText("finish_reason") {
		c.unfinished--
	}
	return total.addObject(choice, &c.generated)
}

func chunkEnvelope(chunk object) object {
	return chunk.Only(func(m member) bool { return chatEnvelope.has(m.Name) && m.Name != "usage" })
}

func (c *chatFolder) reply() (object, []int, error) {
	choices := make([]bus.JSON, len(c.choices))
	var unseen []int
	for i, total := range c.choices {
		choice := rawjson.ObjectOf(total.json())
		if choice.Has("message") && choice.Has("delta") {
			// Some servers repeat the text so far in a message of their own.
			unseen = append(unseen, i)
		}
		if delta := choice.Get("delta"); delta != nil {
			choice = choice.With("delta", nil).With("message", delta)
		}
		choices[i] = choice.JSON()
	}
	reply := c.envelope.With("choices", rawjson.List(choices...))
	if c.usage != nil {
		reply = reply.With("usage", c.usage.JSON())
	}
	return reply, unseen, nil
}

// rewrite sends a changed choice where its last chunk stood, as that chunk may also hold the usage.
func (c *chatFolder) rewrite(frames []frame, _, now object, changed []bool, rendered [][]frame) []frame {
	choices, sent := now.Items("choices"), make([]bool, len(changed))
	var reversed []frame
	for _, f := range slices.Backward(frames) {
		chunk := rawjson.ObjectOf(f.Data)
		var leading []frame
		kept := mapItems(chunk.Get("choices"), func(_ int, choice object) object {
			i := c.positions[countOrZero(choice, "index")]
			switch {
			case !changed[i]:
				return choice
			case sent[i]:
				return nil
			}
			sent[i] = true
			leading = append(leading, rendered[i]...)
			return closingOf(objectAt(choices, i))
		})
		switch {
		case bytes.Equal(kept, chunk.Get("choices")):
			reversed = append(reversed, f)
		case !bytes.Equal(kept, emptyList) || chunk.Has("usage") && !c.hideUsage:
			reversed = append(reversed, f.with(chunk.With("choices", kept)))
		}
		slices.Reverse(leading)
		reversed = append(reversed, leading...)
	}
	slices.Reverse(reversed)
	return reversed
}

func (c *chatFolder) render(_ int, choice object) []frame { return renderChoice(c.envelope, choice) }

// renderChoice returns the chunks that carry a choice's message. Each tool call has
// a chunk of its own, which is how SDKs see where one ends.
func renderChoice(envelope, choice object) (frames []frame) {
	message := choice.Object("message")
	deltas := []object{message.With("tool_calls", nil)}
	for i, call := range message.Items("tool_calls") {
		deltas = append(deltas, object{}.With("tool_calls", rawjson.List(rawjson.ObjectOf(call).With("index", number(i)).JSON())))
	}
	index := number(countOrZero(choice, "index"))
	for _, delta := range deltas {
		part := object{}.With("index", index).With("delta", delta.JSON()).With("finish_reason", null)
		frames = append(frames, newFrame(envelope.With("choices", rawjson.List(part.JSON()))))
	}
	return frames
}

// closingOf returns the choice of the chunk that ends it.
func closingOf(choice object) object {
	return choice.With("message", nil).With("index", number(countOrZero(choice, "index"))).With("delta", noMembers)
}

func renderChat(r *Request, reply object) []frame {
	envelope := chunkEnvelope(reply).With("object", bus.String("chat.completion.chunk"))
	var frames []frame
	for _, choice := range reply.Items("choices") {
		frames = append(frames, renderChoice(envelope, rawjson.ObjectOf(choice))...)
		frames = append(frames, newFrame(envelope.With("choices", rawjson.List(closingOf(rawjson.ObjectOf(choice)).JSON()))))
	}
	if wantsUsage(r) && reply.Has("usage") {
		frames = append(frames, newFrame(envelope.With("choices", emptyList).With("usage", reply.Get("usage"))))
	}
	return append(frames, frame{Event: sse.Event{Raw: sse.Encode("", []byte(doneMarker))}})
}
