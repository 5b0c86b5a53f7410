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
	"github.com/hookrail/hookrail/processors/internal/pool"
)

// strictTimeout is long enough for a cluster to elect a leader, if it starts at once.
const strictTimeout = 5 * time.Second

// request is one message on its way from the subscription to the reply.
type request struct {
	msg *nats.Msg
	// chunked is true if the event came in chunks, so that its sender can fetch a decision in chunks.
	chunked bool
	// refusal is set for a message that is no valid event.
	refusal error

	start    time.Time
	version  *version
	event    *bus.Event
	result   *processors.Result
	span     span
	answered bool
	// charged is what the budgets settled the call for, if they did so at the top-level prices.
	charged *bus.USD
}

// receive runs on the subscription's one goroutine, so it only sorts.
func (w *Worker) receive(delivered *nats.Msg) {
	// nats.go leaves a message linked to those that came after it. Queued, it would keep all the shed ones in memory.
	msg := &nats.Msg{Subject: delivered.Subject, Reply: delivered.Reply, Header: delivered.Header, Data: delivered.Data}
	if !w.mayAnswer(msg) {
		msg.Reply = ""
	}
	if len(msg.Data) == 0 && msg.Header.Get(bus.HeaderSize) != "" {
		w.transfers.open(msg)
		return
	}
	tenant, _, _, _ := bus.ParseCallSubject(msg.Subject)
	if !w.pool.Submit(tenant, len(msg.Data), w.job(&request{msg: msg})) {
		w.shedCall(msg)
	}
}

func (w *Worker) shedCall(msg *nats.Msg) {
	w.shed.Add(1)
	w.settleShed(msg)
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

func (w *Worker) job(r *request) pool.Job {
	return func(ctx context.Context) {
		defer func() {
			if w.logPanic(recover()) && !r.answered {
				w.denyAfterPanic(ctx, r)
			}
		}()
		w.serve(expr.WithCache(ctx), r)
	}
}

// serve decides an event, or refuses a bad one, and responds.
func (w *Worker) serve(ctx context.Context, r *request) {
	r.start, r.version = time.Now(), w.active.Load()
	event, err := bus.DecodeEvent(r.msg)
	r.event, r.refusal = event, cmp.Or(r.refusal, err)
	if r.refusal == nil && event.Piece != nil {
		// The reply's after event has the record and the settlement.
		r.result = w.decidePiece(ctx, r)
		w.send(r, w.encodeReply(ctx, r))
		return
	}
	if r.refusal == nil {
		r.charged = w.settle(ctx, event)
	}
	if err := w.writer.Refusal(r.version.recorder.Policy); err != nil {
		w.denyUnrecorded(r.msg, bus.CodeAuditUnavailable, auditReason(err))
		return
	}
	ctx = w.startSpan(ctx, r)
	defer w.endSpan(ctx, r)
	if r.refusal != nil {
		r.result = &processors.Result{Event: event, Decision: event.Refused(r.refusal)}
	} else if r.result = w.stopped(event); r.result == nil {
		r.result = w.runChain(ctx, r)
	}
	w.respond(ctx, r)
}

// respond writes the record, and then the reply.
func (w *Worker) respond(ctx context.Context, r *request) {
	reply, policy := w.encodeReply(ctx, r), r.version.recorder.Policy
	receipt, err := w.writer.Write(r.record(ctx), policy)
	if err != nil {
		r.overrule(ctx, bus.CodeAuditUnavailable, auditReason(err))
		w.denyUnrecorded(r.msg, bus.CodeAuditUnavailable, auditReason(err))
		r.answered = true
		return
	}
	if policy.Strict && r.msg.Reply != "" && !receipt.Await(ctx, r.ackTimeout()) {
		r.overrule(ctx, bus.CodeAuditUnavailable, "The call cannot be recorded: the audit stream did not acknowledge its record in time.")
		reply = w.encodeReply(ctx, r)
		w.writer.Overrule(receipt, r.record(ctx))
	}
	w.decided.Add(1)
	w.send(r, reply)
}

func (w *Worker) send(r *request, reply *nats.Msg) {
	if reply != nil && !w.fits(reply) {
		reply = w.transfers.offer(r.event, reply.Data)
	}
	if r.answered = true; reply != nil {
		w.reply(r.msg, reply)
	}
}

func (w *Worker) runChain(ctx context.Context, r *request) *processors.Result {
	result := r.version.Decide(ctx, r.version.Chain, r.event)
	if !r.version.Explain {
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
func (w *Worker) encodeReply(ctx context.Context, r *request) *nats.Msg {
	if r.result.Decision.Config = r.version.Version; r.msg.Reply == "" {
		return nil
	}
	mode := bus.ModeOf(r.msg)
	reply := r.result.Decision.Encode(mode)
	if w.fits(reply) {
		return reply
	}
	reason := fmt.Sprintf("The decision is %d bytes, over the NATS server's max_payload, and the caller does not accept chunks.", len(reply.Data))
	if r.chunked || r.event.AcceptChunks {
		if mode != bus.Structured {
			reply = r.result.Decision.Encode(bus.Structured)
		}
		if len(reply.Data) <= bus.MaxEventBytes {
			return reply
		}
		reason = "The decision is over the limit of 32 MiB."
	}
	r.overrule(ctx, bus.CodeTooLarge, reason)
	return r.result.Decision.Encode(mode)
}

func (w *Worker) fits(msg *nats.Msg) bool {
	return int64(msg.Size()-len(msg.Subject)) <= w.conn.MaxPayload()
}

// overrule turns the chain's decision into a denial, and gives back what was reserved for the call.
func (r *request) overrule(ctx context.Context, code bus.Code, reason string) {
	r.result.Undo(ctx)
	r.result.Decision = r.event.Denied(code, reason)
	r.result.Decision.Config = r.version.Version
}

func (r *request) record(ctx context.Context) *bus.Record {
	record := r.version.recorder.Record(ctx, r.event, r.result)
	record.Enforced = r.msg.Reply != "" && !r.event.Observe
	record.DurationUS = record.Time.Sub(r.start).Microseconds()
	record.Traceparent = r.span.traceparent
	if result := record.Result; record.Point == bus.AfterModel && result != nil && result.Usage != nil {
		result.CostUSD = r.cost(record.Name, result.Usage)
	}
	return record
}

// cost prefers the budgets' figure, which is at the prices of the version that admitted the call, unless another model answered.
func (r *request) cost(model string, usage *bus.Usage) *bus.USD {
	if price := r.version.Prices.Find(model); r.charged == nil && price != nil {
		return new(price.Cost(*usage))
	}
	return r.charged
}

func (r *request) ackTimeout() time.Duration {
	if r.event.Expires.IsZero() {
		return strictTimeout
	}
	// An event that has already expired is still owed an answer that says so.
	return min(strictTimeout, max(time.Until(r.event.Expires), 100*time.Millisecond))
}
