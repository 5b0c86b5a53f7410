package replay

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/internal/policy/loader"
	"github.com/hookrail/hookrail/processors/internal/policy/trial"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

const (
	// lookAhead is how far a record can be moved behind those that were decided at the same time.
	lookAhead = 512
	// maxStopped bounds the calls that are remembered as not made, until their after events come.
	maxStopped = 1 << 16
)

// simulation judges the history's entries in order, and keeps the state that the candidate would have kept.
type simulation struct {
	fleet     *trial.Fleet
	candidate *loader.Config
	rehearsal *loader.Rehearsal
	found     func(finding, *bus.Record)
	// cutShort says that the history lacks its beginning, and filtered that it lacks records throughout.
	cutShort, filtered bool

	queue   []queued
	tries   int
	stopped map[callKey]bool
}

type queued struct {
	entry audit.Entry
	moved bool
}

type callKey struct{ tenant, agent, id string }

// add judges the oldest entry once enough later ones are known.
func (s *simulation) add(ctx context.Context, entry audit.Entry) {
	for s.queue = append(s.queue, queued{entry: entry}); len(s.queue) > lookAhead || (len(s.queue) > 0 && !s.rehearsal.HasState()); {
		s.step(ctx)
	}
}

func (s *simulation) flush(ctx context.Context) {
	for len(s.queue) > 0 {
		s.step(ctx)
	}
}

func (s *simulation) step(ctx context.Context) {
	next := s.queue[0]
	s.queue = s.queue[1:]
	s.fleet.AdvanceTo(next.entry.Time())
	r := next.entry.Record
	if r == nil {
		s.follow(ctx, &next.entry)
		return
	}
	f, ran := s.judge(ctx, &next.entry)
	// Parallel calls are not always recorded in the order in which they were decided.
	if f.change != nil && !ran.ReadUntil.IsZero() && !next.moved && !r.Point.IsAfter() {
		if last := s.lastAlongside(r); last >= 0 {
			ran.Undo(ctx)
			s.queue = slices.Insert(s.queue, last+1, queued{next.entry, true})
			return
		}
	}
	if f.reason == TimedOut {
		ran.Undo(ctx)
	}
	if f.change != nil && s.mayLackState(r, &ran) {
		f = finding{id: f.id, reason: UnknownState, hook: f.change.Hook}
	}
	if call := (callKey{r.Tenant, r.Agent, r.CallID}); s.rehearsal.HasState() && r.CallID != "" {
		if delete(s.stopped, call); f.change != nil && !r.Point.IsAfter() && ran.Decision.Verdict != bus.Continue {
			if len(s.stopped) >= maxStopped {
				clear(s.stopped)
			}
			s.stopped[call] = true
		}
	}
	s.found(f, r)
}

// lastAlongside returns the place of the tenant's last queued record whose decision had begun when r's ended, or -1.
func (s *simulation) lastAlongside(r *bus.Record) int {
	for i, later := range slices.Backward(s.queue) {
		if other := later.entry.Record; other != nil && !later.moved && other.Tenant == r.Tenant &&
			other.Time.Add(-time.Duration(other.DurationUS)*time.Microsecond).Before(r.Time) {
			return i
		}
	}
	return -1
}

// mayLackState reports whether calls that are not in the history could explain a change. They cannot explain a new denial by a budget.
func (s *simulation) mayLackState(r *bus.Record, ran *loader.Rehearsed) bool {
	return !ran.ReadUntil.IsZero() && ran.Decision.Code != bus.CodeBudget && (s.filtered || (s.cutShort && r.Time.Before(ran.ReadUntil)))
}

// workerCodes are denials that come from the event's form, its timing or an operator, whatever the chain.
var workerCodes = []bus.Code{
	bus.CodeInvalidEvent, bus.CodeTooLarge, bus.CodeExpired, bus.CodeStopped, bus.CodeOverloaded, bus.CodeAuditUnavailable,
}

func (s *simulation) judge(ctx context.Context, entry *audit.Entry) (f finding, ran loader.Rehearsed) {
	r := entry.Record
	if f.id, f.reason = r.ID(), ByWorker; !r.Point.IsValid() {
		return f, ran
	}
	b := rebuild(r)
	if s.rehearsal.HasState() {
		s.tries++
		b.event.AttemptID = strconv.Itoa(s.tries)
		if r.Result != nil && len(s.candidate.Budgets) > 0 {
			// In memory, a settlement cannot fail.
			_, _ = s.fleet.Ledger.Settle(ctx, b.event, s.candidate.Prices)
		}
	}
	if slices.Contains(workerCodes, r.Code) {
		return f, ran
	}
	ran = s.rehearsal.Run(ctx, b.event, b.unknown, r.Hooks, !r.Point.IsAfter() || !s.stopped[callKey{r.Tenant, r.Agent, r.CallID}])
	was, now := verdictOf(r.Verdict, r.Interrupt), verdictOf(ran.Decision.Verdict, ran.Decision.Interrupt)
	switch f.reason = ""; {
	case ran.Doubt != nil && ran.Doubt.Needs != nil:
		f.reason, f.hook = Reason(ran.Doubt.Needs.Cause), ran.Doubt.Hook
	case ran.Doubt != nil:
		f.reason, f.hook = HookNotRun, ran.Doubt.Hook
	case was == now:
	case timedOut(r, ran.Decision.Hook):
		f.reason = TimedOut
	default:
		f.change = newChange(entry, was, now, &ran.Decision)
	}
	return f, ran
}

// timedOut reports whether a difference may be due to the load or the outages of the day, and not to the chain.
func timedOut(r *bus.Record, settlesNow string) bool {
	return r.Code == bus.CodeHookTimeout || (r.Code == bus.CodeHookError && strings.Contains(r.Reason, table.ErrUnavailable.Error())) ||
		slices.ContainsFunc(r.Hooks, func(run bus.HookRun) bool {
			return run.Name == settlesNow && run.Outcome == bus.OutcomeTimeout && !run.Shadow
		})
}

func verdictOf(verdict bus.Verdict, interrupt *bus.Interrupt) bus.Verdict {
	if interrupt != nil {
		return Paused
	}
	return verdict
}
