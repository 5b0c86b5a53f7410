package audit

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/processors/internal/consume/index"
	"github.com/hookrail/hookrail/processors/internal/stream/tail"
)

const (
	defaultPageLimit = 50
	maxPageLimit     = 1000
	defaultPageScan  = 20_000
	// A page stops early once it has read this much, as records with payloads can be large.
	maxPageBytes = 64 << 20
	maxWindow    = 8192
	// maxPageSegments bounds how much of the index one page reads.
	maxPageSegments = 512
)

// PageQuery asks for the newest entries below a sequence.
type PageQuery struct {
	Filter
	// Before leaves out this sequence and all above it. Zero means the end of the stream.
	Before uint64
	// After leaves out this sequence and all below it.
	After uint64
	// Limit is the most entries wanted. Default: 50. At most 1,000.
	Limit int
	// MaxScan is the most messages to look at, besides those that the index rules out. Default: 20,000.
	MaxScan int
}

// Page is a part of the stream, newest first.
type Page struct {
	// Entries may be fewer than the limit, or none, although there are older ones: see Next.
	Entries []Entry
	// Next is the Before of the next page, or zero if there is nothing older.
	Next uint64
	// Last is the end of the stream. Following with Query.After set to it misses nothing.
	Last uint64
	// Scanned counts the sequences looked at, and Unreadable those that could not be decoded.
	Scanned    int
	Unreadable int
}

// ReadPage reads backwards. Its cost depends on MaxScan, not on the length of the stream.
func ReadPage(ctx context.Context, js jetstream.JetStream, query PageQuery) (*Page, error) {
	if err := query.Check(); err != nil {
		return nil, err
	}
	limit, maxScan := cmp.Or(query.Limit, defaultPageLimit), cmp.Or(query.MaxScan, defaultPageScan)
	if limit < 0 || limit > maxPageLimit || maxScan < 0 {
		return nil, errors.New("a page's limit must be from 1 to 1,000, and its scan above 0")
	}
	c, err := newCursor(ctx, js)
	if err != nil {
		return nil, err
	}
	p := pager{cursor: c, sieve: newSieve(query.Filter), limit: limit, maxScan: maxScan, window: limit + 16}
	p.Last, p.Next = c.Last, min(cmp.Or(query.Before, tail.Endless), c.Last+1)
	after := max(query.After, max(1, c.Stream.CachedInfo().State.FirstSeq)-1)
	segments := slices.Values([]index.Segment{{After: after, Last: p.Next - 1}})
	if query.isNarrowed() && p.Next-1 > after+index.SegmentLength {
		if !query.Since.IsZero() {
			after = max(after, tail.PositionAt(ctx, js, query.Since.Add(-clockSkew)))
		}
		segments = (&index.Reader{JS: js, Audit: c.Stream}).Segments(ctx, after, p.Next-1, p.sieve.Matcher, true)
	}
	for segment := range segments {
		if err := p.readSegment(ctx, segment); err != nil {
			return nil, err
		}
		if p.isDone() && p.Next > after+1 {
			return &p.Page, nil
		}
		if p.Next == 0 {
			break
		}
	}
	p.Next = 0
	return &p.Page, nil
}

type pager struct {
	Page
	cursor                 *tail.Cursor
	sieve                  *sieve
	limit, maxScan, window int
	bytes, segments        int
}

func (p *pager) isDone() bool {
	return len(p.Entries) == p.limit || p.Scanned >= p.maxScan || p.bytes >= maxPageBytes || p.segments >= maxPageSegments
}

// readSegment goes down to the segment's start, unless the page is done before.
// JetStream reads only forwards, so it reads in windows, each below the last.
func (p *pager) readSegment(ctx context.Context, segment index.Segment) error {
	var listed []uint64
	if segment.IsIndexed() {
		listed = segment.Find(p.sieve.Matcher)
		defer func() { p.segments++ }()
	}
	for p.Next = segment.Last + 1; p.Next > segment.After+1 && !p.isDone(); p.window = min(4*p.window, maxWindow) {
		size, last := min(p.window, p.maxScan-p.Scanned), p.Next-1
		var messages iter.Seq2[*message, error]
		if segment.IsIndexed() {
			size = min(size, len(listed))
			window := listed[len(listed)-size:]
			if listed, p.Next = listed[:len(listed)-size], segment.After+1; len(listed) > 0 {
				p.Next = window[0]
			}
			messages = readListed(ctx, p.cursor, window)
		} else {
			// It filters on this side, because a consumer with a filter starts by counting its matches to the stream's end.
			size = int(min(uint64(size), last-segment.After))
			p.Next -= uint64(size)
			messages = readBetween(ctx, p.cursor, p.Next-1, last)
		}
		p.Scanned += size
		if err := p.addWindow(messages); err != nil {
			return err
		}
	}
	return nil
}

// addWindow keeps the newest entries for which there is room.
func (p *pager) addWindow(messages iter.Seq2[*message, error]) error {
	var found []Entry
	room, overflowed, passedSince := p.limit-len(p.Entries), false, false
	for m, err := range messages {
		if err != nil {
			return err
		}
		p.bytes += len(m.data)
		passedSince = passedSince || m.stored.Add(clockSkew).Before(p.sieve.Since)
		entry, selected, err := p.sieve.pick(m)
		if err != nil {
			p.Unreadable++
		}
		if !selected {
			continue
		}
		if found = append(found, entry); len(found) > room {
			found, overflowed = found[1:], true
		}
	}
	if overflowed {
		p.Next = found[0].Sequence
	} else if passedSince {
		p.Next = 0
	}
	slices.Reverse(found)
	p.Entries = append(p.Entries, found...)
	return nil
}
