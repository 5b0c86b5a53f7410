// Package trial runs a chain on one event with no server, by the same codec as a worker.
package trial

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
)

// PointOf tells an event's point from the members of its data.
func PointOf(data bus.JSON) bus.Point {
	members := rawjson.ByName(data)
	switch isTool, isAfter := members["tool"] != nil, members["result"] != nil; {
	case !isTool && members["model"] != nil && isAfter:
		return bus.AfterModel
	case !isTool && members["model"] != nil:
		return bus.BeforeModel
	case !isTool && members["handoff"] != nil:
		return bus.BeforeHandoff
	case isAfter:
		return bus.AfterTool
	}
	return bus.BeforeTool
}

// Result is what a caller would get, and what only the worker would know.
type Result struct {
	// Decision explains every hook.
	Decision bus.Decision
	// Before is the data as the worker got it, and After as the caller has it once the changes are applied.
	Before, After *bus.Event
	// Errors holds what failed hooks returned.
	Errors []error
}

// Run decides an event. It fails if a worker would refuse the event, or a caller the decision.
func Run(ctx context.Context, event bus.Event, decide func(context.Context, *bus.Event) *processors.Result) (*Result, error) {
	event.ID, event.Source, event.Explain = cmp.Or(event.ID, "test"), cmp.Or(event.Source, "/test"), true
	msg, err := event.Encode(bus.Structured)
	if err != nil {
		return nil, err
	}
	received, err := bus.DecodeEvent(msg)
	if err != nil {
		return nil, err
	}
	ran := decide(expr.WithCache(ctx), received)
	result := &Result{Before: received, After: received.Clone(), Errors: ran.Errors}
	if result.Decision, err = bus.DecodeDecision(ran.Decision.Encode(bus.Structured)); err != nil {
		return nil, err
	}
	return result, result.After.Apply(result.Decision.Changes)
}

// Trace says what each hook did, one to a line.
func Trace(runs []bus.HookRun) []string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, run := range runs {
		outcome, detail := string(run.Outcome), strings.Join(strings.Fields(run.Reason), " ")
		switch {
		case run.Outcome == bus.OutcomeSkipped:
		case run.Shadow:
			outcome += " (shadow)"
		case run.Ignored:
			outcome += " (ignored)"
		}
		if len(run.Changed) > 0 {
			detail = "changed " + strings.Join(run.Changed, ", ") + " " + detail
		}
		for _, read := range run.Memory {
			detail += fmt.Sprintf(" (%s: %d)", read.Name, read.Count)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", run.Name, outcome, detail)
	}
	_ = table.Flush()
	var lines []string
	for line := range strings.Lines(text.String()) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}
