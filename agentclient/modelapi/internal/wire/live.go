package wire

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// Text takes one text of a reply through the hooks, as agentclient.Text does.
type Text interface {
	Next(ctx context.Context, added string, last bool) (released string, err error)
	Mode() bus.StreamMode
}

var errAlreadySent = errors.New("they changed a part of it that had already been streamed")

// live passes a stream's events on before the after event, as far as the hooks have decided them.
// It stops for good at the first step that they have not, and Reply.Body sends the rest.
type live struct {
	*Stream
	newText func() Text
	// verbatim is set if no hook can change the reply, so that events need not be taken apart.
	verbatim bool

	items map[int]*liveItem
	// grown are the texts with more than the hooks have been given.
	grown []*liveText
	// cleared counts the strays that hooks have left alone.
	cleared          int
	out              []frame
	started, stopped bool
	err              error
}

// liveItem is how far a choice, a content block or an output item has come.
type liveItem struct {
	texts   []*liveText
	waiting []step
	// sent has the slots that have gone, each with its content, and sentText what has gone of each text.
	sent     map[string]object
	sentText map[string]*strings.Builder
	// current is the slot of the last exclusive step, and calls counts the tool calls that have gone.
	current  string
	calls    int
	latest   frame
	complete bool
}

// GoLive makes Release pass events on, with texts from newText, unless those are held.
func (s *Stream) GoLive(newText func() Text) {
	mode := newText().Mode()
	s.live.newText, s.live.stopped = newText, mode == bus.StreamHeld
	s.live.verbatim = mode == bus.StreamUntouched && s.request.CheckTool == nil
}

// Started reports whether Release has returned anything.
func (s *Stream) Started() bool { return s.live.started }

// Release returns what may go to the caller of the events read so far. An error is a
// Text's, and comes with what was decided before it; nothing may be sent after that.
func (s *Stream) Release(ctx context.Context) ([]byte, error) {
	l := &s.live
	// After the last event, the after event decides the rest in one round trip.
	if l.stopped || s.Ended() && !l.verbatim {
		return nil, nil
	}
	for !l.stopped && len(s.frames) > 0 {
		l.stopped = !l.takeFrame(ctx)
	}
	l.stopped = !l.releaseTexts(ctx) || l.stopped
	out := l.out
	l.out, l.started = nil, l.started || len(out) > 0
	if !l.verbatim {
		out = s.folder.numbered(out)
	}
	return encode(out), l.err
}

// takeFrame removes the first event from the stream's, or as much of it as can go.
func (l *live) takeFrame(ctx context.Context) bool {
	f := l.frames[0]
	switch {
	case f.ends:
		return false
	case l.verbatim:
		l.out, l.frames = append(l.out, f), l.frames[1:]
		return true
	case f.stray > l.cleared && !l.leftAlone(ctx, rawjson.ObjectOf(l.strays[f.stray-1])):
		return false
	}
	l.cleared = max(l.cleared, f.stray)
	steps := l.stepsOf(f)
	for i := range steps {
		if l.take(ctx, &steps[i]) {
			continue
		}
		if i > 0 {
			l.frames = slices.Concat(framesOf(steps[i:]), l.frames[1:])
		}
		return false
	}
	l.frames[0], l.frames = frame{}, l.frames[1:]
	return true
}

// stepsOf keeps from the folder an event with no data, which is no part of the reply whatever its name.
func (l *live) stepsOf(f frame) []step {
	if len(bytes.TrimSpace(f.Data)) == 0 {
		return []step{{frame: f}}
	}
	return l.folder.steps(f)
}

func framesOf(steps []step) []frame {
	frames := make([]frame, len(steps))
	for i := range steps {
		frames[i] = steps[i].frame
	}
	return frames
}

// take reports false if the step must wait for the after event.
func (l *live) take(ctx context.Context, s *step) bool {
	item := l.items[s.item]
	if item == nil {
		item = &liveItem{sent: map[string]object{}, sentText: map[string]*strings.Builder{}}
		l.items[s.item] = item
	}
	if s.exclusive && s.slot != item.current {
		if !l.closeTexts(ctx, item, s.slot) || !l.releaseCall(ctx, item) {
			return false
		}
		item.current = s.slot
	}
	item.latest = s.frame
	switch {
	case s.kind == holds, s.toolCall && l.request.CheckTool != nil:
		return false
	case s.kind == addsText:
		return l.addText(item, s)
	case s.kind == completes:
		return l.complete(ctx, item, s)
	case s.kind == waits, s.slot == "" && len(item.waiting) > 0:
		item.waiting = append(item.waiting, *s)
	case !item.hasSent(s.slot):
		if !l.releaseTexts(ctx) || !l.leftAlone(ctx, s.content) {
			return false
		}
		l.send(item, *s)
	}
	return true
}

func (item *liveItem) hasSent(slot string) bool {
	_, sent := item.sent[slot]
	return sent && slot != ""
}

func (l *live) send(item *liveItem, steps ...step) {
	for i := range steps {
		l.out, item.sent[steps[i].slot] = append(l.out, steps[i].frame), nil
	}
}

// leftAlone reports whether the hooks leave a whole value as it is. What they make of it is not
// used, as they may treat it otherwise in its place in the reply: restore passes over a tool call.
func (l *live) leftAlone(ctx context.Context, content object) bool {
	if isBlank(content, "type role status") {
		return true
	}
	text := string(content.JSON())
	released, ok := l.decide(ctx, l.newText(), text, true)
	return ok && released == text
}

func (l *live) decide(ctx context.Context, text Text, added string, last bool) (released string, ok bool) {
	if l.err == nil {
		released, l.err = text.Next(ctx, added, last)
	}
	return released, l.err == nil && text.Mode() != bus.StreamHeld
}

// complete sends what has waited, or, if hooks changed a text, new events that hold no trace of the old one.
func (l *live) complete(ctx context.Context, item *liveItem, s *step) bool {
	othersOpen := slices.ContainsFunc(item.texts, func(t *liveText) bool { return !t.closed && t.slot != s.closes })
	if s.closes != "" && othersOpen || !l.closeTexts(ctx, item, "") {
		return false
	}
	decided := l.decided(item, s.content)
	undecided := mapTexts(decided, func(text bus.JSON) bus.JSON {
		if plain := bus.Text(text); slices.ContainsFunc(item.texts, func(t *liveText) bool { return t.sent.String() == plain }) {
			return emptyText
		}
		return text
	})
	if !l.leftAlone(ctx, undecided) {
		return false
	}
	steps := append(slices.Clip(item.waiting), *s)
	if slices.ContainsFunc(item.texts, func(t *liveText) bool { return t.changed && (s.closes == "" || t.slot == s.closes) }) {
		var err error
		if steps, _, err = l.unsent(s.item, s.render(decided)); err != nil {
			return false
		}
	}
	l.send(item, steps...)
	item.waiting, item.complete = nil, s.closes == ""
	return true
}

// decided returns content with its texts as the hooks released them.
func (l *live) decided(item *liveItem, content object) object {
	return l.request.api.tidy(content, mapTexts(content, func(text bus.JSON) bus.JSON {
		for _, t := range item.texts {
			if t.changed && t.source.String() == bus.Text(text) {
				return bus.String(t.sent.String())
			}
		}
		return text
	}))
}

// unsent takes what the caller has out of the events of an item, and fails if they differ
// from that. It also returns the slots whose text, as sent, they do not hold.
func (l *live) unsent(index int, frames []frame) (steps []step, lacking []string, err error) {
	item := l.items[index]
	sentText := maps.Clone(item.sentText)
	for _, f := range frames {
		f.item = index
		for _, s := range l.folder.steps(f) {
			sent := sentText[s.slot]
			switch was := item.sent[s.slot]; {
			case was != nil && !rawjson.Equal(was.JSON(), s.content.JSON()):
				return nil, nil, errAlreadySent
			case item.hasSent(s.slot):
				continue
			case s.kind == addsText && sent != nil:
				rest, found := strings.CutPrefix(bus.Text(s.text), sent.String())
				if !found {
					return nil, nil, errAlreadySent
				}
				for _, slot := range append(s.copies, s.slot) {
					delete(sentText, slot)
				}
				if rest == "" {
					continue
				}
				s.frame = s.withText(bus.String(rest))
			}
			steps = append(steps, s)
		}
	}
	return steps, slices.Collect(maps.Keys(sentText)), nil
}

// rest returns the events that turn what the caller has of an item into the item as the after event's hooks left it.
func (l *live) rest(index int, was, now object) ([]frame, error) {
	switch item := l.items[index]; {
	case item == nil:
		return l.folder.render(index, now), nil
	case item.complete && rawjson.Equal(l.decided(item, was).JSON(), now.JSON()):
		return nil, nil
	case item.complete:
		return nil, errAlreadySent
	}
	steps, lacking, err := l.unsent(index, l.folder.render(index, now))
	if len(lacking) > 0 {
		return nil, errAlreadySent
	}
	return framesOf(steps), err
}

// changedItems lists the items in which the hooks have changed a text.
func (l *live) changedItems() (indexes []int) {
	for index, item := range l.items {
		if slices.ContainsFunc(item.texts, func(t *liveText) bool { return t.changed }) {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// remaining returns the events that have not gone. A changed item has at least one, to mark the place of its rest.
func (l *live) remaining(changed []bool) []frame {
	var frames []frame
	for _, index := range slices.Sorted(maps.Keys(l.items)) {
		item := l.items[index]
		if index != noItem && index < len(changed) && changed[index] {
			frames = append(frames, item.latest)
			continue
		}
		for _, t := range item.texts {
			frames = append(frames, t.unsentFrames()...)
		}
		frames = append(frames, framesOf(item.waiting)...)
	}
	return append(frames, l.frames...)
}
