package redact

import (
	"strings"
	"unicode"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
)

// Type is `redact`.
var Type = hooktype.Define(func(config Config, env hooktype.Env) (hooktype.Spec, error) {
	replacement, err := config.replacement()
	if err != nil {
		return hooktype.Spec{}, err
	}
	r, err := newRewriter(config, replacement)
	if err != nil {
		return hooktype.Spec{}, err
	}
	content := hooktype.Paths("tool.args", "model.prompt", "handoff.reason", "handoff.context", "result.output", "result.error")
	spec := hooktype.Spec{DefaultPoints: []bus.Point{bus.BeforeModel, bus.AfterModel, bus.AfterTool}, Patterns: config.Patterns}
	// A replacement that is more than a label could write anything into a call, and a detector is sent the call's text.
	spec.Restricts = (config.Replacement == nil || isLabel(replacement)) && len(config.Detectors) == 0
	switch config.Action {
	case "tokenize":
		spec.Hook, spec.Masks = tokenizing(r, env.State.Vault, config.KeepFor), content
		spec.Stateful, spec.Encrypts = true, true
	case "deny":
		spec.Hook, spec.Judges = denying(r), content
	default:
		spec.Hook, spec.Masks = masking(r, replacement), content
	}
	if r.streams() && config.Action != "deny" {
		spec.Stream = bus.StreamLive
	}
	spec.Pure = !spec.Stateful && len(config.Detectors) == 0
	spec.Inline = spec.Pure
	return spec, nil
})

func isLabel(replacement string) bool {
	inner, opens := strings.CutPrefix(replacement, "[")
	inner, closes := strings.CutSuffix(inner, "]")
	return opens && closes && !strings.ContainsFunc(inner, func(r rune) bool { return !unicode.IsLetter(r) && !strings.ContainsRune("_{}", r) })
}
