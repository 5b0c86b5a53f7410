package loader

import (
	"context"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
)

const defaultJournalFor = 24 * time.Hour

// stateSettings is the top-level `state`.
type stateSettings struct {
	JournalFor time.Duration `yaml:"journal_for" doc:"How long a durable hook's answer is kept for retries. Default: 24h."`
}

// attachState finishes a step that uses the fleet's state.
func (l *loading) attachState(built *builtHook, durable bool) error {
	step, store := &built.step, l.options.State.Vault
	if budget := built.Budget; budget != nil {
		budget.Points, budget.Tenants = step.Selector.Points, step.Selector.Tenants
		l.config.Budgets = append(l.config.Budgets, budget)
	}
	if store == nil {
		// With no fleet there is no retry to answer, so a durable hook runs as any other.
		if built.Stateful {
			step.Hook = processors.Func(runWithoutState, step.Hook.Points()...)
		}
		return nil
	}
	if durable {
		step.Hook, step.Inline = &journaled{Hook: step.Hook, name: step.Name, shadow: step.Shadow, store: store, life: l.state.JournalFor}, false
	}
	if built.Encrypts || durable {
		return store.CheckKey()
	}
	return nil
}

func runWithoutState(context.Context, *bus.Event) (processors.Outcome, error) {
	return processors.Outcome{}, processors.Failf("it keeps its state in JetStream, and there is no connection")
}
