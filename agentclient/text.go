package agentclient

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/nats-io/nuid"

	"github.com/hookrail/hookrail/bus"
)

// Past this size a carry is sent only with new text in proportion, or a long undecided stretch would take quadratic time.
const largeCarry = 4 << 10

// Text is one text of a streamed reply, such as a choice or a content block, on its way
// through the hooks. [Client.StreamModel] uses one; it is exported for replies that hold
// several. It is not safe for parallel calls.
type Text struct {
	client   *Client
	event    bus.Event
	mode     bus.StreamMode
	unsent   []byte
	carry    string
	released strings.Builder
}

// NewText starts a text of the reply to the model call that ctx was given for, while its
// function runs. With any other context the text is held.
func NewText(ctx context.Context) *Text {
	t := &Text{mode: bus.StreamHeld}
	k, ok := ctx.Value(callKey{}).(*wrappedCall)
	if !ok {
		return t
	}
	t.client, t.event = k.client, k.event
	t.event.Point, t.event.Model.Prompt = bus.AfterModel, nil
	switch mode := k.decision.Stream; {
	case k.observeAfter:
		t.mode = bus.StreamUntouched
	case !k.client.options.HoldStreams && (mode == bus.StreamLive || mode == bus.StreamUntouched):
		t.mode = mode
	}
	return t
}

// Next takes what the model has added, and returns what may now go to the reader. In a
// live stream that is one round trip, so give it all that arrived during the last one.
// With last, the text ends, and all of it is released unless it is held.
// After an error, which is a *DeniedError, nothing more of the reply may be passed on.
func (t *Text) Next(ctx context.Context, added string, last bool) (string, error) {
	if t.mode == bus.StreamHeld {
		return "", nil
	}
	t.unsent = append(t.unsent, added...)
	end := len(t.unsent)
	if !last {
		end = wholeCharacters(t.unsent)
		if end == 0 || (len(t.carry) > largeCarry && end < len(t.carry)/8) {
			return "", nil
		}
	}
	text := string(t.unsent[:end])
	t.unsent = append(t.unsent[:0], t.unsent[end:]...)
	if t.mode == bus.StreamLive {
		var err error
		if text, err = t.decide(ctx, text, last); err != nil {
			return "", err
		}
	} else if !utf8.ValidString(text) {
		text = bus.Text(bus.String(text))
	}
	t.released.WriteString(text)
	return text, nil
}

func (t *Text) decide(ctx context.Context, text string, last bool) (string, error) {
	t.event.ID, t.event.Piece = nuid.Next(), &bus.Piece{Text: text, Carry: t.carry, Last: last}
	decision := t.client.decide(ctx, &t.event, t.client.options.FailOpen)
	switch {
	// A worker that knows nothing of pieces refuses them as invalid.
	case decision.Verdict == bus.Deny && decision.Code != bus.CodeInvalidEvent:
		return "", denial(ctx, &t.event, decision)
	case decision.Verdict != bus.Continue || decision.Stream != bus.StreamLive || decision.Piece == nil:
		t.mode, t.unsent, t.carry = bus.StreamHeld, nil, ""
		return "", nil
	}
	t.carry = decision.Piece.Carry
	return decision.Piece.Text, nil
}

// Mode says how the text goes. A live text can become held, and its rest then waits for the after event.
func (t *Text) Mode() bus.StreamMode { return t.mode }

// Rest takes the whole text as the after event's hooks left it, and returns the part that
// has not been released. It fails with a *DeniedError if they changed a part that has.
func (t *Text) Rest(decided string) (string, error) {
	rest, found := strings.CutPrefix(decided, t.released.String())
	if !found {
		return "", &DeniedError{Code: bus.CodePolicy, Ran: true, Reason: "The hooks changed a part of the reply that had already been streamed, so the rest is withheld."}
	}
	return rest, nil
}

// wholeCharacters returns the length of text without a last character that is cut short.
func wholeCharacters(text []byte) int {
	for start := len(text) - 1; start >= max(0, len(text)-utf8.UTFMax); start-- {
		if utf8.RuneStart(text[start]) {
			if !utf8.FullRune(text[start:]) {
				return start
			}
			break
		}
	}
	return len(text)
}
