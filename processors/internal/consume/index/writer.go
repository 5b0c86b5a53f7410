package index

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/streams"
	"github.com/hookrail/hookrail/processors/internal/stream/tail"
)

const (
	updateInterval = 2 * time.Second
	faultInterval  = 15 * time.Second
	warnInterval   = 10 * time.Minute
	// headerRoom is the part of a message's size that is left for its headers.
	headerRoom = 512
)

// Keep updates the index until the context ends. Any number may run at once. Faults are logged and tried again.
func Keep(ctx context.Context, js jetstream.JetStream, log *slog.Logger) {
	warn := rate.Sometimes{Interval: warnInterval}
	w := writer{Reader: Reader{JS: js}}
	for wait := updateInterval; tail.Sleep(ctx, wait) == nil; {
		wait = updateInterval
		if err := w.update(ctx); err != nil && ctx.Err() == nil {
			if wait = faultInterval; isForbidden(js.Conn()) {
				wait = warnInterval
			}
			warn.Do(func() {
				log.Warn("the index cannot be updated, so searches and reports are slower; trying again", "error", err)
			})
		}
	}
}

// Update brings the index up to date once.
func Update(ctx context.Context, js jetstream.JetStream) error {
	return (&writer{Reader: Reader{JS: js}}).update(ctx)
}

type writer struct {
	Reader
	// updated is the state that the last update left, so that nothing is fetched while it holds.
	updated state
}

type state struct {
	auditCreated int64
	// Segments from first up to end, which is left out, are whole in the audit stream.
	first, end uint64
	parts      uint64
}

func (w *writer) update(ctx context.Context) error {
	now, err := w.look(ctx)
	if err != nil || w.store == nil || now == w.updated {
		return err
	}
	if w.through, err = indexedThrough(ctx, w.store, w.Audit); errors.Is(err, errStale) {
		err = w.purge(ctx)
	}
	if err == nil {
		err = w.expire(ctx, now.first)
	}
	// An earlier process may have ended between a span's last segment and its keys.
	if err == nil && w.through > now.first*SegmentLength {
		err = w.writeKeys(ctx)
	}
	for err == nil && max(now.first, w.through/SegmentLength) < now.end {
		if err = w.writeSegment(ctx, max(now.first, w.through/SegmentLength)); err == nil {
			err = w.writeKeys(ctx)
		}
	}
	if err == nil {
		w.updated = now
	}
	return err
}

// look opens both streams. The index is not made until there is a whole segment.
func (w *writer) look(ctx context.Context) (now state, err error) {
	ctx, cancel := context.WithTimeout(ctx, tail.RequestTimeout)
	defer cancel()
	w.failed.Store(false)
	if w.Audit, err = w.JS.Stream(ctx, bus.AuditStream); err != nil {
		return now, err
	}
	audit := w.Audit.CachedInfo()
	now = state{
		auditCreated: audit.Created.UnixNano(),
		first:        (max(audit.State.FirstSeq, 1) - 1 + SegmentLength - 1) / SegmentLength, end: audit.State.LastSeq / SegmentLength,
	}
	if now.end > 0 {
		w.store, err = streams.Open(ctx, w.JS, StreamConfig())
	} else if w.store, err = w.JS.Stream(ctx, storeName); errors.Is(err, jetstream.ErrStreamNotFound) {
		return now, nil
	}
	if err != nil && isForbidden(w.JS.Conn()) {
		return now, fmt.Errorf("%w; give this NATS user the consumer's permissions, and run `hookrail setup`", w.JS.Conn().LastError())
	}
	if err == nil {
		now.parts = w.store.CachedInfo().State.Msgs
	}
	return now, err
}

func (w *writer) purge(ctx context.Context, options ...jetstream.StreamPurgeOpt) error {
	ctx, cancel := context.WithTimeout(ctx, tail.RequestTimeout)
	defer cancel()
	return w.store.Purge(ctx, options...)
}

// expire removes the segments below first, so that the index names no user for longer than the audit stream does.
func (w *writer) expire(ctx context.Context, first uint64) error {
	if first == 0 || w.store.CachedInfo().State.Msgs == 0 {
		return nil
	}
	oldest, err := get(ctx, w.store, factsSubject(first))
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		w.through = 0
		return w.purge(ctx)
	case err == nil && oldest.Sequence > w.store.CachedInfo().State.FirstSeq:
		return w.purge(ctx, jetstream.WithPurgeSequence(oldest.Sequence))
	}
	return err
}

func (w *writer) writeSegment(ctx context.Context, number uint64) error {
	s := Segment{After: number * SegmentLength, Last: (number + 1) * SegmentLength}
	_, err := get(ctx, w.store, factsSubject(number))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		var last tail.Message
		if last, err = w.build(ctx, &s); err != nil {
			return err
		}
		packed := compress(s.facts)
		if len(s.facts) > maxFactBytes || !w.fits(packed) {
			packed = nil // Readers take this one from the audit stream.
		}
		err = w.create(ctx, &nats.Msg{Subject: factsSubject(number), Data: packed, Header: nats.Header{storedHeader: {stamp(last.Stored)}}})
	}
	w.through = s.Last
	return err
}

// writeKeys adds the key table of the span that ends where the index does, if one does and it has none.
func (w *writer) writeKeys(ctx context.Context) error {
	const spanLength = spanSegments * SegmentLength
	if w.through%spanLength != 0 {
		return nil
	}
	span := w.through/spanLength - 1
	if _, err := get(ctx, w.store, keysSubject(span, keyShards-1)); !errors.Is(err, jetstream.ErrMsgNotFound) {
		return err
	}
	table := keyTable{}
	if err := w.Facts(ctx, w.through-spanLength, w.through, new(Matcher), table.add, func() error { return nil }); err != nil {
		return err
	}
	for i, shard := range table.shards() {
		if !w.fits(shard) {
			continue
		}
		if err := w.create(ctx, &nats.Msg{Subject: keysSubject(span, uint64(i)), Data: shard}); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) fits(data []byte) bool {
	return int64(len(data)+headerRoom) <= w.JS.Conn().MaxPayload()
}

// create lets the first writer win. All write the same, and segments so stay in order, which expire relies on.
func (w *writer) create(ctx context.Context, msg *nats.Msg) error {
	ctx, cancel := context.WithTimeout(ctx, tail.RequestTimeout)
	defer cancel()
	_, err := w.JS.PublishMsg(ctx, msg, jetstream.WithExpectLastSequencePerSubject(0))
	const conflictOnCluster jetstream.ErrorCode = 10164
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && (api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || api.ErrorCode == conflictOnCluster) {
		return nil
	}
	return err
}
