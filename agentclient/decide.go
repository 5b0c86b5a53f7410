package agentclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/hookrail/hookrail/bus"
)

// Decide sends one event and returns its decision; every failure comes back as a
// denial. The caller must act on the verdict and apply the changes (bus.Data.Apply).
//
// What the event leaves empty is filled in, on a copy: the client's tenant and
// agent, a new id, the source "/<agent>", and the run and trace context of ctx.
// An event that gets no answer, or is shed, is sent again with the same id.
func (c *Client) Decide(ctx context.Context, event *bus.Event) bus.Decision {
	e := c.complete(ctx, event)
	return c.decide(ctx, &e, c.options.FailOpen)
}

// DecideRaw is Decide for a structured CloudEvent that is passed on as it is, so
// that a worker refuses and records it if it is bad. It never fails open.
func (c *Client) DecideRaw(ctx context.Context, tenant, agent string, point bus.Point, cloudEvent []byte) bus.Decision {
	msg := &nats.Msg{Subject: bus.CallSubject(tenant, agent, point), Data: cloudEvent}
	e := &bus.Event{Tenant: tenant, Agent: agent, Point: point, ID: bus.PeekID(msg)}
	if err := checkSubject(e); err != nil {
		return e.Refused(err)
	}
	if len(cloudEvent) > bus.MaxEventBytes {
		return e.Refused(fmt.Errorf("%w: the limit is 32 MiB", bus.ErrTooLarge))
	}
	decision, err := c.exchange(ctx, e, msg, c.deadline(ctx))
	if err != nil {
		return unreachable(e, err)
	}
	return decision
}

func (c *Client) complete(ctx context.Context, event *bus.Event) bus.Event {
	e := *event
	e.Tenant, e.Agent = cmp.Or(e.Tenant, c.options.Tenant), cmp.Or(e.Agent, c.options.Agent)
	if e.ID == "" {
		e.ID = nuid.Next()
	}
	if e.AttemptID == "" {
		e.AttemptID = nuid.Next()
	}
	if e.Source == "" {
		e.Source = "/" + e.Agent
	}
	if run, ok := RunFrom(ctx); ok && reflect.ValueOf(e.Run).IsZero() {
		e.Run = run
	}
	if e.Traceparent == "" && trace.SpanContextFromContext(ctx).IsValid() {
		carrier := propagation.MapCarrier{}
		propagation.TraceContext{}.Inject(ctx, carrier)
		e.Traceparent, e.Tracestate = carrier["traceparent"], carrier["tracestate"]
	}
	e.AcceptChunks = true
	return e
}

func (c *Client) deadline(ctx context.Context) time.Time {
	deadline := time.Now().Add(c.options.Timeout)
	if own, ok := ctx.Deadline(); ok && own.Before(deadline) {
		return own
	}
	return deadline
}

func (c *Client) decide(ctx context.Context, event *bus.Event, failOpen bool) bus.Decision {
	if err := checkSubject(event); err != nil {
		return event.Refused(err)
	}
	deadline := c.deadline(ctx)
	// The event expires a little early, so that a worker's word on a slow hook arrives in time.
	expires := deadline.Add(-min(time.Until(deadline)/20, 250*time.Millisecond))
	e := *event
	if e.Expires.IsZero() || expires.Before(e.Expires) {
		e.Expires = expires
	}
	msg, err := e.Encode(bus.Structured)
	if err != nil {
		return e.Refused(err)
	}
	decision, err := c.exchange(ctx, &e, msg, deadline)
	if err == nil {
		return decision
	}
	if _, isOutage := errors.AsType[outage](err); isOutage && failOpen && contextErr(ctx) == nil {
		return bus.Decision{
			EventID: e.ID, Verdict: bus.Continue, Code: bus.CodeUnreachable,
			Reason: "The call was not checked: " + err.Error() + ".",
		}
	}
	return unreachable(&e, err)
}

// contextErr does not wait for the timer of a context whose deadline has passed.
func contextErr(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && ctx.Err() == nil && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}

func checkSubject(e *bus.Event) error {
	if !e.Point.IsValid() {
		return errors.New("its point is not one of the five")
	}
	return cmp.Or(bus.CheckName(e.Tenant), bus.CheckName(e.Agent))
}

func unreachable(e *bus.Event, err error) bus.Decision {
	return e.Denied(bus.CodeUnreachable, "Hookrail could not check the call: "+err.Error()+".")
}
