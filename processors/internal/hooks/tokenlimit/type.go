package tokenlimit

import "github.com/hookrail/hookrail/processors/internal/hooktype"

// Type is `token_limit`.
var Type = hooktype.Define(func(config Config, _ hooktype.Env) (hooktype.Spec, error) {
	hook, err := New(config)
	return hooktype.Spec{Hook: hook, Pure: true, Restricts: true, Decides: true, Judges: hooktype.Paths("model.prompt")}, err
})
