package answer

import (
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
)

// Type is `answer`.
var Type = hooktype.Define(func(config Config, _ hooktype.Env) (hooktype.Spec, error) {
	hook, err := New(config)
	return hooktype.Spec{Hook: hook, DefaultPoints: []bus.Point{bus.BeforeTool}, Inline: true, Pure: true, Decides: true}, err
})
