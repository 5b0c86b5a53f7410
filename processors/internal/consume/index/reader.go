package index

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/processors/internal/stream/tail"
)

const (
	openTimeout    = 2 * time.Second
	cachedSegments = 2048
)

// Reader serves one query. No fault of the index is an error: it then reads the audit stream.
type Reader struct {
	JS    jetstream.JetStream
	Audit jetstream.Stream
	// Cache may be nil.
	Cache *Cache

	// cursor is used again, as one that has been open outlasts faults.
	cursor tail.Cursor
	store  jetstream.Stream
	// through is the last sequence that the index covers.
	through uint64
	failed  atomic.Bool
}

// Cache keeps the segments that readers had to build for themselves, so that a process
// that asks again and again with no index reads each message once.
type Cache = lru.Cache[cacheKey, []byte]

type cacheKey struct {
	created int64
	segment uint64
}

func NewCache() *Cache {
	cache, _ := lru.New[cacheKey, []byte](cachedSegments) // The size is valid.
	return cache
}

func (r *Reader) open(ctx context.Context) {
	if r.store != nil || isForbidden(r.JS.Conn()) {
		return
	}
	opening, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	store, err := r.JS.Stream(opening, storeName)
	if err != nil {
		return
	}
	if through, err := indexedThrough(ctx, store, r.Audit); err == nil {
		r.store, r.through = store, through
	}
}

// fetch gives up on the index at its first fault, as each could cost a timeout.
func (r *Reader) fetch(ctx context.Context, subject string) (data []byte, found bool) {
	if r.failed.Load() {
		return nil, false
	}
	msg, err := get(ctx, r.store, subject)
	if err != nil {
		r.failed.CompareAndSwap(false, !errors.Is(err, jetstream.ErrMsgNotFound))
		return nil, false
	}
	return msg.Data, true
}

// Segments cuts the stretch above after and up to last into parts, and leaves out those that lack the matcher's key.
func (r *Reader) Segments(ctx context.Context, after, last uint64, m *Matcher, newestFirst bool) iter.Seq[Segment] {
	return func(yield func(Segment) bool) {
		after = max(after, max(r.Audit.CachedInfo().State.FirstSeq, 1)-1)
		if last > after+SegmentLength {
			r.open(ctx)
		}
		through := max(after, min(last, r.through))
		const spanLength = spanSegments * SegmentLength
		var stretches []Segment
		for at := after; at < through; at = (at/spanLength + 1) * spanLength {
			stretches = append(stretches, Segment{After: at, Last: min(through, (at/spanLength+1)*spanLength)})
		}
		if through < last {
			stretches = append(stretches, Segment{After: through, Last: last})
		}
		for _, stretch := range inOrder(stretches, newestFirst) {
			parts := []Segment{stretch}
			if stretch.Last <= through {
				parts = r.readSpan(ctx, stretch, m)
			}
			for _, part := range inOrder(parts, newestFirst) {
				if !yield(part) {
					return
				}
			}
		}
	}
}

func inOrder(segments []Segment, newestFirst bool) iter.Seq2[int, Segment] {
	if newestFirst {
		return slices.Backward(segments)
	}
	return slices.All(segments)
}

// readSpan fetches a span's segments side by side.
func (r *Reader) readSpan(ctx context.Context, stretch Segment, m *Matcher) []Segment {
	mask := uint16(allSegments)
	if m.HasKey() {
		if shard, found := r.fetch(ctx, keysSubject(segmentOf(stretch.Last)/spanSegments, m.key%keyShards)); found {
			mask = findKey(shard, m.key)
		}
	}
	segments := slices.DeleteFunc(stretch.split(), func(s Segment) bool { return mask&(1<<(segmentOf(s.Last)%spanSegments)) == 0 })
	var fetching sync.WaitGroup
	for i := range segments {
		fetching.Go(func() {
			packed, _ := r.fetch(ctx, factsSubject(segmentOf(segments[i].Last)))
			segments[i].facts = decompress(packed)
		})
	}
	fetching.Wait()
	return segments
}

// split cuts a stretch where segments end.
func (s *Segment) split() (parts []Segment) {
	for at := s.After; at < s.Last; at = parts[len(parts)-1].Last {
		parts = append(parts, Segment{After: at, Last: min(s.Last, (at/SegmentLength+1)*SegmentLength)})
	}
	return parts
}

// Facts gives use the facts above after and up to last, in order. It may leave out those that lack the matcher's key.
// The Fact is reused. After each segment it returns check's error, if there is one.
func (r *Reader) Facts(ctx context.Context, after, last uint64, m *Matcher, use func(*Fact), check func() error) error {
	for stretch := range r.Segments(ctx, after, last, m, false) {
		parts := []Segment{stretch}
		if !stretch.IsIndexed() {
			parts = stretch.split()
		}
		for _, s := range parts {
			if err := r.complete(ctx, &s); err != nil {
				return err
			}
			s.each(use)
			if err := errors.Join(ctx.Err(), check()); err != nil {
				return err
			}
		}
	}
	return nil
}

// complete gives a segment its facts.
func (r *Reader) complete(ctx context.Context, s *Segment) error {
	if s.IsIndexed() {
		return nil
	}
	key, useCache := cacheKey{r.Audit.CachedInfo().Created.UnixNano(), segmentOf(s.Last)}, r.Cache != nil && s.Last-s.After == SegmentLength
	if useCache {
		if packed, found := r.Cache.Get(key); found {
			if s.facts = decompress(packed); s.IsIndexed() {
				return nil
			}
		}
	}
	_, err := r.build(ctx, s)
	if err == nil && useCache {
		r.Cache.Add(key, compress(s.facts))
	}
	return err
}

// build reads a segment's facts from the audit stream, and returns the last message read.
func (r *Reader) build(ctx context.Context, s *Segment) (last tail.Message, _ error) {
	r.cursor.Source, r.cursor.Last, r.cursor.JS, r.cursor.Stream = tail.Source{Name: "index-", After: s.After}, s.Last, r.JS, r.Audit
	encoder, fact := newEncoder(), new(Fact)
	for m, err := range r.cursor.Messages(ctx) {
		if err != nil {
			return last, err
		}
		fact.read(m, encoder.fact)
		last = m
	}
	s.facts = encoder.data
	return last, nil
}
