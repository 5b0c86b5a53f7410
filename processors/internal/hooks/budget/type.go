package budget

import (
	"slices"
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
)

// Type is `budget`.
var Type = hooktype.Define(func(config Config, env hooktype.Env) (hooktype.Spec, error) {
	hook, err := New(config, env)
	if err != nil {
		return hooktype.Spec{}, err
	}
	spec := hooktype.Spec{
		Hook: hook, Check: hook.warnOfKey, Inline: true, Stateful: true, Idempotent: true, Budget: new(hook.budget), Restricts: true, Decides: true,
	}
	spec.Expressions = slices.DeleteFunc([]*expr.Program{hook.per, hook.amount}, func(p *expr.Program) bool { return p == nil })
	spec.Simulation = &hooktype.Simulation{Per: hook.per, Until: hook.budget.KeptUntil, Reads: hook.reads, Complete: withRecordedEstimate}
	if hook.amount != nil {
		spec.Judges = hook.amount.Paths()
	}
	if !hook.countsUsage() {
		spec.DefaultPoints = []bus.Point{bus.BeforeTool}
	}
	return spec, nil
})

// warnOfKey is for a key that holds a whole value of the user's, as keys are stored as they are.
func (h *Hook) warnOfKey(processors.Selector) (string, error) {
	for _, content := range hooktype.Paths("tool.args", "model.prompt", "run.context") {
		if h.per != nil && !strings.Contains(h.perText, "hash(") && slices.ContainsFunc(h.per.Paths(), func(path hooktype.Path) bool { return expr.Within(content, path) }) {
			return "its `per` key holds all of " + content[0] + "." + content[1] + ", and keys are stored as they are; name the one member that is needed, or use hash()", nil
		}
	}
	return "", nil
}

func (h *Hook) reads(event *bus.Event) []hooktype.Path {
	if h.countsUsage() && event.Model.ContextTokens <= 0 {
		return hooktype.Paths("model.prompt")
	}
	return nil
}

// withRecordedEstimate takes the prompt's size from any budget that measured it, as the prompt itself is seldom stored as it was.
func withRecordedEstimate(event *bus.Event, recorded []bus.HookRun) *bus.Event {
	at := slices.IndexFunc(recorded, func(run bus.HookRun) bool { return run.EstimatedTokens > 0 })
	if at < 0 {
		return event
	}
	completed := *event
	completed.Model.ContextTokens = recorded[at].EstimatedTokens
	return &completed
}
