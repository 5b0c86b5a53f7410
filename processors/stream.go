package processors

import (
	"context"
	"encoding/base64"
	"encoding/binary"

	"github.com/hookrail/hookrail/bus"
)

// streamOf returns how the reply to a model call may be streamed, and the steps that work on its pieces.
func (c *Chain) streamOf(event *bus.Event) (bus.StreamMode, []*step) {
	var live []*step
	for _, s := range c.stepsFor(callKind{event.Tenant, event.Agent, event.Model.Name, bus.AfterModel}) {
		switch {
		case s.Shadow || s.Stream == bus.StreamUntouched:
		case s.Stream == bus.StreamLive:
			live = append(live, s)
		default:
			return bus.StreamHeld, nil
		}
	}
	if live == nil {
		return bus.StreamUntouched, nil
	}
	return bus.StreamLive, live
}

// runPiece gives each live step what the one before it released. Whatever it cannot
// release exactly is held, which is always safe: the after event decides the whole reply.
func (c *Chain) runPiece(ctx context.Context, p *pass) {
	if p.Decision.Verdict == bus.Deny {
		return
	}
	mode, steps := c.streamOf(p.original)
	piece := *p.original.Piece
	carries, readable := unpackCarries(piece.Carry, len(steps))
	if p.Decision.Stream = bus.StreamHeld; mode == bus.StreamHeld || !readable {
		return
	}
	for i, s := range steps {
		if p.expired() {
			return
		}
		p.Event.Piece = &bus.Piece{Text: piece.Text, Carry: carries[i], Last: piece.Last}
		outcome, enforce := p.try(ctx, s)
		if enforce && outcome.Verdict == bus.Deny {
			p.deny(s.Name, outcome.Code, outcome.Reason)
			return
		}
		// A failure that is let pass, or an answer, applies to the reply as a whole.
		if outcome.Verdict == bus.Deny || outcome.Verdict == bus.Handled {
			return
		}
		if released := outcome.Changes.Piece; released != nil {
			piece.Text, carries[i] = released.Text, released.Carry
		}
	}
	p.Decision.Stream, p.Decision.Piece = bus.StreamLive, &bus.Piece{Text: piece.Text}
	if !piece.Last {
		p.Decision.Piece.Carry = packCarries(carries)
	}
}

func packCarries(carries []string) string {
	var packed []byte
	for _, carry := range carries {
		packed = append(binary.AppendUvarint(packed, uint64(len(carry))), carry...)
	}
	return base64.RawURLEncoding.EncodeToString(packed)
}

func unpackCarries(text string, count int) (carries []string, readable bool) {
	if text == "" {
		return make([]string, count), true
	}
	packed, err := base64.RawURLEncoding.DecodeString(text)
	for err == nil && len(packed) > 0 && len(carries) < count {
		size, start := binary.Uvarint(packed)
		if start <= 0 || size > uint64(len(packed)-start) {
			return nil, false
		}
		end := start + int(size)
		carries, packed = append(carries, string(packed[start:end])), packed[end:]
	}
	return carries, err == nil && len(packed) == 0 && len(carries) == count
}
