// Package processors runs an ordered chain of hooks on an event.
//
// A [Hook] looks at an event and returns an [Outcome]. A [Chain] runs hooks in
// order, each on what the one before it left, and makes the decision.
package processors

import (
	"context"
	"fmt"

	"github.com/hookrail/hookrail/bus"
)

// Hook is one step's logic. It must be safe for parallel calls.
type Hook interface {
	// Points lists the points that the hook can serve. It is passed over at the others.
	Points() []bus.Point

	// Run judges an event. It returns its changes in the Outcome; what it writes
	// into the event is lost. A verdict is a value, and an error means that the
	// hook is broken. Run should return when ctx ends.
	Run(ctx context.Context, event *bus.Event) (Outcome, error)
}

// Func makes a Hook of a function. With no points given it serves all five.
func Func(run func(context.Context, *bus.Event) (Outcome, error), points ...bus.Point) Hook {
	if len(points) == 0 {
		points = bus.Points()
	}
	return hookFunc{run, points}
}

type hookFunc struct {
	run    func(context.Context, *bus.Event) (Outcome, error)
	points []bus.Point
}

func (h hookFunc) Points() []bus.Point { return h.points }

func (h hookFunc) Run(ctx context.Context, event *bus.Event) (Outcome, error) {
	return h.run(ctx, event)
}

// Outcome is what a hook says of an event. The zero value is no objection and no change.
type Outcome struct {
	// Verdict is bus.Continue if empty.
	Verdict bus.Verdict
	// Reason is read by the model and by people, and is recorded. It must not quote the event.
	Reason string
	// Code goes with bus.Deny. Default: bus.CodePolicy.
	Code bus.Code
	// Output goes with bus.Handled. In place of a model's reply it must be a JSON string.
	Output bus.JSON
	// Interrupt goes with bus.Handled, before a call, and pauses the run.
	Interrupt *bus.Interrupt
	Changes   Changes
	// Edit goes with bus.Continue, before a tool call. Changes are then ignored.
	Edit *Edit
	// Replayed says that this event's approval was already granted to an earlier request.
	Replayed bool
	// EstimatedTokens is the size that the hook took a prompt to have, for the record.
	EstimatedTokens int64
	// Undo gives back what the hook reserved. It is called if the call will not be made after all.
	Undo func(context.Context)
}

// Changes are new values for parts of an event. Nil leaves a part as it is. A
// change to a part that the event's point does not have is the hook's error.
type Changes struct {
	// Args may change before a tool call, and Prompt before a model call.
	Args   bus.JSON
	Prompt bus.JSON
	// These three may change before a handoff.
	HandoffTarget  *string
	HandoffReason  *string
	HandoffContext bus.JSON
	// Output and Error may change after a call.
	Output bus.JSON
	Error  *string
	// Piece is what a hook releases of the event's Piece, with its own carry. See Step.Stream.
	Piece *bus.Piece
	// Extra is the whole new object, at any point. See bus.WithMember.
	Extra bus.JSON
}

// Deny forbids the call or, after it, withholds the result.
func Deny(reason string) Outcome { return Outcome{Verdict: bus.Deny, Reason: reason} }

// Answer stands in for the call or, after it, replaces the result.
func Answer(output bus.JSON) Outcome { return Outcome{Verdict: bus.Handled, Output: output} }

// Pause stops the run until the same event is sent again.
func Pause(interrupt bus.Interrupt) Outcome {
	return Outcome{Verdict: bus.Handled, Interrupt: &interrupt}
}

// Failf returns an error whose text is shown to the caller and recorded, so it
// must not quote the event. The text of any other error is kept from both.
func Failf(format string, args ...any) error { return &failure{fmt.Errorf(format, args...)} }

type failure struct{ error }

func (f *failure) Unwrap() error { return f.error }
