package audit

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/processors/internal/stream/tail"
)

// Start leaves out the beginning of the stream. The zero value leaves out nothing.
type Start struct {
	// After is the last sequence to leave out. If it is set, Since has no effect.
	After uint64
	// Since is held against the time at which the server stored a message.
	Since time.Time
}

// extent is a part of the stream, in which every sequence from First to Last should be.
type extent struct {
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
	// Taken is the server's time when Last was its newest sequence.
	Taken time.Time `json:"taken"`
}

var errOvertaken = errors.New("retention removed messages while they were being read; try again, from a later start")

// snapshot returns every message from start to the present end of the stream.
// The extent is complete once the first of them has come, or all have.
func snapshot(ctx context.Context, js jetstream.JetStream, start Start) (*extent, iter.Seq2[*message, error], error) {
	c, err := newCursor(ctx, js)
	if err != nil {
		return nil, nil, err
	}
	c.After, c.Since = start.After, start.Since
	e := &extent{First: c.Last + 1, Last: c.Last, Taken: c.Stream.CachedInfo().TimeStamp}
	return e, func(yield func(*message, error) bool) {
		var previous uint64
		for m, err := range readMessages(ctx, c) {
			if err == nil && previous == 0 {
				e.First = m.sequence
			} else if err == nil && m.sequence != previous+1 {
				err = checkStillHeld(ctx, js, previous)
			}
			if !yield(m, err) || err != nil {
				return
			}
			previous = m.sequence
		}
		if previous != 0 && previous != e.Last {
			if err := checkStillHeld(ctx, js, previous); err != nil {
				yield(nil, err)
			}
		}
	}, nil
}

// checkStillHeld tells retention, which takes the oldest first, from a deletion.
func checkStillHeld(ctx context.Context, js jetstream.JetStream, sequence uint64) error {
	stream, err := tail.OpenStream(ctx, js)
	if err == nil && stream.CachedInfo().State.FirstSeq > sequence {
		return errOvertaken
	}
	return err
}
