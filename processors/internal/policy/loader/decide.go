package loader

import (
	"context"
	"errors"
	"slices"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
	"github.com/hookrail/hookrail/processors/internal/store/memory"
)

// A chain runs again only when other calls have changed a rule's outcome meanwhile, which near a cap happens once.
const maxRuns = 16

// Decide runs chain, which is the configuration's own or is made of its steps, and stores what its hooks remember.
func (c *Config) Decide(ctx context.Context, chain *processors.Chain, event *bus.Event) *processors.Result {
	store := c.options.State.Memory
	if !c.remembers || store == nil {
		return chain.Run(ctx, event)
	}
	for run := 1; ; run++ {
		session := store.Begin(event)
		result := chain.Run(expr.WithMemory(ctx, session), event)
		for _, runs := range [...][]bus.HookRun{result.Hooks, result.Decision.Explain} {
			for i := range runs {
				runs[i].Memory = session.Reads(runs[i].Name)
			}
		}
		// After a call, the call has been made whatever the verdict.
		if result.Decision.Verdict != bus.Continue && !event.Point.IsAfter() {
			return result
		}
		stale, denied := false, false
		session.Commit(ctx, func(hooks []string, err error) bool {
			if stale = errors.Is(err, memory.ErrStale) && run < maxRuns; !stale {
				denied = c.failRemembering(result, event, hooks, err)
			}
			return !stale && !denied
		})
		if stale || denied {
			session.Undo(ctx)
			result.Undo(ctx)
		}
		if !stale {
			return result
		}
	}
}

// failRemembering makes a failure to store the hooks' error, and reports whether that denies the call.
func (c *Config) failRemembering(result *processors.Result, event *bus.Event, hooks []string, err error) (denied bool) {
	explain := result.Decision.Explain
	result.Errors = append(result.Errors, err)
	for _, built := range c.built {
		step := &built.step
		if !slices.Contains(hooks, step.Name) {
			continue
		}
		reason := "Hook " + step.Name + " failed: " + err.Error() + "."
		for _, runs := range [...][]bus.HookRun{result.Hooks, explain} {
			if at := slices.IndexFunc(runs, func(run bus.HookRun) bool { return run.Name == step.Name }); at >= 0 {
				runs[at].Outcome, runs[at].Ignored, runs[at].Code, runs[at].Reason = bus.OutcomeError, step.ContinueOnError, bus.CodeHookError, reason
			}
		}
		if !denied && !step.Shadow && !step.ContinueOnError {
			denied, result.Decision = true, event.Denied(bus.CodeHookError, reason)
			result.Decision.Hook, result.Decision.Explain = step.Name, explain
		}
	}
	return denied
}
