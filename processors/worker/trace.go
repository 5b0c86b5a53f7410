package worker

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/hookrail/hookrail/bus"
)

type span struct {
	own trace.Span
	// traceparent names the worker's span, or the caller's if the worker makes none.
	traceparent string
}

func (w *Worker) startSpan(ctx context.Context, r *request) context.Context {
	if r.event.Traceparent == "" && w.tracer == nil {
		return ctx
	}
	var w3c propagation.TraceContext
	ctx = w3c.Extract(ctx, propagation.MapCarrier{"traceparent": r.event.Traceparent, "tracestate": r.event.Tracestate})
	if w.tracer != nil {
		ctx, r.span.own = w.tracer.Start(ctx, "hookrail "+string(r.event.Point),
			trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(r.start))
	}
	carrier := propagation.MapCarrier{}
	w3c.Inject(ctx, carrier)
	r.span.traceparent = carrier["traceparent"]
	return ctx
}

// endSpan lays the hooks' spans end to end from their measured times, so that
// the chain needs no tracing of its own and pays nothing when there is none.
func (w *Worker) endSpan(ctx context.Context, r *request) {
	own := r.span.own
	if own == nil {
		return
	}
	defer own.End()
	if !own.IsRecording() || r.result == nil {
		return
	}
	d := &r.result.Decision
	own.SetAttributes(
		attribute.String("hookrail.tenant", r.event.Tenant), attribute.String("hookrail.agent", r.event.Agent),
		attribute.String("hookrail.name", r.event.Name()), attribute.String("hookrail.verdict", string(d.Verdict)),
		attribute.String("hookrail.code", string(d.Code)), attribute.String("hookrail.config", d.Config))
	at := r.start
	for _, run := range r.result.Hooks {
		_, hook := w.tracer.Start(ctx, "hook "+run.Name, trace.WithTimestamp(at), trace.WithAttributes(
			attribute.String("hookrail.outcome", string(run.Outcome)), attribute.Bool("hookrail.shadow", run.Shadow)))
		if run.Outcome == bus.OutcomeError || run.Outcome == bus.OutcomeTimeout {
			hook.SetStatus(codes.Error, run.Reason)
		}
		at = at.Add(time.Duration(run.DurationUS) * time.Microsecond)
		hook.End(trace.WithTimestamp(at))
	}
}
