package recorder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/pool/waiting"
)

const (
	maxBacklogBytes = 64 << 20
	// Room for the message id header.
	headerBytes = 128
)

var (
	errBacklogFull = errors.New("the audit stream is not taking records, and this worker's backlog is full")
	errStreamFull  = errors.New("the audit stream or its server's storage is full")
)

// noRoom holds the codes with which JetStream refuses a message for a stream's, an account's or a server's limit.
var noRoom = []jetstream.ErrorCode{10077, 10002, 10023}

// Writer publishes records, and keeps each until the stream has acknowledged it.
//
// It does not use the JetStream client's asynchronous publish, which forgets a
// message at a disconnect and has no time limit for an acknowledgement.
type Writer struct {
	conn      *nats.Conn
	worker    string
	storage   func() error
	logger    *slog.Logger
	ackPrefix string
	acks      *nats.Subscription
	stop      context.CancelFunc
	stopped   chan struct{}
	warn      rate.Sometimes

	mu  sync.Mutex
	seq int64
	// backlog is keyed by a record's seq. Counts of unrecorded calls have keys below zero.
	backlog      map[int64]*Receipt
	backlogBytes int
	// acknowledged and noStream say what has come back since the last round of resending.
	acknowledged bool
	noStream     bool
	// streamFull is set from a refusal for lack of room until a record is stored.
	streamFull bool
	// startedFull is set while a stream that was full at the start still is. No refused record is held then to find that out.
	startedFull bool
	emptied     chan struct{}
	unrecorded  tally
}

// Receipt is a record on its way to the stream.
type Receipt struct {
	key    int64
	msg    nats.Msg
	sentAt time.Time
	// inDoubt counts the sends that the server has not answered, any of which it may have stored.
	inDoubt int
	// stored has room for the one answer that Await reads.
	stored chan bool
	// counts is set if this is a count of unrecorded calls.
	counts []bus.UnrecordedCount
}

// NewWriter starts a writer on the connection that replies go out on. NATS reads
// a connection in order, so a reply that arrives proves that its record did too.
//
// storage is nil unless the server is in this process, and then says why it cannot store.
// Such a server has no election to wait out, and the backlog would end with it, so
// records are refused as soon as it stops taking them.
func NewWriter(conn *nats.Conn, worker string, storage func() error, logger *slog.Logger) (*Writer, error) {
	w := &Writer{
		conn: conn, worker: worker, storage: storage, logger: logger, ackPrefix: conn.NewInbox() + ".",
		backlog: map[int64]*Receipt{}, stopped: make(chan struct{}), warn: rate.Sometimes{Interval: 5 * time.Second},
	}
	var err error
	if storage != nil {
		if w.startedFull, err = w.streamIsFull(context.Background()); err != nil {
			return nil, fmt.Errorf("reading the audit stream's size: %w", err)
		}
	}
	if w.acks, err = conn.Subscribe(w.ackPrefix+"*", w.onAck); err != nil {
		return nil, fmt.Errorf("subscribing to audit acknowledgements: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	w.stop = stop
	go w.keepSending(ctx)
	return w, nil
}

// Backlog returns how many records are not yet acknowledged.
func (w *Writer) Backlog() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.backlog)
}

// Refusal returns why a call is to be denied without a record, or nil.
func (w *Writer) Refusal(policy Policy) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case policy.DropWhenFull:
		return nil
	case w.full(policy):
		return errBacklogFull
	}
	return w.storageError()
}

func (w *Writer) storageError() error {
	switch {
	case w.storage == nil:
		return nil
	case w.streamFull, w.startedFull:
		return errStreamFull
	}
	return w.storage()
}

func (w *Writer) full(policy Policy) bool {
	return len(w.backlog) >= policy.Backlog || w.backlogBytes >= maxBacklogBytes
}

// Write numbers a record and publishes it. The receipt is nil if the policy had it dropped.
func (w *Writer) Write(record *bus.Record, policy Policy) (*Receipt, error) {
	limit := int(w.conn.MaxPayload()) - headerBytes
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.full(policy) {
		return w.add(record, policy.Strict, limit)
	}
	if !policy.DropWhenFull {
		return nil, errBacklogFull
	}
	// The number is used up, so that the gap shows.
	w.seq++
	w.unrecorded.add(record.Tenant, "dropped", 1)
	return nil, nil
}

func (w *Writer) add(record *bus.Record, awaited bool, limit int) (*Receipt, error) {
	record.Worker, record.Seq = w.worker, w.seq+1
	body, err := encodeWithin(record, limit)
	if err != nil {
		return nil, err
	}
	w.seq++
	receipt := &Receipt{key: w.seq}
	// An agent's id here would let one event suppress another's record.
	receipt.msg = nats.Msg{Subject: record.Subject(), Header: nats.Header{nats.MsgIdHdr: {record.ID()}}, Data: body}
	if awaited {
		receipt.stored = make(chan bool, 1)
	}
	w.hold(receipt, record.Time)
	return receipt, nil
}

func (w *Writer) hold(r *Receipt, now time.Time) {
	r.msg.Reply = w.ackPrefix + strconv.FormatInt(r.key, 10)
	w.backlog[r.key] = r
	w.backlogBytes += len(r.msg.Data)
	w.send(r, now)
}

// send leaves a failed publish to the next round of resending.
func (w *Writer) send(r *Receipt, now time.Time) {
	r.sentAt = now
	if err := w.conn.PublishMsg(&r.msg); !errors.Is(err, nats.ErrReconnectBufExceeded) {
		r.inDoubt++
	}
}

// encodeWithin gives up a record's payload if the whole would not fit a message.
func encodeWithin(record *bus.Record, limit int) ([]byte, error) {
	body := record.Encode()
	if len(body) > limit && record.Payload != nil {
		record.Payload = &bus.Payload{Omitted: true}
		body = record.Encode()
	}
	if len(body) > limit {
		return nil, errors.New("the record is larger than the NATS server's max_payload")
	}
	return body, nil
}

// Await reports whether a record written under a strict policy was stored in time.
func (r *Receipt) Await(ctx context.Context, timeout time.Duration) bool {
	defer waiting.Begin(ctx)()
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case stored := <-r.stored:
		return stored
	case <-timer.C:
		return false
	}
}

// endWait does nothing if nobody waits, or the wait has its answer.
func (r *Receipt) endWait(stored bool) {
	select {
	case r.stored <- stored:
	default:
	}
}

// Overrule records that the caller got another decision than the one written. If
// the stream is known not to have the first record, the new one takes its place.
// If it may have, the new one follows and names it.
func (w *Writer) Overrule(first *Receipt, record *bus.Record) {
	limit := int(w.conn.MaxPayload()) - headerBytes
	w.mu.Lock()
	defer w.mu.Unlock()
	record.Worker, record.Seq = w.worker, first.key
	if w.backlog[first.key] == first && first.inDoubt == 0 {
		if body, err := encodeWithin(record, limit); err == nil {
			w.backlogBytes += len(body) - len(first.msg.Data)
			first.msg.Data = body
			return
		}
	}
	record.Supersedes = record.ID()
	if _, err := w.add(record, false, limit); err != nil {
		w.unrecorded.add(record.Tenant, string(bus.CodeAuditUnavailable), 1)
	}
}

func (w *Writer) onAck(msg *nats.Msg) {
	key, err := strconv.ParseInt(msg.Subject[len(w.ackPrefix):], 10, 64)
	if err != nil {
		return
	}
	stored := bytes.HasPrefix(msg.Data, []byte(`{"stream":"`+bus.AuditStream+`"`)) && !bytes.Contains(msg.Data, []byte(`"error"`))
	if !stored {
		w.onRefusal(key, msg)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	r := w.backlog[key]
	if r == nil {
		return
	}
	delete(w.backlog, key)
	w.backlogBytes -= len(r.msg.Data)
	// A count is small, and may fit where the records that are still held do not.
	w.acknowledged, w.streamFull = true, w.streamFull && r.counts != nil && len(w.backlog) > 0
	r.endWait(true)
	if len(w.backlog) == 0 && w.emptied != nil {
		close(w.emptied)
		w.emptied = nil
	}
}

func (w *Writer) onRefusal(key int64, msg *nats.Msg) {
	noStream := len(msg.Data) == 0
	w.warn.Do(func() {
		cause := string(msg.Data[:min(len(msg.Data), 256)])
		if noStream {
			cause = "no stream is listening"
		}
		w.logger.Warn("the audit stream refused a record; it will be sent again", "cause", cause)
	})
	var refusal struct {
		Error jetstream.APIError `json:"error"`
	}
	isFull := json.Unmarshal(msg.Data, &refusal) == nil && slices.Contains(noRoom, refusal.Error.ErrorCode)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.noStream = w.noStream || noStream
	if r := w.backlog[key]; r != nil {
		r.inDoubt, w.streamFull = max(r.inDoubt-1, 0), w.streamFull || isFull
	}
}

// Close waits until every record is acknowledged. If ctx ends first, it says how many were not.
func (w *Writer) Close(ctx context.Context) error {
	emptied := make(chan struct{})
	w.mu.Lock()
	w.sendTally(time.Now())
	if len(w.backlog) == 0 {
		close(emptied)
	} else {
		w.emptied = emptied
	}
	w.mu.Unlock()
	select {
	case <-emptied:
	case <-ctx.Done():
	}
	w.stop()
	<-w.stopped
	_ = w.acks.Unsubscribe()
	if left := w.Backlog(); left > 0 {
		return fmt.Errorf("the audit stream did not acknowledge %d records, which may be lost", left)
	}
	return nil
}
