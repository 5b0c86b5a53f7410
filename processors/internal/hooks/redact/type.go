package redact

import (
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
)

// Type is `redact`.
var Type = hooktype.Define(func(config Config, env hooktype.Env) (spec hooktype.Spec, err error) {
	content := hooktype.Paths("tool.args", "model.prompt", "handoff.reason", "handoff.context", "result.output", "result.error")
	spec = hooktype.Spec{DefaultPoints: []bus.Point{bus.BeforeModel, bus.AfterModel, bus.AfterTool}, Stream: bus.StreamLive, Patterns: config.Patterns}
	switch config.Action {
	case "tokenize":
		spec.Stateful, spec.Encrypts, spec.Masks = true, true, content
		spec.Hook, err = NewTokenizing(config, env.State.Vault)
		return spec, err
	case "deny":
		spec.Judges, spec.Stream = content, bus.StreamHeld
	default:
		spec.Masks = content
	}
	spec.Inline, spec.Pure = true, true
	spec.Hook, err = New(config)
	return spec, err
})
