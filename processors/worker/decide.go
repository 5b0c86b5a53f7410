package worker

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
	"github.com/hookrail/hookrail/processors/internal/stream/recorder"
)

// strictTimeout is long enough for a cluster to elect a leader, if it starts at once.
const strictTimeout = 5 * time.Second

// job is a message that holds a place in the pool.
type job struct {
	msg    *nats.Msg
	tenant string
	// chunked is true if the event came in chunks, so that its sender can fetch a decision in chunks.
	chunked bool
	// refusal is set for a message that is known to be bad without decoding it.
	refusal error
}

// receive runs on the subscription's one goroutine, so it only sorts.
func (w *Worker) receive(msg *nats.Msg) {
	if !w.mayAnswer(msg) {
		msg.Reply = ""
	}
	if len(msg.Data) == 0 && msg.Header.Get(bus.HeaderSize) != "" {
		w.transfers.open(msg)
		return
	}
	tenant, _, _, _ := bus.ParseCallSubject(msg.Subject)
	if !w.pool.submit(job{msg: msg, tenant: tenant}, len(msg.Data)) {
		w.shedCall(msg)
	}
}

func (w *Worker) shedCall(msg *nats.Msg) {
	w.shed.Add(1)
	w.denyUnrecorded(msg, bus.CodeOverloaded, "The worker is overloaded. Try again shortly.")
}

// denyUnrecorded is for when a record would add to the trouble. The call is counted instead.
func (w *Worker) denyUnrecorded(msg *nats.Msg, code bus.Code, reason string) {
	tenant, _, point, _ := bus.ParseCallSubject(msg.Subject)
	w.writer.Count(tenant, code, 1)
	if msg.Reply == "" {
		return
	}
	decision := (&bus.Event{Point: point, ID: bus.PeekID(msg)}).Denied(code, reason)
	decision.Config = w.active.Load().Version
	w.reply(msg, decision.Encode(bus.ModeOf(msg)))
}

// reply has no use for an error: the caller's retry covers a reply that is lost.
func (w *Worker) reply(request, reply *nats.Msg) {
	if reply.Subject = request.Reply; reply.Subject != "" {
		_ = w.conn.PublishMsg(reply)
	}
}

func (w *Worker) serve(ctx context.Context, j job) {
	event, err := bus.DecodeEvent(j.msg)
	w.answer(ctx, j, event, cmp.Or(j.refusal, err))
}

// request is one event on its way from the message to the reply.
type request struct {
	job
	start   time.Time
	version *version
	event   *bus.Event
	result  *processors.Result
	span    span
}

// answer decides an event, or refuses a bad one; then writes the record; then replies.
func (w *Worker) answer(ctx context.Context, j job, event *bus.Event, bad error) {
	c := &request{job: j, start: time.Now(), version: w.active.Load(), event: event}
	if bad == nil {
		w.settle(ctx, event)
	}
	policy := c.version.recorder.Policy
	if w.writer.Refuses(policy) {
		w.denyUnrecorded(j.msg, bus.CodeAuditUnavailable, auditReason(recorder.ErrFull))
		return
	}
	ctx = w.startSpan(expr.WithCache(ctx), c)
	defer w.endSpan(ctx, c)
	if bad != nil {
		c.result = &processors.Result{Event: event, Decision: event.Refused(bad)}
	} else {
		c.result = w.decide(ctx, c)
	}
	c.result.Decision.Config = c.version.Version
	reply := w.encodeReply(ctx, c)

	receipt, err := w.writer.Write(c.record(ctx), policy)
	if err != nil {
		c.overrule(ctx, bus.CodeAuditUnavailable, auditReason(err))
		w.denyUnrecorded(j.msg, bus.CodeAuditUnavailable, auditReason(err))
		return
	}
	if policy.Strict && j.msg.Reply != "" && !receipt.Await(ctx, c.ackTimeout()) {
		c.overrule(ctx, bus.CodeAuditUnavailable, "The call cannot be recorded: the audit stream did not acknowledge its record in time.")
		w.writer.Overrule(receipt, c.record(ctx))
		reply = w.encodeReply(ctx, c)
	}
	w.decided.Add(1)
	if reply != nil && !w.fits(reply) {
		reply = w.transfers.offer(c.event, reply.Data)
	}
	if reply != nil {
		w.reply(j.msg, reply)
	}
}

func (w *Worker) decide(ctx context.Context, c *request) *processors.Result {
	if result := w.stopped(c.event); result != nil {
		return result
	}
	result := c.version.Chain.Run(ctx, c.event)
	if !c.version.Explain {
		result.Decision.Explain = nil
	}
	if len(result.Errors) > 0 {
		w.logFailure.Do(func() { w.logFailures(ctx, result) })
	}
	return result
}

// logFailures keeps the hooks' own words, which may quote the event, to the debug level.
func (w *Worker) logFailures(ctx context.Context, result *processors.Result) {
	for _, run := range result.Hooks {
		if run.Outcome == bus.OutcomeError || run.Outcome == bus.OutcomeTimeout {
			w.logger.WarnContext(ctx, "a hook failed", "hook", run.Name, "reason", run.Reason,
				"tenant", result.Event.Tenant, "agent", result.Event.Agent, "point", string(result.Event.Point))
		}
	}
	if w.logger.Enabled(ctx, slog.LevelDebug) {
		for _, err := range result.Errors {
			w.logger.DebugContext(ctx, "a hook's error", "error", detect.ScrubText(err.Error()))
		}
	}
}

func auditReason(err error) string { return "The call cannot be recorded: " + err.Error() + "." }

// encodeReply comes before the record, as a decision too large to send becomes a denial.
func (w *Worker) encodeReply(ctx context.Context, c *request) *nats.Msg {
	if c.msg.Reply == "" {
		return nil
	}
	mode := bus.ModeOf(c.msg)
	reply := c.result.Decision.Encode(mode)
	if w.fits(reply) {
		return reply
	}
	reason := fmt.Sprintf("The decision is %d bytes, over the NATS server's max_payload, and the caller does not accept chunks.", len(reply.Data))
	if c.chunked || c.event.AcceptChunks {
		if mode != bus.Structured {
			reply = c.result.Decision.Encode(bus.Structured)
		}
		if len(reply.Data) <= bus.MaxEventBytes {
			return reply
		}
		reason = "The decision is over the limit of 32 MiB."
	}
	c.overrule(ctx, bus.CodeTooLarge, reason)
	return c.result.Decision.Encode(mode)
}

func (w *Worker) fits(msg *nats.Msg) bool {
	return int64(msg.Size()-len(msg.Subject)) <= w.conn.MaxPayload()
}

// overrule turns the chain's decision into a denial, and gives back what was reserved for the call.
func (c *request) overrule(ctx context.Context, code bus.Code, reason string) {
	c.result.Undo(ctx)
	c.result.Decision = c.event.Denied(code, reason)
	c.result.Decision.Config = c.version.Version
}

func (c *request) record(ctx context.Context) *bus.Record {
	record := c.version.recorder.Record(ctx, c.event, c.result)
	record.Enforced = c.msg.Reply != "" && !c.event.Observe
	record.DurationUS = record.Time.Sub(c.start).Microseconds()
	record.Traceparent = c.span.traceparent
	return record
}

func (c *request) ackTimeout() time.Duration {
	if c.event.Expires.IsZero() {
		return strictTimeout
	}
	// An event that has already expired is still owed an answer that says so.
	return min(strictTimeout, max(time.Until(c.event.Expires), 100*time.Millisecond))
}
