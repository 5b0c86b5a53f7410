// Package tail reads a JetStream consumer in pages, in order and without a gap.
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
}

// Reader must be the only one that pulls from its consumer.
type Reader struct {
	conn        *nats.Conn
	consumer    jetstream.Consumer
	inbox       *nats.Subscription
	pullSubject string

	pulls     uint64
	delivered uint64
	pending   uint64
}

// NewReader goes on from what the consumer's cached information says was delivered.
func NewReader(js jetstream.JetStream, consumer jetstream.Consumer) (*Reader, error) {
	inbox, err := js.Conn().SubscribeSync(js.Conn().NewInbox() + ".*")
	if err != nil {
		return nil, err
	}
	info := consumer.CachedInfo()
	return &Reader{
		conn: js.Conn(), consumer: consumer, inbox: inbox,
		pullSubject: streams.APIPrefix(js) + "CONSUMER.MSG.NEXT." + info.Stream + "." + info.Name,
		delivered:   info.Delivered.Consumer, pending: info.NumPending,
	}, nil
}

// Close ends the subscription. The consumer stays.
func (r *Reader) Close() { _ = r.inbox.Unsubscribe() }

// Pending returns how many messages followed the last page when it was read.
func (r *Reader) Pending() uint64 { return r.pending }

// Next returns the next page, which is empty after a quiet spell. After an error the Reader is spent.
func (r *Reader) Next(ctx context.Context) ([]Message, error) {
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
	return r.pull(ctx, page, int(min(r.pending, pageMessages)))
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
	return append(page, Message{Msg: msg, Seq: meta.Sequence.Stream, Stored: meta.Timestamp}), nil
}

// checkIdle tells a quiet stream from a lost last message, or a consumer that is gone.
func (r *Reader) checkIdle(ctx context.Context) error {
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
