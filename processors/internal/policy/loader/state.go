package loader

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooks/approval"
	"github.com/hookrail/hookrail/processors/internal/hooks/budget"
	"github.com/hookrail/hookrail/processors/internal/hooks/handofflimit"
	"github.com/hookrail/hookrail/processors/internal/hooks/redact"
	"github.com/hookrail/hookrail/processors/internal/hooks/restore"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/store/vault"
)

const defaultJournalFor = 24 * time.Hour

// State is a worker's access to what the fleet shares. The zero value is none.
type State struct {
	Ledger    *ledger.Ledger
	Vault     *vault.Vault
	Approvals table.Table
}

// stateSettings is the top-level `state`.
type stateSettings struct {
	JournalFor time.Duration `yaml:"journal_for" doc:"How long a durable hook's answer is kept for retries. Default: 24h."`
}

// addStateTypes adds the types that keep state in JetStream, and lets redact tokenize.
func addStateTypes(types map[string]Type) {
	budgets := NewType(func(settings budget.Config, env Env) (processors.Hook, error) {
		return budget.New(settings, env.Name, env.Shadow, env.Timeout, env.State.Ledger)
	})
	budgets.defaultPoints = func(settings any) []bus.Point {
		if config, _ := settings.(budget.Config); config.Unit == ledger.Calls {
			return []bus.Point{bus.BeforeTool}
		}
		return nil
	}
	types["budget"] = budgets
	types["approval"] = NewType(func(settings approval.Config, env Env) (processors.Hook, error) {
		return approval.New(settings, env.Name, env.Shadow, env.State.Approvals)
	}, bus.BeforeTool)
	types["handoff_limit"] = NewType(func(settings handofflimit.Config, env Env) (processors.Hook, error) {
		return handofflimit.New(settings, env.Name, env.Shadow, env.State.Ledger)
	})
	types["restore"] = NewType(func(settings restore.Config, env Env) (processors.Hook, error) {
		return restore.New(settings, env.State.Vault)
	}, bus.BeforeTool)

	redacting := types["redact"]
	redacting.build = NewType(func(settings redact.Config, env Env) (processors.Hook, error) {
		if settings.Action == "tokenize" {
			return redact.NewTokenizing(settings, env.State.Vault)
		}
		return redact.New(settings)
	}).build
	types["redact"] = redacting
}

// attachState finishes a step that uses the fleet's state.
func (l *loading) attachState(built *builtHook, durable bool) error {
	step, store := &built.step, l.options.State.Vault
	var stateful, encrypts bool
	switch settings := built.settings.(type) {
	// The first three know a retry themselves. A journal would let one pass unreserved, or on an approval that has expired.
	case budget.Config:
		stateful, durable = true, false
	case approval.Config:
		stateful, durable = !step.Shadow, false
	case handofflimit.Config:
		stateful, durable = settings.MaxPerRun != nil || settings.MaxRepeats != nil, false
	case redact.Config:
		encrypts = settings.Action == "tokenize"
	case restore.Config:
		if encrypts = true; step.Selector.Tools == nil && slices.Contains(step.Selector.Points, bus.BeforeTool) {
			return errors.New("restore must name the tools that may get the real values, or have points: [after_model]")
		}
	}
	hook, isBudget := step.Hook.(*budget.Hook)
	if isBudget {
		declared := hook.Budget()
		declared.Points, declared.Tenants = step.Selector.Points, step.Selector.Tenants
		l.config.Budgets = append(l.config.Budgets, &declared)
	}
	if stateful = stateful || encrypts; store == nil {
		// With no fleet there is no retry to answer, so a durable hook runs as any other.
		if stateful {
			step.Hook = processors.Func(runWithoutState, step.Hook.Points()...)
		}
		return nil
	}
	if step.Inline = isBudget || (step.Inline && !stateful && !durable); durable {
		step.Hook = &journaled{Hook: step.Hook, name: step.Name, shadow: step.Shadow, store: store, life: l.state.JournalFor}
	}
	if encrypts || durable {
		return store.CheckKey()
	}
	return nil
}

func runWithoutState(context.Context, *bus.Event) (processors.Outcome, error) {
	return processors.Outcome{}, processors.Failf("it keeps its state in JetStream, and there is no connection")
}
