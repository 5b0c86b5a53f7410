package observers

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/stream/tail"
)

// ConsumerPrefix, with an observer's name after it, names its durable JetStream consumer.
const ConsumerPrefix = "hookrail-observer-"

const (
	natsTimeout = 3 * time.Second
	restartWait = 500 * time.Millisecond
)

// runner keeps one observer going.
type runner struct {
	Observer
	js       jetstream.JetStream
	log      *slog.Logger
	counters counters
	stop     context.CancelFunc
	done     chan struct{}

	// since is where a consumer starts if there is none: at first when the observer
	// was added, and later after its last record, in case the stream is made again.
	since time.Time
	// passedOverAt is when a record that could not be judged was last logged.
	passedOverAt time.Time
	pauses       pauses

	active  atomic.Bool
	lag     atomic.Uint64
	problem atomic.Pointer[string]
}

func (r *runner) run(ctx context.Context) {
	for {
		err := r.hold(ctx)
		if ctx.Err() != nil {
			return
		}
		r.fail(err)
		_ = tail.Sleep(ctx, restartWait)
	}
}

// fail logs a problem when it is not the last one over again.
func (r *runner) fail(err error, details ...any) {
	if last := r.problem.Swap(new(err.Error())); last == nil || *last != err.Error() {
		r.log.Warn("an observer failed and will try again", append(details, "error", err)...)
	}
}

func (r *runner) clearProblem() {
	if r.problem.Swap(nil) != nil {
		r.log.Info("an observer works again")
	}
}

// hold follows the stream for as long as this process has the lease.
func (r *runner) hold(ctx context.Context) error {
	// While it stands by, nothing is wrong with this process.
	held, err := takeLease(ctx, r.js, r.Name, r.clearProblem)
	if err != nil {
		return err
	}
	defer held.release(ctx)
	r.active.Store(true)
	defer r.active.Store(false)

	ctx, end := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() { end(r.renew(ctx, held)) })
	end(r.follow(ctx))
	renewing.Wait()
	return context.Cause(ctx)
}

func (r *runner) renew(ctx context.Context, held *lease) error {
	for tail.Sleep(ctx, held.interval) == nil {
		var note leaseNote
		if problem := r.problem.Load(); problem != nil {
			note.Problem = *problem
		}
		if err := held.renew(ctx, note); err != nil {
			return err
		}
		// The lag is read here because it grows most while delivery is stuck.
		if consumer, err := r.js.Consumer(ctx, bus.AuditStream, ConsumerPrefix+r.Name); err == nil {
			info := consumer.CachedInfo()
			r.lag.Store(info.NumPending + uint64(info.NumAckPending))
		}
	}
	return ctx.Err()
}

func (r *runner) follow(ctx context.Context) error {
	reader, err := r.open(ctx)
	if err != nil {
		return fmt.Errorf("opening the observer's consumer: %w", err)
	}
	defer reader.Close(ctx)
	// What was picked and never delivered must not be remembered.
	if r.pauses = (pauses{}); r.FirstPauseOnly && reader.Resumed {
		r.recallPauses(ctx, reader.Position)
	}
	for {
		page, err := reader.Next(ctx)
		if err != nil {
			return fmt.Errorf("reading %s: %w", bus.AuditStream, err)
		}
		if err := r.deliverPage(ctx, page); err != nil {
			return err
		}
		r.clearProblem()
	}
}

func (r *runner) open(ctx context.Context) (*tail.Reader, error) {
	if err := tail.EnsureStream(ctx, r.js); err != nil {
		return nil, err
	}
	// The selectors are not part of the filter, so that they can change while the place is kept.
	source := tail.Source{Name: ConsumerPrefix + r.Name, Durable: true, Subjects: []string{bus.AuditSubjects}, Since: r.since}
	if len(r.Actions) > 0 {
		source.Subjects = nil
	}
	return tail.Open(ctx, r.js, source)
}

// acknowledge covers every message up to this one.
func (r *runner) acknowledge(ctx context.Context, msg tail.Message) error {
	r.since = msg.Stored.Add(time.Nanosecond)
	if err := msg.Confirm(ctx); err != nil {
		return fmt.Errorf("acknowledging a record: %w", err)
	}
	return nil
}
