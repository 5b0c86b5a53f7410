package log

import (
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
)

// Type is `log`.
var Type = hooktype.Define(func(config Config, env hooktype.Env) (hooktype.Spec, error) {
	hook, err := New(config, env.Logger.With("hook", env.Name))
	return hooktype.Spec{Hook: hook, Silent: true, Stream: bus.StreamUntouched}, err
})
