package set

import (
	"maps"
	"slices"
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
)

// Type is `set`. By default it runs wherever its paths can change, or before a tool call if they all lie in extra.
var Type = hooktype.Define(func(config Config, _ hooktype.Env) (hooktype.Spec, error) {
	hook, err := New(config)
	if err != nil {
		return hooktype.Spec{}, err
	}
	spec := hooktype.Spec{Hook: hook, DefaultPoints: []bus.Point{bus.BeforeTool}, Inline: true, Pure: true}
	for _, text := range slices.Sorted(maps.Keys(config)) {
		// New has parsed both.
		target, _ := parsePath(text)
		value, _ := expr.Compile(config[text])
		member, _, _ := strings.Cut(text, "[")
		write := hooktype.Write{Path: strings.Split(target.part.name, "."), Member: strings.Split(member, "."), Value: value}
		for _, step := range target.steps {
			write.Path = append(write.Path, step.name)
		}
		if spec.Writes = append(spec.Writes, write); target.part.name != "extra" {
			spec.DefaultPoints = hook.Points()
		}
	}
	return spec, nil
})
