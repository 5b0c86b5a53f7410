package remote

import "github.com/hookrail/hookrail/processors/internal/hooktype"

// Type is `remote`.
var Type = hooktype.Define(func(config Config, env hooktype.Env) (hooktype.Spec, error) {
	hook, err := New(config, env.Name, env.Conn)
	return hooktype.Spec{Hook: hook, Decides: true}, err
})
