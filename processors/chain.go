package processors

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/pool/waiting"
)

// Chain is an ordered list of steps. It is safe for parallel calls.
type Chain struct {
	steps []*step
	index index
}

// NewChain returns a chain that runs steps in the order given. Names must be unique.
func NewChain(steps ...Step) (*Chain, error) {
	chain := new(Chain)
	names := make(map[string]bool, len(steps))
	for _, s := range steps {
		switch {
		case s.Name == "" || s.Hook == nil:
			return nil, errors.New("each step needs a name and a hook")
		case names[s.Name]:
			return nil, fmt.Errorf("two hooks are named %q", s.Name)
		}
		names[s.Name] = true
		chain.steps = append(chain.steps, &step{Step: s, serves: s.Hook.Points()})
	}
	return chain, nil
}

// Result is what a chain made of an event.
type Result struct {
	Decision bus.Decision
	// Event is the event as the hooks left it.
	Event *bus.Event
	// Hooks lists the hooks that ran, in order.
	Hooks []bus.HookRun
	// Errors holds what failed hooks returned. Unlike the reasons in Hooks, these may quote the event.
	Errors []error
	// EditedBy is the By of an Edit. Event and Hooks are then those of the edited call.
	EditedBy string

	undo []func(context.Context)
}

// Run decides an event, which it does not write to.
func (c *Chain) Run(ctx context.Context, event *bus.Event) *Result {
	p := newPass(event)
	if event.Piece != nil {
		c.runPiece(ctx, p)
		return &p.Result
	}
	steps := c.stepsFor(kindOf(event))
	for i := 0; i < len(steps) && !p.expired(); i++ {
		s := steps[i]
		if p.editor != nil && p.editor.Name == s.Name {
			p.Hooks = append(p.Hooks, *p.editor)
			continue
		}
		denied := p.Decision.Verdict == bus.Deny
		if denied && !s.AfterDenial {
			continue
		}
		outcome, enforce := p.try(ctx, s)
		if !enforce || denied {
			continue
		}
		if outcome.Verdict == bus.Deny {
			if p.deny(s.Name, outcome.Code, outcome.Reason); !event.Point.IsAfter() {
				break
			}
			continue
		}
		if outcome.Edit != nil {
			p.restart(ctx, &outcome)
			i = -1
			continue
		}
		outcome.Changes.applyTo(p.Event)
		if outcome.Verdict == bus.Handled {
			p.answer(s.Name, &outcome)
			if !event.Point.IsAfter() {
				break
			}
		}
	}
	if p.Decision.Verdict == bus.Continue && event.Point == bus.BeforeHandoff &&
		strings.TrimSpace(p.Event.Handoff.Target) == "" {
		p.deny("", bus.CodePolicy, "The handoff has no target.")
	}
	if p.Decision.Verdict != bus.Continue {
		p.Undo(ctx)
	}
	return c.finish(p)
}

// Undo gives back, in reverse order, what hooks reserved for the call. Run has
// done so already unless the verdict is bus.Continue; it is for a caller that
// overrules that verdict.
func (r *Result) Undo(ctx context.Context) {
	for _, undo := range slices.Backward(r.undo) {
		runUndo(ctx, undo)
	}
	r.undo = nil
}

// runUndo outlives ctx, as an event that has expired still has to be undone.
func runUndo(ctx context.Context, undo func(context.Context)) {
	defer waiting.Begin(ctx)()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), DefaultTimeout)
	go func() {
		defer cancel()
		defer func() { _ = recover() }()
		undo(ctx)
	}()
	<-ctx.Done()
}

// DefaultTimeout is how long a hook may take unless its step says otherwise.
const DefaultTimeout = 5 * time.Second
