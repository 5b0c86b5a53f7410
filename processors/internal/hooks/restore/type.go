package restore

import (
	"errors"
	"slices"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
)

// Type is `restore`.
var Type = hooktype.Define(func(config Config, env hooktype.Env) (hooktype.Spec, error) {
	hook, err := New(config, env.State.Vault)
	return hooktype.Spec{
		Hook: hook, DefaultPoints: []bus.Point{bus.BeforeTool}, Check: checkTools, Stateful: true, Encrypts: true,
		Stream: bus.StreamLive, Reveals: hooktype.Paths("tool.args", "result.output"),
	}, err
})

func checkTools(selector processors.Selector) (warning string, _ error) {
	switch {
	case !slices.Contains(selector.Points, bus.BeforeTool):
	case selector.Tools == nil:
		return "", errors.New("restore must name the tools that may get the real values, or have points: [after_model]")
	case slices.Contains(selector.Tools, "*"):
		return "it gives the real values to every tool; name those that need them", nil
	}
	return "", nil
}
