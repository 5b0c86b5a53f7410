// Package report counts calls, tokens, dollars and bytes in the audit stream, for the commands and the console.
// It is not part of the promised API.
package report

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/internal/consume/index"
	"github.com/hookrail/hookrail/processors/internal/stream/tail"
)

// lookBack is how far before a period reading starts, so that a repeat does not count in two periods.
const lookBack = 15 * time.Minute

// ErrTooManyGroups means that a count would take too much memory.
var ErrTooManyGroups = errors.New("there are too many groups; group by less, or choose a shorter period")

// Source is an audit stream to count.
type Source struct {
	js        jetstream.JetStream
	maxGroups int
	cache     *index.Cache
}

// NewSource returns a Source that refuses a count of more than maxGroups. One that serves many
// counts should have a cache, which keeps what it had to read for lack of an index.
func NewSource(js jetstream.JetStream, maxGroups int, cache bool) *Source {
	s := &Source{js: js, maxGroups: maxGroups}
	if cache {
		s.cache = index.NewCache()
	}
	return s
}

// scope says which facts a count covers. No tenants means all.
type scope struct {
	filter  audit.Filter
	tenants []string
}

// grouping puts the selected records of the period into cells, each named by a key.
type grouping interface {
	appendKey(key []byte, f *index.Fact) []byte
	// newCell is told of the first fact of each cell, in the order of the cells.
	newCell(f *index.Fact)
	// observe is told of each fact that is counted. isNews is false for a repeat that changes nothing.
	observe(f *index.Fact, isNews bool)
}

// count returns the cells, and the number of messages that could not be read.
func (s *Source) count(ctx context.Context, of scope, g grouping) (_ []cell, unreadable int, _ error) {
	stream, err := tail.OpenStream(ctx, s.js)
	if err != nil {
		return nil, 0, err
	}
	var after uint64
	if since := of.filter.Since; !since.IsZero() {
		after = tail.PositionAt(ctx, s.js, since.Add(-lookBack))
	}
	p := pass{Matcher: index.NewMatcher(index.Filter(of.filter)), tenants: of.tenants, grouping: g, cellOf: map[string]int32{}}
	reader := index.Reader{JS: s.js, Audit: stream, Cache: s.cache}
	err = reader.Facts(ctx, after, stream.CachedInfo().State.LastSeq, p.Matcher, p.read, func() error {
		if len(p.cells) > s.maxGroups {
			return fmt.Errorf("%w (the limit is %d)", ErrTooManyGroups, s.maxGroups)
		}
		return nil
	})
	return p.cells, p.unreadable, err
}

// pass is one count under way.
type pass struct {
	*index.Matcher
	counter
	tenants    []string
	grouping   grouping
	cellOf     map[string]int32
	key        []byte
	unreadable int
}

func (p *pass) read(f *index.Fact) {
	if p.IsLate(f) || (len(p.tenants) > 0 && !slices.Contains(p.tenants, f.Tenant)) {
		return
	}
	inPeriod := !p.IsEarly(f)
	switch {
	case f.Kind == index.Unreadable && inPeriod:
		p.unreadable++
	case f.Kind == index.Unrecorded && inPeriod:
		e, known := p.recall(f)
		p.events[f.Event] = e
		p.grouping.observe(f, !known)
	case f.Kind == index.Record && p.MatchesCaller(f):
		if selected := p.MatchesDecision(f); selected && inPeriod {
			p.grouping.observe(f, p.add(f, true, p.findCell(f)))
		} else {
			p.add(f, selected, noCell)
		}
	}
}

func (p *pass) findCell(f *index.Fact) int32 {
	p.key = p.grouping.appendKey(p.key[:0], f)
	at, known := p.cellOf[string(p.key)]
	if !known {
		at = int32(len(p.cells))
		p.cellOf[string(p.key)], p.cells = at, append(p.cells, cell{})
		p.grouping.newCell(f)
	}
	return at
}
