// Package set is the hook that writes the values of CEL expressions into an event.
package set

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
)

// Config maps each path, such as tool.args.dry_run, to a CEL expression.
type Config map[string]string

// Each path costs one pass over the value that it lies in.
const maxPaths = 256

type assignment struct {
	path  path
	value *expr.Program
}

// hook serves the points at which all of its paths can change.
type hook struct {
	assignments []assignment
	points      []bus.Point
}

// New returns the hook.
func New(config Config) (processors.Hook, error) { return newHook(config) }

func newHook(config Config) (*hook, error) {
	if len(config) == 0 || len(config) > maxPaths {
		return nil, fmt.Errorf("give from 1 to %d paths under with, such as tool.args.dry_run: true", maxPaths)
	}
	var assignments []assignment
	points := bus.Points()
	for _, text := range slices.Sorted(maps.Keys(config)) {
		target, err := parsePath(text)
		if err != nil {
			return nil, err
		}
		for _, other := range assignments {
			if other.path.overlaps(target) {
				return nil, fmt.Errorf("%s and %s overlap; use two hooks", other.path.text, text)
			}
		}
		value, err := expr.CompileValue(config[text], target.wants())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", text, err)
		}
		points = slices.DeleteFunc(points, func(point bus.Point) bool { return !slices.Contains(target.part.points, point) })
		assignments = append(assignments, assignment{target, value})
	}
	if len(points) == 0 {
		return nil, errors.New("there is no point at which all of these paths can change; use a hook for each point")
	}
	return &hook{assignments, points}, nil
}

func (h *hook) Points() []bus.Point { return h.points }

func (h *hook) Run(ctx context.Context, event *bus.Event) (outcome processors.Outcome, _ error) {
	for _, a := range h.assignments {
		if err := a.apply(ctx, event, &outcome.Changes); err != nil {
			return processors.Outcome{}, processors.Failf("setting %s: %w", a.path.text, err)
		}
	}
	return outcome, nil
}

// apply reads the event as the hook got it, so the order of the paths does not matter.
func (a *assignment) apply(ctx context.Context, event *bus.Event, changes *processors.Changes) error {
	value, err := a.value.JSON(ctx, event)
	if err != nil {
		return err
	}
	if text := a.path.part.text; text != nil {
		if rawjson.Kind(value) != '"' {
			return errors.New("its expression must give a string")
		}
		*text(changes) = new(bus.Text(value))
		return nil
	}
	was, now := a.path.part.json(event, changes)
	if *now != nil {
		was = *now
	}
	*now, err = put(was, a.path.steps, value)
	return err
}
