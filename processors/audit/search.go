package audit

import (
	"context"
	"iter"

	"golang.org/x/sync/errgroup"

	"github.com/hookrail/hookrail/processors/internal/consume/index"
	"github.com/hookrail/hookrail/processors/internal/stream/tail"
)

const (
	// Past maxFetched in a segment, reading all that lies between them is quicker than asking for each.
	maxFetched      = 128
	parallelFetches = 16
)

// search is like readMessages, but passes over what the index rules out.
func search(ctx context.Context, c *tail.Cursor, m *index.Matcher) iter.Seq2[*message, error] {
	return func(yield func(*message, error) bool) {
		end, last := c.Stream.CachedInfo().State.LastSeq, c.Last
		after := max(c.After, tail.PositionAt(ctx, c.JS, c.Since))
		for segment := range (&index.Reader{JS: c.JS, Audit: c.Stream}).Segments(ctx, after, end, m, false) {
			messages := readBetween(ctx, c, segment.After, segment.Last)
			if segment.IsIndexed() {
				messages = readListed(ctx, c, segment.Find(m))
			}
			for m, err := range messages {
				if !yield(m, err) || err != nil {
					return
				}
			}
		}
		readBetween(ctx, c, max(after, end), last)(yield)
	}
}

func readBetween(ctx context.Context, c *tail.Cursor, after, last uint64) iter.Seq2[*message, error] {
	c.After, c.Last = after, last
	return readMessages(ctx, c)
}

// readListed returns the messages at some sequences, and perhaps those between them.
func readListed(ctx context.Context, c *tail.Cursor, sequences []uint64) iter.Seq2[*message, error] {
	return func(yield func(*message, error) bool) {
		messages, fetched := fetchEach(ctx, c, sequences)
		if !fetched {
			// A cursor outlasts faults, and passes over what has expired.
			readBetween(ctx, c, sequences[0]-1, sequences[len(sequences)-1])(yield)
			return
		}
		for i := range messages {
			if !yield(&messages[i], nil) {
				return
			}
		}
	}
}

func fetchEach(ctx context.Context, c *tail.Cursor, sequences []uint64) (_ []message, fetched bool) {
	if len(sequences) > maxFetched {
		return nil, false
	}
	ctx, cancel := context.WithTimeout(ctx, tail.RequestTimeout)
	defer cancel()
	messages := make([]message, len(sequences))
	var group errgroup.Group
	group.SetLimit(parallelFetches)
	for i, sequence := range sequences {
		group.Go(func() error {
			msg, err := c.Stream.GetMsg(ctx, sequence)
			if err == nil {
				messages[i] = message{sequence: sequence, subject: msg.Subject, stored: msg.Time, data: msg.Data}
			}
			return err
		})
	}
	return messages, group.Wait() == nil
}
