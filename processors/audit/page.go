package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/processors/internal/stream/tail"
)

const (
	defaultPageLimit = 50
	maxPageLimit     = 1000
	defaultPageScan  = 20_000
	// A page stops early once it has read this much, as records with payloads can be large.
	maxPageBytes = 64 << 20
	maxWindow    = 8192
)

// PageQuery asks for the newest entries below a sequence.
type PageQuery struct {
	Filter
	// Before leaves out this sequence and all above it. Zero means the end of the stream.
	Before uint64
	// Limit is the most entries wanted. Default: 50. At most 1,000.
	Limit int
	// MaxScan is the most messages to look at. Default: 20,000.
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
	p := pager{cursor: c, sieve: newSieve(query.Filter), limit: limit, first: max(1, c.Stream.CachedInfo().State.FirstSeq)}
	p.Last, p.Next = c.Last, min(cmp.Or(query.Before, tail.Endless), c.Last+1)
	// JetStream reads only forwards, so the page is read in windows, each below the last.
	for window := limit + 16; ; window = min(4*window, maxWindow) {
		if p.Next <= p.first {
			p.Next = 0
		}
		if p.Next == 0 || len(p.Entries) == limit || p.Scanned >= maxScan || p.bytes >= maxPageBytes {
			return &p.Page, nil
		}
		if err := p.readWindow(ctx, min(uint64(min(window, maxScan-p.Scanned)), p.Next-p.first)); err != nil {
			return nil, err
		}
	}
}

type pager struct {
	Page
	cursor *tail.Cursor
	sieve  *sieve
	limit  int
	first  uint64
	bytes  int
}

// readWindow reads the size sequences below Next. It filters on this side,
// because a consumer with a filter starts by counting its matches to the stream's end.
func (p *pager) readWindow(ctx context.Context, size uint64) error {
	p.cursor.After, p.cursor.Last = p.Next-size-1, p.Next-1
	p.Next -= size
	p.Scanned += int(size)
	var found []Entry
	room, overflowed, passedSince := p.limit-len(p.Entries), false, false
	for m, err := range readMessages(ctx, p.cursor) {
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
