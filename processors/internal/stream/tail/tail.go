// Package tail is the one reader of the audit stream. A Reader gives pages, in order and
// without a gap, until its first fault. A Cursor opens Readers until it has read a range.
//
// It makes its own pull requests. The client's Fetch ends at the server's closing
// status, which a replicated consumer sends ahead of the messages; and its
// iterators keep a request open, so that each message costs a wake-up on both sides.
package tail

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/bus/unstable/streams"
)

const (
	// RequestTimeout bounds one request to JetStream.
	RequestTimeout = 5 * time.Second
	confirmTimeout = 3 * time.Second

	pageMessages = 1024
	pageBytes    = 8 << 20
	idleWait     = 2 * time.Second
	// A reader that has caught up lets messages gather for this long.
	gatherTime = 25 * time.Millisecond
)

// ErrGap says that a message went missing on its way. The caller starts again from its last position.
var ErrGap = errors.New("a message from the stream was lost on its way")

// Message is a message with its place in the stream.
type Message struct {
	*nats.Msg
	Seq    uint64
	Stored time.Time
	conn   *nats.Conn
}

// Confirm acknowledges a durable consumer's messages up to this one. It is worth finishing during a stop.
func (m Message) Confirm(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), confirmTimeout)
	defer cancel()
	// AckSync would refuse a message that has had an Ack, which nothing confirms.
	_, err := m.conn.RequestWithContext(ctx, m.Reply, []byte("+ACK"))
	return err
}

// Reader must be the only one that pulls from its consumer.
type Reader struct {
	// Position is the sequence after which it began. Resumed is true if a durable consumer was there before.
	Position uint64
	Resumed  bool

	js          jetstream.JetStream
	conn        *nats.Conn
	consumer    jetstream.Consumer
	inbox       *nats.Subscription
	pullSubject string

	pulls, delivered, pending uint64
}

// Open creates the source's consumer, or takes up a durable one.
func Open(ctx context.Context, js jetstream.JetStream, source Source) (_ *Reader, err error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	var consumer jetstream.Consumer
	if source.Durable {
		consumer, err = source.resume(ctx, js)
	}
	resumed := source.Durable && !errors.Is(err, jetstream.ErrConsumerNotFound)
	if !resumed {
		consumer, err = source.create(ctx, js)
	}
	if err != nil {
		return nil, err
	}
	inbox, err := js.Conn().SubscribeSync(js.Conn().NewInbox() + ".*")
	if err != nil {
		return nil, err
	}
	info := consumer.CachedInfo()
	return &Reader{
		Position: info.Delivered.Stream, Resumed: resumed,
		js: js, conn: js.Conn(), consumer: consumer, inbox: inbox,
		pullSubject: streams.APIPrefix(js) + "CONSUMER.MSG.NEXT." + info.Stream + "." + info.Name,
		delivered:   info.Delivered.Consumer, pending: info.NumPending,
	}, nil
}

// PositionAt returns the last sequence stored before a time. With no time, or after a fault, it returns 0, which leaves out nothing.
func PositionAt(ctx context.Context, js jetstream.JetStream, at time.Time) uint64 {
	if at.IsZero() {
		return 0
	}
	probe, err := Open(ctx, js, Source{Name: "probe-", Since: at})
	if err != nil {
		return 0
	}
	probe.Close(ctx)
	return probe.Position
}

// Close removes a consumer that is not durable, even if ctx has ended.
func (r *Reader) Close(ctx context.Context) {
	_ = r.inbox.Unsubscribe()
	if info := r.consumer.CachedInfo(); info.Config.Durable == "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		// The server removes it by itself otherwise.
		_ = r.js.DeleteConsumer(ctx, info.Stream, info.Name)
	}
}

// Pending returns how many messages followed the last page when it was read.
func (r *Reader) Pending() uint64 { return r.pending }

// Next returns the next page, which is empty after a quiet spell. After an error the Reader is spent.
func (r *Reader) Next(ctx context.Context) ([]Message, error) { return r.next(ctx, pageMessages) }

func (r *Reader) next(ctx context.Context, most uint64) ([]Message, error) {
	var page []Message
	if r.pending == 0 {
		err := Sleep(ctx, gatherTime)
		if err == nil {
			page, err = r.pull(ctx, nil, 1)
		}
		if err != nil || r.pending == 0 {
			return page, err
		}
	}
	return r.pull(ctx, page, int(min(r.pending, most)))
}

// pull adds up to count messages to the page.
func (r *Reader) pull(ctx context.Context, page []Message, count int) ([]Message, error) {
	r.pulls++
	reply := strings.TrimSuffix(r.inbox.Subject, "*") + strconv.FormatUint(r.pulls, 10)
	request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d}`, count, max(pageBytes, 2*r.conn.MaxPayload()), idleWait)
	if err := r.conn.PublishRequest(r.pullSubject, reply, request); err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, 2*idleWait)
	defer cancel()
	had := len(page)
	for len(page) < had+count {
		msg, err := r.inbox.NextMsgWithContext(waiting)
		switch {
		case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
			count = 0
		case err != nil:
			return nil, err
		case msg.Reply != "":
			page, err = r.accept(page, msg)
			if err != nil {
				return nil, err
			}
		case msg.Subject == reply:
			// The request is over, and this says how many of the messages asked for will not come.
			unsent, err := strconv.Atoi(msg.Header.Get("Nats-Pending-Messages"))
			if err != nil {
				return nil, fmt.Errorf("the server ended the read: %s %s", msg.Header.Get("Status"), msg.Header.Get("Description"))
			}
			count -= unsent
		}
	}
	if len(page) == had {
		return page, r.checkIdle(ctx)
	}
	return page, nil
}

func (r *Reader) accept(page []Message, msg *nats.Msg) ([]Message, error) {
	meta, err := msg.Metadata()
	if err != nil {
		return nil, err
	}
	if r.delivered++; meta.Sequence.Consumer != r.delivered || meta.NumDelivered > 1 {
		return nil, ErrGap
	}
	r.pending = meta.NumPending
	return append(page, Message{Msg: msg, Seq: meta.Sequence.Stream, Stored: meta.Timestamp, conn: r.conn}), nil
}

// checkIdle tells a quiet stream from a lost last message, or a consumer that is gone.
func (r *Reader) checkIdle(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	info, err := r.consumer.Info(ctx)
	if err != nil {
		return err
	}
	if info.Delivered.Consumer != r.delivered {
		return ErrGap
	}
	r.pending = info.NumPending
	return nil
}

// Sleep waits for the time given, and returns the context's error if that ends first.
func Sleep(ctx context.Context, wait time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(wait):
	}
	return ctx.Err()
}
