// Package handofflimit is the hook that bounds where, and how often, a run's agents hand off.
package handofflimit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/lang/match"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
)

// Config is the hook's settings.
type Config struct {
	Targets    []string `yaml:"targets" doc:"The agents that may be handed to. * matches any characters. Default: all."`
	MaxPerRun  *int64   `yaml:"max_per_run" doc:"The most handoffs in one run, by all its agents."`
	MaxRepeats *int64   `yaml:"max_repeats" doc:"The most handoffs in one run from one agent to one target."`
}

// A run's counts are kept for this long after its last handoff, and a retry is known for as long.
const runLife = 24 * time.Hour

type hook struct {
	targets  []string
	caps     []handoffCap
	accounts *ledger.Ledger
}

// handoffCap is a budget of calls that nothing settles.
type handoffCap struct {
	budget  ledger.Budget
	perPair bool
	reason  string
}

// New returns the hook. Counts are kept under its name, and apart in shadow mode.
func New(config Config, name string, shadow bool, accounts *ledger.Ledger) (processors.Hook, error) {
	h := &hook{targets: config.Targets, accounts: accounts}
	add := func(limit *int64, perPair bool, reason string) {
		if limit != nil {
			h.caps = append(h.caps, handoffCap{perPair: perPair, reason: fmt.Sprintf(reason, *limit), budget: ledger.Budget{
				Hook: name, Shadow: shadow, Unit: ledger.Calls, Window: ledger.NoWindow, Limit: *limit,
				HoldFor: runLife, KeepFor: runLife, Unlisted: true,
			}})
		}
	}
	add(config.MaxRepeats, true, "This run has reached its limit of %d handoffs from this agent to this target. Finish without repeating it.")
	add(config.MaxPerRun, false, "This run has reached its limit of %d handoffs. Finish without another.")
	switch {
	case config.Targets == nil && len(h.caps) == 0:
		return nil, errors.New("give targets, max_per_run or max_repeats")
	case slices.ContainsFunc(h.caps, func(c handoffCap) bool { return c.budget.Limit < 0 }):
		return nil, errors.New("max_per_run and max_repeats must be 0 or more")
	}
	return processors.Func(h.run, bus.BeforeHandoff), nil
}

func (h *hook) run(ctx context.Context, event *bus.Event) (processors.Outcome, error) {
	target := event.Handoff.Target
	if h.targets != nil && !slices.ContainsFunc(h.targets, func(glob string) bool { return match.Glob(glob, target) }) {
		return processors.Deny(fmt.Sprintf("This target is not allowed. The allowed targets are %q.", h.targets)), nil
	}
	if len(h.caps) > 0 && event.Run.ID == "" {
		return hooktype.Invalid("a handoff limit needs run.id"), nil
	}
	var undos []func(context.Context)
	undoAll := func(ctx context.Context) {
		for _, undo := range undos {
			undo(ctx)
		}
	}
	for i := range h.caps {
		c, key := &h.caps[i], []string{event.Run.ID}
		if c.perPair {
			key = append(key, cmp.Or(event.Handoff.From, event.Agent), target)
		}
		claim := ledger.Claim{Budget: &c.budget, Key: fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", key)))}
		undo, refusal, err := h.accounts.Reserve(ctx, event, claim)
		if err != nil {
			outcome, err := hooktype.Failed(err)
			outcome.Undo = undoAll
			return outcome, err
		}
		if refusal != nil {
			// Not left to the chain, which in shadow mode goes on past this denial.
			undoAll(ctx)
			return processors.Deny(c.reason), nil
		}
		undos = append(undos, undo)
	}
	return processors.Outcome{Undo: undoAll}, nil
}
