package agentclient

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hookrail/hookrail/bus"
)

// inbox routes replies to the calls that wait for them. Conn.Request would not
// do: it takes one reply per request, and shows a forbidden publish as a timeout.
type inbox struct {
	conn   *nats.Conn
	sub    *nats.Subscription
	prefix string

	mu      sync.Mutex
	count   uint64
	waiters map[string]*waiter
	// forbidden is set while the server refuses the subscription, which is made again at a reconnect.
	forbidden   error
	forbiddenAt uint64
}

type waiter struct {
	inbox   *inbox
	subject string
	reply   string
	answers chan answer
}

type answer struct {
	msg *nats.Msg
	err error
}

func newInbox(conn *nats.Conn) (*inbox, error) {
	// NewInbox alone can be guessed from any event id that this process has made.
	in := &inbox{conn: conn, prefix: conn.NewInbox() + rand.Text()[:16] + ".", waiters: map[string]*waiter{}}
	if !bus.IsInbox(in.prefix) {
		return nil, errors.New("the connection's inbox prefix must start with _INBOX. or _INBOX_, as workers answer to nothing else")
	}
	previous := conn.ErrorHandler()
	conn.SetErrorHandler(func(conn *nats.Conn, sub *nats.Subscription, err error) {
		if errors.Is(err, nats.ErrPermissionViolation) {
			in.forbid(err.Error())
		}
		if previous != nil {
			previous(conn, sub, err)
		}
	})
	var err error
	if in.sub, err = conn.Subscribe(in.prefix+"*", in.deliver); err != nil {
		return nil, fmt.Errorf("subscribing to replies: %w", err)
	}
	// Replies are bounded by the calls that wait for them.
	return in, in.sub.SetPendingLimits(-1, -1)
}

func (in *inbox) close() { _ = in.sub.Unsubscribe() }

func (in *inbox) deliver(msg *nats.Msg) {
	in.mu.Lock()
	w := in.waiters[msg.Subject]
	in.mu.Unlock()
	switch {
	case w == nil:
	case len(msg.Data) == 0 && msg.Header.Get("Status") == "503":
		w.offer(answer{err: errNoWorker})
	case msg.Header.Get(bus.HeaderLost) != "":
		w.offer(answer{err: errTransferLost})
	default:
		w.offer(answer{msg: msg})
	}
}

// forbid fails the calls that a permissions violation concerns. The server's text quotes the subject.
func (in *inbox) forbid(violation string) {
	reconnects := in.conn.Stats().Reconnects
	in.mu.Lock()
	defer in.mu.Unlock()
	if strings.Contains(violation, strconv.Quote(in.prefix+"*")) {
		in.forbidden = fmt.Errorf("NATS permissions forbid this user to subscribe to its inbox, %s*", in.prefix)
		in.forbiddenAt = reconnects
	}
	for _, w := range in.waiters {
		if strings.Contains(violation, strconv.Quote(w.subject)) {
			w.offer(answer{err: fmt.Errorf("NATS permissions forbid this user to publish to %s", w.subject)})
		} else if in.forbidden != nil {
			w.offer(answer{err: in.forbidden})
		}
	}
}

func (in *inbox) open(subject string) *waiter {
	w := &waiter{inbox: in, subject: subject, answers: make(chan answer, 4)}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.count++
	w.reply = in.prefix + strconv.FormatUint(in.count, 36)
	in.waiters[w.reply] = w
	if in.forbidden != nil && in.conn.Stats().Reconnects != in.forbiddenAt {
		in.forbidden = nil
	}
	if in.forbidden != nil {
		w.offer(answer{err: in.forbidden})
	}
	return w
}

func (w *waiter) close() {
	w.inbox.mu.Lock()
	defer w.inbox.mu.Unlock()
	delete(w.inbox.waiters, w.reply)
}

func (w *waiter) offer(a answer) {
	select {
	case w.answers <- a:
	default:
	}
}

func (w *waiter) send(msg *nats.Msg) error {
	msg.Reply = w.reply
	switch err := w.inbox.conn.PublishMsg(msg); {
	case err == nil:
		return nil
	case errors.Is(err, nats.ErrConnectionClosed):
		return errors.New("the NATS connection is closed")
	default:
		return errNotConnected
	}
}

// next returns the next reply, or errNoAnswer once timeout or ctx has run out.
func (w *waiter) next(ctx context.Context, timeout time.Duration) (*nats.Msg, error) {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case a := <-w.answers:
		return a.msg, a.err
	case <-timer.C:
	case <-ctx.Done():
	}
	return nil, errNoAnswer
}
