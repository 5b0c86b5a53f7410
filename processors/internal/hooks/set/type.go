package set

import (
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
)

// Type is `set`. By default it runs wherever its paths can change, or before a tool call if they all lie in extra.
var Type = hooktype.Define(func(config Config, _ hooktype.Env) (hooktype.Spec, error) {
	hook, err := newHook(config)
	if err != nil {
		return hooktype.Spec{}, err
	}
	spec := hooktype.Spec{Hook: hook, DefaultPoints: []bus.Point{bus.BeforeTool}, Inline: true, Pure: true}
	for _, a := range hook.assignments {
		member, _, _ := strings.Cut(a.path.text, "[")
		write := hooktype.Write{Path: strings.Split(a.path.part.name, "."), Member: strings.Split(member, "."), Value: a.value}
		for _, step := range a.path.steps {
			write.Path = append(write.Path, step.name)
		}
		spec.Writes, spec.Expressions = append(spec.Writes, write), append(spec.Expressions, a.value)
		if a.path.part.name != "extra" {
			spec.DefaultPoints = hook.points
		}
	}
	return spec, nil
})
