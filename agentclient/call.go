package agentclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nuid"

	"github.com/hookrail/hookrail/bus"
)

// Call is what a wrapped function can learn of its call from the context.
type Call struct {
	// ID pairs the call's before and after events.
	ID string
	// Extra is as the before hooks left it.
	Extra bus.JSON
	// Replayed is true if the call's approval was granted to an earlier request
	// too, so the call may have been made already.
	Replayed bool
}

type callKey struct{}

// CallFrom returns the call that a wrapped function is running for.
func CallFrom(ctx context.Context) (Call, bool) {
	k, ok := ctx.Value(callKey{}).(*wrappedCall)
	if !ok {
		return Call{}, false
	}
	return k.seen, true
}

// wrappedCall is a call between its before and after events.
type wrappedCall struct {
	client *Client
	// event holds the data as the hooks have left it so far.
	event    bus.Event
	decision bus.Decision
	// seen is for the wrapped function, whose context may outlive the call.
	seen Call

	observeAfter bool
}

const defaultResumeEvery = time.Second

// begin sends the before event. The error is a *DeniedError or a *PausedError;
// the call is returned with it all the same. A call that is resumed must not fail open,
// as that would stand in for its approval.
func (c *Client) begin(ctx context.Context, event *bus.Event, failOpen bool) (*wrappedCall, error) {
	k := &wrappedCall{client: c, event: c.complete(ctx, event), observeAfter: c.options.ObserveAfter}
	k.event.CallID = cmp.Or(k.event.CallID, k.event.ID)
	k.decision = c.decideThroughPauses(ctx, &k.event, failOpen)
	if k.decision.Interrupt != nil {
		paused := &PausedError{Interrupt: *k.decision.Interrupt, Hook: k.decision.Hook, Message: k.decision.Reason, event: k.event.Clone()}
		// Each resume is an attempt of its own, as a stored pause can be resumed twice.
		paused.event.AttemptID = ""
		if k.decision.Result != nil {
			paused.Message = bus.Text(k.decision.Result.Output)
		}
		return k, paused
	}
	return k, k.accept(ctx, k.decision)
}

func (c *Client) decideThroughPauses(ctx context.Context, event *bus.Event, failOpen bool) bus.Decision {
	decision := c.decide(ctx, event, failOpen)
	if c.options.OnPause == nil {
		return decision
	}
	var announced *bus.Interrupt
	for decision.Interrupt != nil {
		interrupt := decision.Interrupt
		if announced == nil || announced.ID != interrupt.ID {
			announced = interrupt
			c.options.OnPause(ctx, *interrupt)
		}
		wait := cmp.Or(time.Duration(interrupt.RetryAfterMS)*time.Millisecond, defaultResumeEvery)
		if expires := announced.Expires; (!expires.IsZero() && time.Until(expires) < wait) || !sleep(ctx, wait) {
			break
		}
		// An outage or a broken hook does not end a pause.
		if next := c.decide(ctx, event, false); !next.Code.Transient() {
			decision = next
		}
	}
	return decision
}

// accept applies a decision's changes to the call, or returns its denial.
func (k *wrappedCall) accept(ctx context.Context, decision bus.Decision) error {
	event := &k.event
	if decision.Verdict != bus.Deny {
		err := event.Apply(decision.Changes)
		if err == nil && decision.Verdict == bus.Handled && decision.Result == nil {
			err = errors.New("it is handled, and has no result")
		}
		if err == nil {
			return nil
		}
		decision = unreachable(event, fmt.Errorf("the decision cannot be applied: %w", err))
	}
	return denial(ctx, event, decision)
}

func (k *wrappedCall) context(ctx context.Context) context.Context {
	k.seen = Call{k.event.CallID, k.event.Extra, k.decision.Replayed}
	return context.WithValue(ctx, callKey{}, k)
}

// complete makes the call, unless a hook stood in for it, and sends the after
// event. It leaves the result in k.event, and returns the call's error as the
// hooks left it, or the denial that withheld the result.
func (k *wrappedCall) complete(ctx context.Context, after bus.Point, run func(context.Context) (bus.Result, error)) error {
	if k.decision.Verdict == bus.Handled {
		return k.end(ctx, after, bus.Result{Output: k.decision.Result.Output, HandledBy: cmp.Or(k.decision.Hook, "hook")}, nil)
	}
	start, returned := time.Now(), false
	defer func() {
		if !returned {
			// The panic goes on to the caller, but the call is still recorded.
			_ = k.end(ctx, after, bus.Result{}, errors.New("the call panicked"))
		}
	}()
	result, err := run(k.context(ctx))
	returned = true
	result.DurationMS = float64(time.Since(start).Microseconds()) / 1000
	return k.end(ctx, after, result, err)
}

func (k *wrappedCall) end(ctx context.Context, point bus.Point, result bus.Result, callErr error) error {
	// The call has been made, so its record and its usage are owed even if the caller has given up.
	ctx = context.WithoutCancel(ctx)
	e := &k.event
	e.Point, e.ID, e.Model.Prompt, e.Result = point, nuid.Next(), nil, result
	e.Result.Error = errorText(callErr)
	if k.observeAfter {
		k.client.Observe(ctx, e)
		return callErr
	}
	decision := k.client.decide(ctx, e, k.client.options.FailOpen)
	if decision.Code == bus.CodeInvalidEvent || decision.Code == bus.CodeTooLarge {
		k.reportWithoutOutput(ctx, decision.Code)
	}
	if err := k.accept(ctx, decision); err != nil {
		e.Result.Output, e.Result.Error = nil, ""
		return err
	}
	if decision.Verdict == bus.Handled {
		e.Result.Output, e.Result.Error, e.Result.HandledBy = decision.Result.Output, "", decision.Hook
	}
	switch e.Result.Error {
	case "":
		return nil
	case errorText(callErr):
		return callErr
	}
	return &changedError{e.Result.Error, callErr}
}

// reportWithoutOutput sends what is left of an after event whose output could not
// be sent, so that the call has a record and its usage is settled.
func (k *wrappedCall) reportWithoutOutput(ctx context.Context, code bus.Code) {
	e := k.event
	e.ID, e.Observe, e.Tool.Args = nuid.Next(), true, nil
	e.Result.Output, e.Result.Error = nil, "the output was withheld: "+string(code)
	k.client.decide(ctx, &e, false)
}

// resumed returns the event that paused, with the run of ctx if it has one, as a login token may be new.
func resumed(ctx context.Context, paused *PausedError, point bus.Point) (*bus.Event, error) {
	if paused == nil || paused.event == nil || paused.event.Point != point {
		return nil, fmt.Errorf("this is not a pause at %s", point)
	}
	event := paused.event.Clone()
	event.Traceparent, event.Tracestate = "", ""
	if run, ok := RunFrom(ctx); ok {
		event.Run = run
	}
	return event, nil
}
