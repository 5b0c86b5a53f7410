// Package worker is the service that decides events. Any number of workers share
// the calls through a NATS queue group, and hold no state of their own.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/streams"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/config"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/policy/loader"
	"github.com/hookrail/hookrail/processors/internal/pool"
	"github.com/hookrail/hookrail/processors/internal/store/control"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/store/vault"
	"github.com/hookrail/hookrail/processors/internal/stream/recorder"
)

// Options configure a Worker.
type Options struct {
	// ConfigFile is loaded at the start and again whenever it changes. ConfigText
	// stands in for a file. With neither, the chain is redact alone.
	ConfigFile string
	ConfigText string
	// Types adds hook types of one's own to the built-in ones.
	Types map[string]config.Type
	// StateKey encrypts the journal and tokenized values, and every worker needs the same. It is random
	// text of 32 characters or more. Older keys, which only decrypt, may follow with white space between.
	StateKey string
	// PublicURL is where people reach the console, such as https://hooks.example.org.
	// With it, each approval's interrupt has a link to its page.
	PublicURL string

	// Concurrency is how many events are decided at once. Default: 256. While all
	// those places are taken, a tenant that holds under an eighth of them may start
	// more, up to twice the number in all, so that no tenant can starve another.
	Concurrency int
	// Queue is how many of one tenant's events may wait for a place. Past it they
	// are denied as overloaded. Default: 8 times Concurrency.
	Queue int

	// OwnInboxes answers an agent only at _INBOX.<tenant>.<agent>.> or through the
	// gateway, so that it cannot have a decision of its choosing sent to another agent.
	OwnInboxes bool

	// StorageError is for a worker in one process with its NATS server: give embedded.Server's.
	// Calls are then denied as soon as records cannot be stored, as a backlog would end with the server.
	StorageError func() error
	// StorageFree is for the same case. The worker passes it on in its Status.
	StorageFree func() uint64

	// Logger defaults to slog.Default().
	Logger *slog.Logger
	// TracerProvider, if set, gets a span for each decision and each hook.
	TracerProvider trace.TracerProvider
}

const (
	defaultConcurrency = 256
	maxConcurrency     = 65536
	// What NATS has delivered and the worker has not yet looked at. Past this, the client library drops messages.
	maxPendingMessages = 1 << 17
	maxPendingBytes    = 64 << 20
)

// Worker decides events until it is drained.
type Worker struct {
	id      string
	started time.Time
	options Options
	conn    *nats.Conn
	js      jetstream.JetStream
	logger  *slog.Logger
	tracer  trace.Tracer

	active      atomic.Pointer[version]
	reloadError atomic.Pointer[string]
	// salt is used only at the start and by reloads, which take turns.
	salt vault.Salt

	pool            *pool.Pool
	shedSettlements *pool.Pool
	transfers       *transfers
	writer          *recorder.Writer
	state           hooktype.State
	warnings        warnings
	control         *control.Watcher
	calls           *nats.Subscription
	status          *nats.Subscription

	stopBackground context.CancelFunc
	background     sync.WaitGroup
	draining       atomic.Bool
	decided, shed  atomic.Int64
	logFailure     rate.Sometimes
}

// Start loads the configuration, creates the streams that are missing, and
// returns once the worker takes calls. ctx bounds the start alone; give it a deadline
// that outlasts an election, as with none a request has 5 s. The connection stays the
// caller's, and should come from bus.Connection.
func Start(ctx context.Context, conn *nats.Conn, options Options) (*Worker, error) {
	if options.Concurrency < 0 || options.Concurrency > maxConcurrency || options.Queue < 0 {
		return nil, fmt.Errorf("concurrency must be from 1 to %d, and the queue above 0", maxConcurrency)
	}
	options.Concurrency = cmp.Or(options.Concurrency, defaultConcurrency)
	options.Queue = cmp.Or(options.Queue, 8*options.Concurrency)
	w := &Worker{
		id: nuid.Next(), started: time.Now(), options: options, conn: conn,
		logger: cmp.Or(options.Logger, slog.Default()), logFailure: rate.Sometimes{First: 10, Interval: time.Second},
	}
	if options.TracerProvider != nil {
		w.tracer = options.TracerProvider.Tracer("github.com/hookrail/hookrail/processors/worker")
	}
	js, err := bus.JetStream(conn)
	if err != nil {
		return nil, err
	}
	w.js = js
	if err := w.openState(js); err != nil {
		return nil, err
	}
	loaded, err := w.load()
	if err != nil {
		return nil, err
	}
	if err := streams.CheckServer(conn); err != nil {
		return nil, err
	}
	if err := audit.EnsureStream(ctx, js); err != nil {
		return nil, err
	}
	if w.writer, err = recorder.NewWriter(conn, w.id, options.StorageError, w.logger); err != nil {
		return nil, err
	}
	w.pool = pool.New(options.Concurrency, options.Queue)
	w.shedSettlements = pool.New(shedSettlersAtOnce, shedSettlementQueue)
	w.transfers = newTransfers(w)
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	w.stopBackground = stop
	if err := w.startState(ctx, loaded); err != nil {
		return nil, errors.Join(err, w.Drain(ctx))
	}
	if err := streams.Check(ctx, js, append(table.StreamConfigs(), audit.StreamConfig())...); err != nil {
		return nil, errors.Join(err, w.Drain(ctx))
	}
	previous := w.noteConfig(ctx, loaded)
	if err := w.use(loaded); err != nil {
		return nil, errors.Join(err, w.Drain(ctx))
	}
	if err := w.subscribe(); err != nil {
		return nil, errors.Join(err, w.Drain(ctx))
	}
	w.announceConfig(background, previous, loaded.Version)
	w.background.Go(func() { w.tend(background) })
	w.background.Go(func() { w.confirmWarnings(background) })
	if options.ConfigFile != "" {
		w.background.Go(func() {
			loader.Watch(background, loaded, func(next *loader.Config, err error) { w.reload(background, next, err) })
		})
	}
	return w, nil
}

func (w *Worker) subscribe() (err error) {
	if err = w.transfers.subscribe(); err != nil {
		return err
	}
	if w.status, err = w.conn.Subscribe(statusSubject, w.guard(w.answerStatus)); err != nil {
		return err
	}
	if w.calls, err = w.conn.QueueSubscribe(bus.CallSubjects, bus.QueueGroup, w.guard(w.receive)); err != nil {
		return err
	}
	if err = cmp.Or(w.calls.SetPendingLimits(maxPendingMessages, maxPendingBytes), w.conn.Flush()); err != nil {
		return err
	}
	if err = w.conn.LastError(); errors.Is(err, nats.ErrPermissionViolation) {
		return err
	}
	return nil
}

// tend expires transfers, and counts what the client library dropped unseen.
func (w *Worker) tend(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	counted := 0
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			w.transfers.expire(now)
			if dropped, err := w.calls.Dropped(); err == nil && dropped > counted {
				w.shed.Add(int64(dropped - counted))
				w.writer.Count("", bus.CodeOverloaded, int64(dropped-counted))
				counted = dropped
			}
		}
	}
}

// Ready returns nil while the worker can decide and record calls, and else the cause.
func (w *Worker) Ready() error {
	switch {
	case w.draining.Load():
		return errors.New("draining")
	case !w.conn.IsConnected():
		return errors.New("not connected to NATS")
	}
	return w.writer.Refusal(w.active.Load().recorder.Policy)
}

// Unstored counts the records that the stream has not acknowledged, with the cause "lost", and
// the unrecorded calls that it has not been told of. After Drain, that is what it will never have.
func (w *Worker) Unstored() []bus.UnrecordedCount { return w.writer.Unstored() }

// Drain stops taking calls, answers those already taken, and waits for the stream
// to acknowledge their records. If ctx ends first, the error says what was left.
func (w *Worker) Drain(ctx context.Context) error {
	if w.draining.Swap(true) {
		return nil
	}
	// Conn.Drain would not wait for the pool.
	if w.calls != nil {
		drained := make(chan struct{})
		w.calls.SetClosedHandler(func(string) { close(drained) })
		if w.conn.IsConnected() && w.calls.Drain() == nil {
			select {
			case <-drained:
			case <-ctx.Done():
			}
		}
	}
	_ = w.calls.Unsubscribe()
	poolErr := errors.Join(w.pool.Drain(ctx), w.shedSettlements.Drain(ctx))
	w.transfers.close()
	_ = w.status.Unsubscribe()
	w.stopBackground()
	w.background.Wait()
	writerErr := w.writer.Close(ctx)
	w.state.Ledger.Close(ctx)
	w.state.Memory.Close(ctx)
	w.control.Close()
	if w.conn.IsConnected() {
		// The last replies may still be in the connection's buffer.
		_ = w.conn.FlushTimeout(2 * time.Second)
	}
	return errors.Join(poolErr, writerErr)
}
