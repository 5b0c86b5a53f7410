package agentclient

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hookrail/hookrail/bus"
)

// outage is a failure that says nothing of the event: nobody was there to answer.
type outage string

func (o outage) Error() string { return string(o) }

const (
	errNoWorker     outage = "no worker is running"
	errNoAnswer     outage = "no worker answered in time"
	errNotConnected outage = "NATS is not connected"
)

const (
	// A worker that was killed says nothing, so silence is all that calls for a retry.
	maxSilence = 2 * time.Second
	// Long enough for a lone worker to restart, short enough not to feel like a hang.
	noWorkerTimeout = 2 * time.Second
	maxShedAttempts = 3
)

// exchange sends msg until it has a decision. Every attempt is answered to one
// subject, so a slow first attempt still counts after a second has gone out.
func (c *Client) exchange(ctx context.Context, event *bus.Event, msg *nats.Msg, deadline time.Time) (bus.Decision, error) {
	// No reply comes to a gateway's waiter, so it only lets the pauses between attempts pass.
	waiter := &waiter{}
	if c.gateway == nil {
		waiter = c.inbox.open(msg.Subject)
		defer waiter.close()
	}
	x := attempts{failure: errNoAnswer, silence: min(time.Until(deadline)/4, maxSilence)}
	// A large event takes a worker longer: allow it 100 ms for each MiB.
	x.silence += time.Duration(len(msg.Data)>>20) * 100 * time.Millisecond
	for ctx.Err() == nil && time.Now().Before(deadline) {
		reply, err := c.attempt(ctx, event, msg, waiter, &x, deadline)
		if err == nil {
			x.answered = true
			var decision bus.Decision
			if decision, err = c.readDecision(ctx, event, reply, deadline); err == nil {
				if decision.Code != bus.CodeOverloaded {
					return c.bestDecision(ctx, event, decision, waiter, &x, deadline), nil
				}
				x.shed = append(x.shed, decision)
			}
		}
		if _, isOutage := errors.AsType[outage](err); err != nil && !isOutage {
			return bus.Decision{}, err
		}
		if x.giveUp(err) {
			break
		}
	}
	switch {
	case len(x.shed) > 0:
		return x.shed[0], nil
	case errors.Is(ctx.Err(), context.Canceled):
		return bus.Decision{}, errors.New("the caller gave up")
	case x.answered:
		// This is no outage: there was a decision, which may have been a denial.
		return bus.Decision{}, errors.New("the decision could not be fetched")
	}
	return bus.Decision{}, x.failure
}

// bestDecision holds a transient denial back while copies of the event are still out.
// One of them may pass, and a budget would then be charged for a call that is not made.
func (c *Client) bestDecision(ctx context.Context, event *bus.Event, first bus.Decision, w *waiter, x *attempts, deadline time.Time) bus.Decision {
	for out := x.unanswered; out > 0 && first.Code.Transient(); out-- {
		reply, err := w.next(ctx, min(x.silence, time.Until(deadline)))
		if err != nil {
			break
		}
		if later, err := c.readDecision(ctx, event, reply, deadline); err == nil && !later.Code.Transient() {
			return later
		}
	}
	return first
}

// attempts is what an exchange has met so far.
type attempts struct {
	silence time.Duration
	// backoff is how long to hold the next attempt back. It is zero after silence, which was wait enough.
	backoff       time.Duration
	quickFailures int
	unanswered    int
	answered      bool
	shed          []bus.Decision
	failure       error
	noWorkerSince time.Time
}

// giveUp notes how an attempt failed; err is nil if it was shed.
func (x *attempts) giveUp(err error) bool {
	if err != nil {
		x.failure = err
	}
	if errors.Is(err, errNoAnswer) {
		x.unanswered, x.backoff, x.silence = x.unanswered+1, 0, 2*x.silence
		return false
	}
	x.backoff = (10*time.Millisecond + rand.N(10*time.Millisecond)) << min(x.quickFailures, 4)
	x.quickFailures++
	absent := errors.Is(err, errNoWorker) || errors.Is(err, errNoGateway)
	if absent && x.noWorkerSince.IsZero() {
		x.noWorkerSince = time.Now()
	}
	// An attempt that is still out may yet be answered.
	return x.unanswered == 0 && (len(x.shed) >= maxShedAttempts || absent && time.Since(x.noWorkerSince) >= noWorkerTimeout)
}

func (c *Client) attempt(ctx context.Context, event *bus.Event, msg *nats.Msg, w *waiter, x *attempts, deadline time.Time) (*nats.Msg, error) {
	if x.backoff > 0 {
		if reply, err := w.next(ctx, min(x.backoff, time.Until(deadline))); !errors.Is(err, errNoAnswer) {
			return reply, err
		}
		if ctx.Err() != nil || !time.Now().Before(deadline) {
			return nil, x.failure
		}
	}
	if c.gateway != nil {
		return c.gateway.post(ctx, event, msg.Data, deadline)
	}
	if limit := c.conn.MaxPayload(); limit > 0 && int64(len(msg.Data)) > limit {
		last, refusal, err := c.upload(ctx, event, msg, deadline)
		if err != nil || refusal != nil {
			return refusal, err
		}
		msg = last
	}
	if err := w.send(msg); err != nil {
		return nil, err
	}
	return w.next(ctx, min(x.silence, time.Until(deadline)))
}

func (c *Client) readDecision(ctx context.Context, event *bus.Event, reply *nats.Msg, deadline time.Time) (bus.Decision, error) {
	if reply.Header.Get(bus.HeaderSize) != "" {
		whole, err := c.download(ctx, event, reply, deadline)
		if err != nil {
			return bus.Decision{}, err
		}
		reply = &nats.Msg{Data: whole}
	}
	decision, err := bus.DecodeDecision(reply)
	if err != nil {
		return bus.Decision{}, fmt.Errorf("the answer is not a decision: %w", err)
	}
	return decision, nil
}
