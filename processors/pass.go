package processors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hookrail/hookrail/bus"
)

// pass is one event's way through a chain.
type pass struct {
	Result
	original *bus.Event
	current  bus.Event
	// now is read once per step: one step's end is the next one's start.
	now      time.Time
	replayed bool
	// passedOver says why When held a step back. It is kept only for an event that asks.
	passedOver map[string]string
	// editor is the run that gave an Edit. It stands in for that hook on the edited call.
	editor *bus.HookRun
}

func newPass(event *bus.Event) *pass {
	p := &pass{original: event, current: *event, now: time.Now()}
	p.Event = &p.current
	p.Decision = bus.Decision{EventID: event.ID, Verdict: bus.Continue}
	if event.Explain {
		p.passedOver = map[string]string{}
	}
	p.expired()
	return p
}

// expired denies the event if its caller has stopped waiting.
func (p *pass) expired() bool {
	if p.current.Expires.IsZero() || p.now.Before(p.current.Expires) {
		return false
	}
	if p.Decision.Verdict != bus.Deny {
		p.deny("", bus.CodeExpired, "The event expired before its hooks had run.")
	}
	return true
}

// try runs one step and notes what it did. A failure comes back as a denial.
// enforce is false if the step is to have no effect on the event.
func (p *pass) try(ctx context.Context, s *step) (outcome Outcome, enforce bool) {
	start := p.now
	outcome, applies, err := s.run(ctx, p.Event, start)
	p.now = start.Add(time.Since(start))
	if err == nil && !applies {
		if p.passedOver != nil {
			p.passedOver[s.Name] = "its condition is false"
		}
		return Outcome{}, false
	}
	if err == nil && s.Inline && p.now.After(s.deadline(p.Event, start)) {
		err = errTimeout
	}
	if err == nil {
		err = outcome.settle(s.Name, p.Event.Point)
	}
	if err == nil && outcome.Edit != nil {
		err = outcome.Edit.check(outcome.Verdict, p.Event)
	}
	run := bus.HookRun{Name: s.Name, Shadow: s.Shadow, DurationUS: p.now.Sub(start).Microseconds()}
	if err != nil {
		outcome = p.failed(ctx, s, &run, outcome.Undo, err)
	} else {
		p.succeeded(&run, &outcome)
	}
	run.Code, run.Reason = outcome.Code, outcome.Reason
	p.Hooks = append(p.Hooks, run)
	return outcome, !s.Shadow && !run.Ignored
}

func (p *pass) succeeded(run *bus.HookRun, outcome *Outcome) {
	run.Outcome, run.EstimatedTokens = bus.HookOutcome(outcome.Verdict), outcome.EstimatedTokens
	if outcome.Interrupt != nil {
		run.Outcome = bus.OutcomePaused
	}
	if outcome.Verdict != bus.Deny {
		run.Changed = outcome.Changes.differences(p.Event)
	}
	if outcome.Undo != nil && !p.Event.Point.IsAfter() {
		p.undo = append(p.undo, outcome.Undo)
	}
	p.replayed = p.replayed || (outcome.Replayed && !run.Shadow)
}

func (p *pass) failed(ctx context.Context, s *step, run *bus.HookRun, undo func(context.Context), err error) Outcome {
	if undo != nil {
		runUndo(ctx, undo)
	}
	p.Errors = append(p.Errors, fmt.Errorf("hook %s: %w", s.Name, err))
	if errors.Is(err, errTimeout) {
		run.Outcome, run.Ignored = bus.OutcomeTimeout, s.ContinueOnTimeout
		return Outcome{Verdict: bus.Deny, Code: bus.CodeHookTimeout, Reason: "Hook " + s.Name + " timed out."}
	}
	run.Outcome, run.Ignored = bus.OutcomeError, s.ContinueOnError
	reason := "Hook " + s.Name + " failed"
	if shown, ok := errors.AsType[*failure](err); ok {
		reason += ": " + shown.Error()
	}
	return Outcome{Verdict: bus.Deny, Code: bus.CodeHookError, Reason: clip(reason + ".")}
}

func (p *pass) deny(hook string, code bus.Code, reason string) {
	p.Decision = p.original.Denied(code, reason)
	p.Decision.Hook = hook
}

func (p *pass) answer(hook string, outcome *Outcome) {
	d := &p.Decision
	d.Verdict, d.Hook, d.Reason, d.Interrupt = bus.Handled, hook, outcome.Reason, outcome.Interrupt
	d.Result = &bus.Answer{Output: outcome.Output}
	if p.Event.Point.IsAfter() {
		p.Event.Result.Output, p.Event.Result.Error = outcome.Output, ""
	}
}

func (c *Chain) finish(p *pass) *Result {
	d := &p.Decision
	if d.Verdict != bus.Deny && d.Interrupt == nil {
		d.Changes, d.Replayed = p.Event.ChangesSince(p.original), p.replayed
	}
	if d.Verdict == bus.Handled && p.Event.Point.IsAfter() {
		d.Result.Output, d.Changes.Result = p.Event.Result.Output, nil
	}
	if d.Verdict == bus.Continue && p.Event.Point == bus.BeforeModel {
		d.Stream, _ = c.streamOf(p.Event)
	}
	if p.original.Explain {
		d.Explain = c.explain(p)
	}
	return &p.Result
}

func (c *Chain) explain(p *pass) []bus.HookRun {
	runs, ran := make([]bus.HookRun, 0, len(c.steps)), p.Hooks
	for _, s := range c.steps {
		if len(ran) > 0 && ran[0].Name == s.Name {
			runs, ran = append(runs, ran[0]), ran[1:]
			continue
		}
		why := cmp.Or(s.excludes(kindOf(p.original)), p.passedOver[s.Name], "the chain had ended")
		runs = append(runs, bus.HookRun{Name: s.Name, Outcome: bus.OutcomeSkipped, Shadow: s.Shadow, Reason: why})
	}
	return runs
}
