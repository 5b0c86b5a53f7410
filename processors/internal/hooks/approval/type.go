package approval

import (
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
)

// Type is `approval`.
var Type = hooktype.Define(func(config Config, env hooktype.Env) (hooktype.Spec, error) {
	hook, err := New(config, env.Name, env.Shadow, env.State)
	if err != nil {
		return hooktype.Spec{}, err
	}
	spec := hooktype.Spec{
		Hook: hook, DefaultPoints: []bus.Point{bus.BeforeTool}, Stateful: !env.Shadow, Encrypts: !env.Shadow && len(config.Show) > 0, Idempotent: true,
		Restricts: true, Decides: true, AsksPerson: true, Judges: hooktype.Paths("tool.args", "model.prompt", "handoff.target"),
	}
	for _, show := range hook.show {
		spec.Expressions = append(spec.Expressions, show.Program)
	}
	return spec, nil
})
