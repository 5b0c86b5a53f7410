package recorder

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/stream/tail"
)

const (
	resendTick = 100 * time.Millisecond
	// A record that the server may be working on is given longer than one that it refused.
	resendInDoubt = time.Second
	resendRefused = 200 * time.Millisecond
	// While nothing is acknowledged, a few records find out when the stream is back.
	probeRecords  = 16
	resendRecords = 4096

	recreateEvery  = 5 * time.Second
	checkRoomEvery = time.Second
)

func (w *Writer) keepSending(ctx context.Context) {
	defer close(w.stopped)
	ticker := time.NewTicker(resendTick)
	defer ticker.Stop()
	recreate := make(chan struct{}, 1)
	recreating := make(chan struct{})
	go func() {
		defer close(recreating)
		w.awaitRoom(ctx)
		w.recreateStream(ctx, recreate)
	}()
	for {
		select {
		case <-ctx.Done():
			<-recreating
			return
		case now := <-ticker.C:
			if noStream := w.resend(now); noStream && len(recreate) == 0 {
				recreate <- struct{}{}
			}
		}
	}
}

// resend sends the oldest overdue records again, in order.
func (w *Writer) resend(now time.Time) (noStream bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var overdue []int64
	failing := w.storageError() != nil
	for key, r := range w.backlog {
		if failing {
			r.endWait(false)
		}
		if age := now.Sub(r.sentAt); age >= resendInDoubt || (r.inDoubt == 0 && age >= resendRefused) {
			overdue = append(overdue, key)
		}
	}
	slices.Sort(overdue)
	limit := probeRecords
	if w.acknowledged {
		limit = resendRecords
	}
	for _, key := range overdue[:min(limit, len(overdue))] {
		w.send(w.backlog[key], now)
	}
	if w.unrecorded.due(now) && w.backlog[w.unrecorded.lastKey] == nil {
		w.sendTally(now)
	}
	noStream, w.noStream, w.acknowledged = w.noStream, false, false
	return noStream
}

func (w *Writer) streamIsFull(ctx context.Context) (bool, error) {
	js, err := bus.JetStream(w.conn)
	if err != nil {
		return false, err
	}
	stream, err := js.Stream(ctx, bus.AuditStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	info := stream.CachedInfo()
	return tail.IsFull(info.State, info.Config.MaxBytes), nil
}

// awaitRoom clears startedFull, and is its only writer.
func (w *Writer) awaitRoom(ctx context.Context) {
	for w.startedFull {
		select {
		case <-ctx.Done():
			return
		case <-time.After(checkRoomEvery):
		}
		if isFull, err := w.streamIsFull(ctx); err == nil && !isFull {
			w.mu.Lock()
			w.startedFull = false
			w.mu.Unlock()
		}
	}
}

// recreateStream serves a worker that has reconnected to a server with empty storage.
func (w *Writer) recreateStream(ctx context.Context, wanted <-chan struct{}) {
	js, err := bus.JetStream(w.conn)
	for err == nil {
		select {
		case <-ctx.Done():
			return
		case <-wanted:
		}
		attempt, cancel := context.WithTimeout(ctx, recreateEvery)
		if err := tail.EnsureStream(attempt, js); err != nil && ctx.Err() == nil {
			w.logger.Warn("the audit stream is unavailable", "error", err)
		}
		<-attempt.Done()
		cancel()
	}
}
