// Package remember is the hook that notes values, or that it ran, for later calls' rules to read.
package remember

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
	"github.com/hookrail/hookrail/processors/internal/store/memory"
)

// Config is the hook's settings.
type Config struct {
	Value   string        `yaml:"value" doc:"A CEL expression for the value to remember. With neither this nor values, the hook notes only that it ran."`
	Values  string        `yaml:"values" doc:"A CEL expression for a list of values to remember."`
	Per     string        `yaml:"per" doc:"A CEL expression whose value is the key, within the tenant. Default: run.id."`
	KeepFor time.Duration `yaml:"keep_for" doc:"How long each value is remembered. Default: 24h."`
	Clears  []string      `yaml:"clears" doc:"Other remember hooks, which this one empties."`
}

const (
	defaultKeepFor    = 24 * time.Hour
	maxKeepFor        = 400 * 24 * time.Hour
	maxValuesPerEvent = 10_000
)

// Type is `remember`.
var Type = hooktype.Define(func(config Config, env hooktype.Env) (hooktype.Spec, error) {
	h := &hook{Config: config, own: &expr.Remembered{Hook: env.Name, Shadow: env.Shadow, HasValues: config.Value+config.Values != ""}}
	expressions, err := h.compile()
	h.simulation = &hooktype.Simulation{Per: h.own.Per, Until: func(at time.Time) time.Time { return at.Add(h.KeepFor + h.KeepFor/32 + time.Second) }}
	return hooktype.Spec{
		Hook: processors.Func(h.run), DefaultPoints: []bus.Point{bus.BeforeTool}, Expressions: expressions, Remembered: h.own, Bind: h.bind,
		Restricts: true, Inline: true, Stream: bus.StreamUntouched, Stateful: true, Encrypts: true, Idempotent: true, Simulation: h.simulation,
	}, err
})

type hook struct {
	Config
	own        *expr.Remembered
	value      *expr.Program
	clears     []*expr.Remembered
	simulation *hooktype.Simulation
}

func (h *hook) compile() (_ []*expr.Program, err error) {
	switch h.KeepFor = cmp.Or(h.KeepFor, defaultKeepFor); {
	case h.Value != "" && h.Values != "":
		return nil, errors.New("give value or values, not both")
	case h.KeepFor < time.Second || h.KeepFor > maxKeepFor:
		return nil, errors.New("keep_for must be from 1s to 400d")
	}
	if h.own.Per, err = expr.CompileMemoryKey(cmp.Or(h.Per, "run.id")); err != nil {
		return nil, fmt.Errorf("per: %w", err)
	}
	if h.own.Per.ReadsMemory() {
		return nil, errors.New("per cannot read memory")
	}
	source := cmp.Or(h.Value, h.Values)
	if source == "" {
		return []*expr.Program{h.own.Per}, nil
	}
	if h.value, err = expr.CompileValue(source, expr.WantAny); err != nil {
		return nil, fmt.Errorf("value: %w", err)
	}
	return []*expr.Program{h.own.Per, h.value}, nil
}

func (h *hook) bind(own expr.Names) error {
	for _, name := range h.Clears {
		cleared, err := own.Remembered(name)
		switch {
		case err != nil:
			return fmt.Errorf("clears takes only hooks of the same file: %w", err)
		case h.own.Shadow && !cleared.Shadow:
			return fmt.Errorf("in shadow mode it cannot clear %s, which is enforced", cleared.Hook)
		}
		h.clears, h.simulation.Clears = append(h.clears, cleared), append(h.simulation.Clears, cleared.Hook)
	}
	return nil
}

func (h *hook) run(ctx context.Context, event *bus.Event) (outcome processors.Outcome, err error) {
	// A hook stood in for this call, so it was not made.
	if event.Result.HandledBy != "" {
		return outcome, nil
	}
	session, found := expr.MemoryOf(ctx).(*memory.Session)
	if !found {
		return outcome, processors.Failf("it keeps its state in JetStream, and there is no connection")
	}
	note := memory.Note{Values: [][]byte{nil}, KeepFor: h.KeepFor}
	if h.value != nil {
		if note.Values, err = h.value.Canonical(ctx, event, h.Values != ""); err != nil {
			return outcome, err
		}
	}
	if len(note.Values) > maxValuesPerEvent {
		return outcome, processors.Failf("one call can have at most %d values remembered", maxValuesPerEvent)
	}
	for _, remembered := range append([]*expr.Remembered{h.own}, h.clears...) {
		key, err := remembered.Per.Key(ctx, event, "the `per` key of "+remembered.Hook)
		if err != nil {
			return outcome, err
		}
		note.Clears = append(note.Clears, memory.Place{Hook: remembered.Hook, Key: key})
	}
	note.Place, note.Clears = note.Clears[0], note.Clears[1:]
	if outcome.Undo, err = session.Remember(ctx, note); err != nil {
		return hooktype.Failed(err)
	}
	return outcome, nil
}
