package budget

import (
	"slices"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
)

// Type is `budget`.
var Type = hooktype.Define(func(config Config, env hooktype.Env) (hooktype.Spec, error) {
	hook, err := New(config, env.Name, env.Shadow, env.Timeout, env.State.Ledger)
	if err != nil {
		return hooktype.Spec{}, err
	}
	spec := hooktype.Spec{
		Hook: hook, Check: hook.warnOfKey, Inline: true, Stateful: true, Idempotent: true, Budget: new(hook.budget), Restricts: true, Decides: true,
	}
	if hook.per != nil {
		spec.Expressions = append(spec.Expressions, hook.per)
	}
	if config.Unit == ledger.Calls {
		spec.DefaultPoints = []bus.Point{bus.BeforeTool}
	}
	return spec, nil
})

// warnOfKey is for a key that holds a whole value of the user's, as keys are stored as they are.
func (h *Hook) warnOfKey(processors.Selector) (string, error) {
	for _, content := range hooktype.Paths("tool.args", "model.prompt", "run.context") {
		if h.per != nil && slices.ContainsFunc(h.per.Paths(), func(path hooktype.Path) bool { return expr.Within(content, path) }) {
			return "its `per` key holds all of " + content[0] + "." + content[1] + ", and keys are stored as they are; name the one member that is needed", nil
		}
	}
	return "", nil
}
