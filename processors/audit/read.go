package audit

import (
	"context"
	"errors"
	"iter"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/consume/index"
	"github.com/hookrail/hookrail/processors/internal/stream/tail"
)

// ErrNoStream means that the server has no audit stream.
var ErrNoStream = tail.ErrNoStream

// Query says what to read.
type Query struct {
	Filter
	// After leaves out the stream up to and including this sequence.
	After uint64
	// Follow waits for new entries until the context ends, across reconnects.
	// Without it, reading ends at what was the end of the stream when it began.
	Follow bool
	// Durable names a position that the server keeps, so that the next reader of
	// that name goes on from there. An entry counts as read once the loop's body
	// has finished with it and not left the loop; after a crash some come again.
	// A name serves one reader at a time.
	Durable string
	// OnUnreadable, if set, is told of each message that is skipped because it cannot be decoded.
	OnUnreadable func(sequence uint64, err error)
}

// Read returns the selected entries, oldest first. An error is the last thing
// that it yields; when ctx ends, that is the context's. Types that this version
// does not know are skipped.
func Read(ctx context.Context, js jetstream.JetStream, query Query) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		c, err := query.cursor(ctx, js)
		if err != nil {
			yield(Entry{}, err)
			return
		}
		messages, matcher := readMessages(ctx, c), index.NewMatcher(index.Filter(query.Filter))
		// The server is quick at filtering by subject, and a durable position moves only with its consumer.
		if !c.Durable && (matcher.HasKey() || (c.Subjects == nil && query.isNarrowed())) {
			messages = search(ctx, c, matcher)
		}
		query.entries(messages)(yield)
	}
}

func (q *Query) cursor(ctx context.Context, js jetstream.JetStream) (*tail.Cursor, error) {
	if err := q.Check(); err != nil {
		return nil, err
	}
	if q.Durable != "" && bus.CheckName(q.Durable) != nil {
		return nil, errors.New("a durable name must be 1 to 64 of A-Z, a-z, 0-9, _ and -")
	}
	c, err := newCursor(ctx, js)
	if err != nil {
		return nil, err
	}
	c.After, c.Subjects = q.After, q.subjects()
	if q.Durable != "" {
		// The filter stays on this side, so that it may change while the position is kept.
		c.Name, c.Durable, c.Subjects = "audit-"+q.Durable, true, nil
	}
	if !q.Since.IsZero() {
		c.Since = q.Since.Add(-clockSkew)
	}
	if q.Follow {
		c.Last = tail.Endless
	}
	return c, nil
}

func (q *Query) entries(messages iter.Seq2[*message, error]) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		s := newSieve(q.Filter)
		for m, err := range messages {
			if err != nil {
				yield(Entry{}, err)
				return
			}
			entry, selected, err := s.pick(m)
			if err != nil && q.OnUnreadable != nil {
				q.OnUnreadable(m.sequence, err)
			}
			if selected && m.sequence > q.After && !yield(entry, nil) {
				return
			}
		}
	}
}

// newCursor returns a cursor over all that the stream holds now.
func newCursor(ctx context.Context, js jetstream.JetStream) (*tail.Cursor, error) {
	stream, err := tail.OpenStream(ctx, js)
	if err != nil {
		return nil, err
	}
	return &tail.Cursor{Source: tail.Source{Name: "read-"}, JS: js, Stream: stream, Last: stream.CachedInfo().State.LastSeq}, nil
}

func readMessages(ctx context.Context, c *tail.Cursor) iter.Seq2[*message, error] {
	return func(yield func(*message, error) bool) {
		for m, err := range c.Messages(ctx) {
			if err != nil {
				yield(nil, err)
			} else if !yield(&message{sequence: m.Seq, subject: m.Subject, stored: m.Stored, data: m.Data}, nil) {
				return
			}
		}
	}
}
