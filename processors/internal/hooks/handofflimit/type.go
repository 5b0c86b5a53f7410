package handofflimit

import (
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
)

// Type is `handoff_limit`.
var Type = hooktype.Define(func(config Config, env hooktype.Env) (hooktype.Spec, error) {
	hook, err := New(config, env.Name, env.Shadow, env.State.Ledger)
	spec := hooktype.Spec{Hook: hook, Pure: true, Idempotent: true, Restricts: true, Decides: true, Judges: hooktype.Paths("handoff.target")}
	if err != nil || (config.MaxPerRun == nil && config.MaxRepeats == nil) {
		return spec, err
	}
	run, err := expr.Compile("run.id")
	spec.Pure, spec.Stateful, spec.Expressions = false, true, []*expr.Program{run}
	spec.Simulation = &hooktype.Simulation{Per: run, Until: func(at time.Time) time.Time { return at.Add(runLife) }}
	if config.MaxRepeats != nil {
		spec.Simulation.Reads = func(*bus.Event) []hooktype.Path { return hooktype.Paths("handoff.from") }
	}
	return spec, err
})
