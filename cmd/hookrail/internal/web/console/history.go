package console

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/state"
)

const (
	// chunk is how many sequences are read in one go.
	chunk = 10_000
	// readFor is how long a request goes on to further chunks. The page asks again for the rest.
	readFor = 400 * time.Millisecond
	// maxSpans is reached only if records keep coming faster than they are counted. Counting then starts over.
	maxSpans = 4096
	// clockSkew is how far records' times may be out of the stream's order.
	clockSkew = time.Minute
	// Past maxHistories, counting starts over.
	maxHistories = 64
)

// span is a stretch of the stream, above after and up to last, that has not been counted.
type span struct {
	after, last uint64
	// before is a time that none of its records is newer than.
	before time.Time
}

// history counts each entry of the audit stream once: the newest first, only as far back as a
// view has asked, and only while someone asks.
type history struct {
	js  jetstream.JetStream
	who *state.Identity
	// turn guards the rest. Unlike a mutex, it lets a request that was given up stop waiting.
	turn *semaphore.Weighted

	created time.Time
	last    uint64
	// uncounted is oldest first.
	uncounted []span
	tally     *tally
}

// histories keeps a history for each set of tenants that operators are limited to.
type histories struct {
	js jetstream.JetStream
	mu sync.Mutex
	by map[string]*history
}

func (all *histories) of(who *state.Identity) *history {
	all.mu.Lock()
	defer all.mu.Unlock()
	key := strings.Join(who.Tenants, " ")
	if all.by[key] == nil {
		if all.by == nil || len(all.by) >= maxHistories {
			all.by = map[string]*history{}
		}
		all.by[key] = &history{js: all.js, who: who, turn: semaphore.NewWeighted(1), tally: newTally(who)}
	}
	return all.by[key]
}

func (c *Console) totals(ctx context.Context, r request) (*view, error) {
	name := r.URL.Query().Get("range")
	index := slices.IndexFunc(periods[:], func(p period) bool { return p.name == name })
	if index < 0 {
		return nil, invalidf("range must be 5m, 1h, 24h or 7d")
	}
	return c.histories.of(r.operator.Identity).view(ctx, index, time.Now(), readFor)
}

// view counts for about as long as it may, and returns the totals so far of one of the periods.
func (h *history) view(ctx context.Context, period int, now time.Time, may time.Duration) (*view, error) {
	if err := h.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer h.turn.Release(1)
	stream, err := auditStream(ctx, h.js)
	if err != nil {
		return nil, err
	}
	h.extend(stream, now)
	since, began := periods[period].start(now).Add(-clockSkew), time.Now()
	isLoading := func() bool { return len(h.uncounted) > 0 && !h.newest().before.Before(since) }
	for isLoading() {
		if err := h.countChunk(ctx, now); err != nil {
			return nil, err
		}
		if time.Since(began) >= may {
			break
		}
	}
	v := h.tally.view(period, now)
	if v.Loading = isLoading(); v.Loading {
		v.CompleteFrom = h.newest().before
	}
	return v, nil
}

func (h *history) newest() *span { return &h.uncounted[len(h.uncounted)-1] }

// extend notes what has been stored since the last look.
func (h *history) extend(stream *jetstream.StreamInfo, now time.Time) {
	held := stream.State
	if !stream.Created.Equal(h.created) || len(h.uncounted) > maxSpans {
		h.created, h.last, h.uncounted, h.tally = stream.Created, 0, nil, newTally(h.who)
	}
	if after := max(h.last, max(held.FirstSeq, 1)-1); held.LastSeq > after {
		h.uncounted, h.last = append(h.uncounted, span{after, held.LastSeq, now}), held.LastSeq
	}
	oldest := periods[len(periods)-1].start(now).Add(-clockSkew)
	h.uncounted = slices.DeleteFunc(h.uncounted, func(s span) bool { return s.last < held.FirstSeq || s.before.Before(oldest) })
}

// countChunk counts the newest chunk. If it fails part way, the next call goes on from there.
func (h *history) countChunk(ctx context.Context, now time.Time) error {
	if s := *h.newest(); s.last-s.after > chunk {
		h.newest().last = s.last - chunk
		h.uncounted = append(h.uncounted, span{s.last - chunk, s.last, s.before})
	}
	s, below := h.newest(), h.uncounted[:len(h.uncounted)-1]
	var latest time.Time
	early := 0
	for entry, err := range audit.Read(ctx, h.js, audit.Query{Filter: audit.Filter{Ops: true}, After: s.after}) {
		if err != nil {
			return err
		}
		if entry.Sequence > s.last {
			break
		}
		h.tally.add(&entry, now)
		// One record that was stored late must not make all below it look old, so several are asked.
		if early++; early <= chunk/10 && entry.Time().After(latest) {
			latest = entry.Time()
		}
		if s.after = entry.Sequence; s.after == s.last {
			break
		}
	}
	for i := range below {
		if early > 0 && below[i].before.After(latest) {
			below[i].before = latest
		}
	}
	h.uncounted = below
	return nil
}
