package worker

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/nats-io/nats.go"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
)

// guard keeps a panic in handle from ending the process.
func (w *Worker) guard(handle nats.MsgHandler) nats.MsgHandler {
	return func(msg *nats.Msg) {
		defer func() { w.logPanic(recover()) }()
		handle(msg)
	}
}

// logPanic leaves out the panic's value, which may quote the event.
func (w *Worker) logPanic(value any) (panicked bool) {
	if value != nil {
		w.logger.Error("a message made the worker panic; the worker goes on", "type", fmt.Sprintf("%T", value), "stack", string(debug.Stack()))
	}
	return value != nil
}

// denyAfterPanic answers and records a request with as little of the event as will do, as the rest may be the cause.
func (w *Worker) denyAfterPanic(ctx context.Context, r *request) {
	defer func() { w.logPanic(recover()) }()
	if r.result != nil {
		r.result.Undo(ctx)
	}
	r.event = &bus.Event{ID: bus.PeekID(r.msg)}
	r.event.Tenant, r.event.Agent, r.event.Point, _ = bus.ParseCallSubject(r.msg.Subject)
	r.result = &processors.Result{Event: r.event, Decision: r.event.Denied(bus.CodeHookError, "The worker failed on this event.")}
	w.respond(ctx, r)
}
