package wire

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/hookrail/hookrail/bus"
)

// liveText is one text on its way. Until the hooks change it, it goes in the provider's own events.
type liveText struct {
	hooks Text
	item  *liveItem
	slot  string

	// source is the text as the model gave it, of which the hooks have been given asked bytes.
	source strings.Builder
	asked  int
	sent   *strings.Builder
	// ready is released, and not sent yet.
	ready string
	queue []delta
	// latest is the last step that was queued, and half one that ends in the middle of a surrogate pair.
	latest          delta
	half            *step
	changed, closed bool
}

// delta is an event that adds text.
type delta struct {
	frame
	text   string
	copies []string
}

func (item *liveItem) textSentIn(slot string) *strings.Builder {
	if item.sentText[slot] == nil {
		item.sentText[slot] = &strings.Builder{}
	}
	return item.sentText[slot]
}

func (l *live) addText(item *liveItem, s *step) bool {
	at := slices.IndexFunc(item.texts, func(t *liveText) bool { return t.slot == s.slot })
	if at < 0 {
		if len(item.texts) >= maxMembers {
			return false
		}
		at, item.texts = len(item.texts), append(item.texts, &liveText{hooks: l.newText(), item: item, slot: s.slot, sent: &strings.Builder{}})
	}
	t := item.texts[at]
	if t.closed {
		return false
	}
	if t.half != nil {
		s.text = slices.Concat(t.half.text[:len(t.half.text)-1], s.text[1:])
		s.frame, t.half = s.withText(s.text), nil
	}
	if endsInsidePair(s.text) {
		t.half = s
		return true
	}
	if t.asked == t.source.Len() {
		l.grown = append(l.grown, t)
	}
	t.add(s)
	return true
}

func endsInsidePair(text bus.JSON) bool {
	escape := text[max(len(text)-len(`\ud83d"`), 0) : len(text)-1]
	digits, isEscape := strings.CutPrefix(string(escape), `\u`)
	unit, err := strconv.ParseUint(digits, 16, 16)
	return isEscape && err == nil && unit >= 0xd800 && unit < 0xdc00
}

func (t *liveText) add(s *step) {
	t.latest = delta{s.frame, bus.Text(s.text), s.copies}
	t.source.WriteString(t.latest.text)
	t.queue = append(t.queue, t.latest)
}

// releaseTexts gives the hooks all that has arrived of each text, in one piece.
func (l *live) releaseTexts(ctx context.Context) bool {
	for _, t := range l.grown {
		if !t.closed && !l.releaseText(ctx, t, false) {
			return false
		}
	}
	l.grown = l.grown[:0]
	return true
}

func (l *live) closeTexts(ctx context.Context, item *liveItem, but string) bool {
	for _, t := range item.texts {
		if t.closed || t.slot == but {
			continue
		}
		if t.half != nil {
			t.add(t.half)
			t.half = nil
		}
		if !l.releaseText(ctx, t, true) {
			return false
		}
	}
	return true
}

func (l *live) releaseText(ctx context.Context, t *liveText, last bool) bool {
	released, ok := l.decide(ctx, t.hooks, t.source.String()[t.asked:], last)
	if !ok {
		return false
	}
	t.asked, t.ready, t.closed = t.source.Len(), t.ready+released, last
	if !t.changed {
		unsent := t.source.String()[t.sent.Len():]
		t.changed = !strings.HasPrefix(unsent, t.ready) || last && unsent != t.ready
	}
	if t.changed {
		if t.queue = nil; t.ready != "" {
			l.sendText(t, t.latest.holding(t.ready))
		}
		return true
	}
	for len(t.queue) > 0 && len(t.queue[0].text) <= len(t.ready) {
		l.sendText(t, t.queue[0])
		t.queue = t.queue[1:]
	}
	// Most tokens start with a space, which is not worth cutting an event for.
	if cut := len(t.ready); strings.TrimSpace(t.ready) != "" {
		next := t.queue[0]
		l.sendText(t, next.holding(t.ready))
		t.queue[0] = next.holding(next.text[cut:])
	}
	return true
}

func (d *delta) holding(text string) delta {
	return delta{d.withText(bus.String(text)), text, d.copies}
}

func (l *live) sendText(t *liveText, d delta) {
	l.out, t.ready = append(l.out, d.frame), t.ready[len(d.text):]
	t.sent.WriteString(d.text)
	t.item.textSentIn(t.slot).WriteString(d.text)
	for _, slot := range d.copies {
		t.item.textSentIn(slot).WriteString(d.text)
	}
}

func (t *liveText) unsentFrames() (frames []frame) {
	for i := range t.queue {
		frames = append(frames, t.queue[i].frame)
	}
	if t.half != nil {
		frames = append(frames, t.half.frame)
	}
	return frames
}
