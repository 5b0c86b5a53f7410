package handofflimit

import "github.com/hookrail/hookrail/processors/internal/hooktype"

// Type is `handoff_limit`.
var Type = hooktype.Define(func(config Config, env hooktype.Env) (hooktype.Spec, error) {
	hook, err := New(config, env.Name, env.Shadow, env.State.Ledger)
	counts := config.MaxPerRun != nil || config.MaxRepeats != nil
	return hooktype.Spec{
		Hook: hook, Pure: !counts, Stateful: counts, Idempotent: true, Restricts: true, Decides: true, Judges: hooktype.Paths("handoff.target"),
	}, err
})
