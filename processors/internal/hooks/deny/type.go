package deny

import (
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
)

// Type is `deny`.
var Type = hooktype.Define(func(config Config, _ hooktype.Env) (hooktype.Spec, error) {
	hook, err := New(config)
	return hooktype.Spec{
		Hook: hook, DefaultPoints: []bus.Point{bus.BeforeTool}, Inline: true, Pure: true, Stream: bus.StreamLive, Decides: true, AlwaysDenies: true,
		Restricts: true,
	}, err
})
