package tail

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// Endless is the Last of a cursor that waits for new messages.
	Endless = math.MaxUint64

	retryWait = 250 * time.Millisecond
	// outageLimit is how long a read that has an end goes on trying.
	outageLimit = 30 * time.Second
	// ackEvery bounds what a durable reader sees again after a crash.
	ackEvery = 256
)

// Cursor delivers the messages above After, up to and including Last, once each and in order.
// It answers every fault in one way: it opens a Reader anew after the last message delivered.
type Cursor struct {
	Source
	Last   uint64
	JS     jetstream.JetStream
	Stream jetstream.Stream

	// opened is true once a consumer has been opened, which shows that the rights are there.
	opened      bool
	lastContact time.Time
}

// Messages moves After on as it goes. An error is the last thing that it yields.
func (c *Cursor) Messages(ctx context.Context) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		for c.lastContact = time.Now(); c.After < c.Last; {
			err := c.attempt(ctx, func(m Message) bool { return yield(m, nil) })
			if err == nil {
				return
			}
			if err = c.awaitRetry(ctx, err); err != nil {
				yield(Message{}, err)
				return
			}
		}
	}
}

// awaitRetry waits before the next attempt, or returns why there is to be none.
func (c *Cursor) awaitRetry(ctx context.Context, err error) error {
	// A cluster may place a consumer on a server that has just died, which shows as a timeout.
	refused := !c.opened && !errors.Is(err, context.DeadlineExceeded)
	outlasted := (!c.opened || c.Last != Endless) && time.Since(c.lastContact) > outageLimit
	if ctx.Err() == nil && (refused || outlasted || c.JS.Conn().IsClosed()) {
		return fmt.Errorf("reading the audit stream: %w", err)
	}
	return Sleep(ctx, retryWait)
}

// attempt reads through one Reader. It returns nil when there is no more to do.
func (c *Cursor) attempt(ctx context.Context, yield func(Message) bool) error {
	reader, err := Open(ctx, c.JS, c.Source)
	if err != nil {
		return err
	}
	defer reader.Close(ctx)
	c.opened = true
	var read Message
	defer func() {
		if c.Durable && read.Msg != nil {
			_ = read.Confirm(ctx) // The next reader then sees some messages again.
		}
	}()
	for c.After < c.Last && (reader.Pending() > 0 || !c.isAtEnd(ctx, max(c.After, reader.Position))) {
		page, err := reader.next(ctx, min(pageMessages, c.Last-c.After))
		if err != nil {
			return err
		}
		if len(page) == 0 && c.Last != Endless {
			return errors.New("the server stopped delivering")
		}
		for i, m := range page {
			if err := ctx.Err(); err != nil || m.Seq > c.Last || (m.Seq > c.After && !yield(m)) {
				return err
			}
			read, c.After, c.lastContact = m, max(c.After, m.Seq), time.Now()
			if c.Durable && (i == len(page)-1 || (i+1)%ackEvery == 0) {
				_ = m.Ack() // The next acknowledgement covers this one.
			}
		}
	}
	return nil
}

// isAtEnd asks the stream's leader, as the consumer may be on a replica that lags.
func (c *Cursor) isAtEnd(ctx context.Context, after uint64) bool {
	if c.Last == Endless || after >= c.Last {
		return after >= c.Last
	}
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	subjects := c.Subjects
	if subjects == nil {
		subjects = []string{">"}
	}
	return !slices.ContainsFunc(subjects, func(subject string) bool {
		next, err := c.Stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(subject))
		return !errors.Is(err, jetstream.ErrMsgNotFound) && (err != nil || next.Sequence <= c.Last)
	})
}
