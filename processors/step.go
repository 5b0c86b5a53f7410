package processors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/pool/waiting"
)

// Step is a hook in its place in a chain.
type Step struct {
	Name     string
	Hook     Hook
	Selector Selector
	// When, if set, must hold for the hook to run. It must not wait or write to
	// the event. Its error is the hook's.
	When func(context.Context, *bus.Event) (bool, error)

	// Timeout is DefaultTimeout if zero. The event's own expiry shortens it.
	Timeout time.Duration
	// ContinueOnError and ContinueOnTimeout let a call pass a failed hook. The record shows it.
	ContinueOnError   bool
	ContinueOnTimeout bool
	// Shadow records what the hook says and enforces none of it, failures included.
	Shadow bool
	// AfterDenial runs the hook at an after point even if an earlier one has denied, as the
	// call was made all the same. What it says is then recorded and changes nothing.
	AfterDenial bool
	// Stream says what the hook needs of a streamed reply, if it runs at bus.AfterModel. With
	// bus.StreamUntouched it never changes or withholds one. With bus.StreamLive it is also run on
	// each event that has a Piece, and gets back there the carry that it last gave in Changes.Piece;
	// what it releases must add up to what it makes of the whole reply. Default: bus.StreamHeld.
	Stream bus.StreamMode
	// Inline runs the hook with no goroutine, timer or copy of the event, and times
	// it when it returns. It is only for hooks that always return in time, and never
	// write to the event.
	Inline bool
}

// maxAbandoned bounds the goroutines that one hook can hold by ignoring its context.
const maxAbandoned = 1024

var errTimeout = errors.New("timed out")

type step struct {
	Step
	serves    []bus.Point
	abandoned atomic.Int64
}

func (s *step) excludes(kind callKind) string {
	if !slices.Contains(s.serves, kind.point) {
		return "it does not run at this point"
	}
	return s.Selector.Excludes(kind.tenant, kind.agent, kind.point, kind.name)
}

func (s *step) deadline(event *bus.Event, start time.Time) time.Time {
	deadline := start.Add(cmp.Or(s.Timeout, DefaultTimeout))
	if !event.Expires.IsZero() && event.Expires.Before(deadline) {
		return event.Expires
	}
	return deadline
}

func (s *step) run(ctx context.Context, event *bus.Event, start time.Time) (outcome Outcome, applies bool, err error) {
	defer recoverInto(&err)
	if s.When != nil {
		if applies, err = s.When(ctx, event); err != nil || !applies {
			return Outcome{}, false, err
		}
	}
	if s.Inline {
		outcome, err = s.Hook.Run(ctx, event)
	} else {
		outcome, err = s.runApart(ctx, event.Clone(), s.deadline(event, start))
	}
	return outcome, true, err
}

// runApart waits for the hook until the deadline. The hook has its own copy of
// the event, so one that is still running after that can change nothing.
func (s *step) runApart(ctx context.Context, event *bus.Event, deadline time.Time) (Outcome, error) {
	if s.abandoned.Load() >= maxAbandoned {
		return Outcome{}, errTimeout
	}
	defer waiting.Begin(ctx)()
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	var outcome Outcome
	err := Failf("it ended without returning")
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer recoverInto(&err)
		outcome, err = s.Hook.Run(ctx, event)
	}()
	select {
	case <-done:
		if err != nil && (ctx.Err() != nil || !time.Now().Before(deadline)) {
			return outcome, errTimeout
		}
		return outcome, err
	case <-ctx.Done():
	}
	s.abandoned.Add(1)
	go func() {
		defer s.abandoned.Add(-1)
		if <-done; outcome.Undo != nil {
			runUndo(ctx, outcome.Undo)
		}
	}()
	return Outcome{}, errTimeout
}

func recoverInto(err *error) {
	if value := recover(); value != nil {
		*err = fmt.Errorf("%w: %v\n%s", Failf("it panicked"), value, debug.Stack())
	}
}
