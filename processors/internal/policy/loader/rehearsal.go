package loader

import (
	"context"
	"slices"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
)

// Rehearsal runs a chain on events that are known only in part, as those rebuilt
// from records are. It has no effects: it runs no remote, stateful or custom hook.
type Rehearsal struct{ chain *processors.Chain }

// Unknown is a part of an event whose value is not known.
type Unknown struct {
	// Path is a member, such as {"tool", "args"}, and any keys within it.
	Path []string
	// Cause is the caller's own word for why.
	Cause string
}

// Doubt is why a rehearsal has no verdict.
type Doubt struct {
	// Hook is the first that could not be evaluated.
	Hook string
	// Needs is what the hook would have read, or nil if it is a hook that a rehearsal does not run.
	Needs *Unknown
}

// Rehearse returns the rehearsal of a configuration that was loaded with no State.
func (c *Config) Rehearse() (*Rehearsal, error) {
	var steps []processors.Step
	for _, built := range c.built {
		if built.step.Shadow {
			continue
		}
		u, err := newPartialHook(built)
		if err != nil {
			return nil, err
		}
		if u.Silent && built.step.ContinueOnError {
			continue
		}
		step := built.step
		// How long a hook takes here says nothing of how long it would have taken.
		step.Hook, step.When, step.Inline, step.Timeout = u, u.applies, true, time.Hour
		steps = append(steps, step)
	}
	chain, err := processors.NewChain(steps...)
	return &Rehearsal{chain}, err
}

// Run decides an event. If it returns a doubt, the decision means nothing.
func (r *Rehearsal) Run(ctx context.Context, event *bus.Event, unknown []Unknown) (bus.Decision, *Doubt) {
	k := &knowledge{unknown: unknown}
	result := r.chain.Run(expr.WithCache(context.WithValue(ctx, knowledgeKey{}, k)), event)
	return result.Decision, k.doubt
}

// knowledge is what is not known of one event at this place in the chain.
type knowledge struct {
	unknown []Unknown
	// written is what hooks have set, which is known even within something that is not.
	written [][]string
	doubt   *Doubt
}

type knowledgeKey struct{}

func knowledgeOf(ctx context.Context) *knowledge {
	k, _ := ctx.Value(knowledgeKey{}).(*knowledge)
	return k
}

// neededBy returns an unknown part on which an expression's value rests, if there is one.
func (k *knowledge) neededBy(ctx context.Context, event *bus.Event, e *expr.Partial) *Unknown {
	var candidates []*Unknown
	var paths [][]string
	for i := range k.unknown {
		if u := &k.unknown[i]; e.MayRead(u.Path, k.written) {
			candidates, paths = append(candidates, u), append(paths, u.Path)
		}
	}
	if len(paths) == 0 || !e.Needs(ctx, event, paths) {
		return nil
	}
	for _, u := range candidates[1:] {
		if u.Cause != candidates[0].Cause && e.Needs(ctx, event, [][]string{u.Path}) {
			return u
		}
	}
	return candidates[0]
}

// learn notes that a hook has given a path a value of its own.
func (k *knowledge) learn(path ...string) {
	k.unknown = slices.DeleteFunc(slices.Clone(k.unknown), func(u Unknown) bool { return expr.Within(u.Path, path) })
	k.written = append(k.written, path)
}

// partialHook runs a hook on an event that is known in part, and ends the chain where its outcome cannot be told.
type partialHook struct {
	*builtHook
	partials []*expr.Partial
	writes   []write
}

type write struct {
	// path stops before any bracket. whole is true if there is none.
	path  []string
	whole bool
	value *expr.Partial
}

// mayFailOn reports whether the write passes through an unknown value, which might not be an object. extra always is one.
func (w *write) mayFailOn(u Unknown) bool {
	overwrites := w.whole && expr.Within(u.Path, w.path)
	inExtra := w.whole && len(w.path) == 2 && w.path[0] == "extra"
	return expr.Overlap(u.Path, w.path) && !overwrites && !inExtra
}

func newPartialHook(built *builtHook) (*partialHook, error) {
	u := &partialHook{builtHook: built}
	for _, w := range built.Writes {
		value, err := w.Value.Partial()
		if err != nil {
			return nil, err
		}
		u.writes = append(u.writes, write{w.Member, len(w.Member) == len(w.Path), value})
	}
	for _, condition := range built.conditions {
		partial, err := condition.Partial()
		if err != nil {
			return nil, err
		}
		u.partials = append(u.partials, partial)
	}
	return u, nil
}

func (u *partialHook) Points() []bus.Point { return u.step.Hook.Points() }

func (u *partialHook) applies(ctx context.Context, event *bus.Event) (bool, error) {
	if !u.isSelected(event) {
		return false, nil
	}
	k := knowledgeOf(ctx)
	for i, condition := range u.conditions {
		if needed := k.neededBy(ctx, event, u.partials[i]); needed != nil {
			k.doubt = &Doubt{u.info.Name, needed}
			return true, nil
		}
		if holds, err := condition.Holds(ctx, event); err != nil || !holds {
			return false, err
		}
	}
	return true, nil
}

func (u *partialHook) Run(ctx context.Context, event *bus.Event) (processors.Outcome, error) {
	k := knowledgeOf(ctx)
	if k.doubt == nil && u.Silent {
		return processors.Outcome{}, nil
	}
	if k.doubt == nil {
		k.doubt = u.doubt(ctx, k, event)
	}
	if k.doubt != nil {
		return processors.Deny(""), nil
	}
	outcome, err := u.step.Hook.Run(ctx, event)
	if err != nil {
		return outcome, err
	}
	if outcome.Verdict == bus.Handled && event.Point.IsAfter() {
		k.learn("result", "output")
		k.learn("result", "error")
	}
	for _, w := range u.writes {
		if w.whole {
			k.learn(w.path...)
		}
	}
	return outcome, nil
}

func (u *partialHook) doubt(ctx context.Context, k *knowledge, event *bus.Event) *Doubt {
	if !u.Pure {
		return &Doubt{Hook: u.info.Name}
	}
	for _, w := range u.writes {
		if needed := k.neededBy(ctx, event, w.value); needed != nil {
			return &Doubt{u.info.Name, needed}
		}
		if i := slices.IndexFunc(k.unknown, w.mayFailOn); i >= 0 {
			return &Doubt{u.info.Name, &k.unknown[i]}
		}
	}
	for _, member := range u.Judges {
		// After a call, hooks judge its result and not its input.
		if (member[0] == "result") != event.Point.IsAfter() {
			continue
		}
		if i := slices.IndexFunc(k.unknown, func(u Unknown) bool { return expr.Overlap(u.Path, member) }); i >= 0 {
			return &Doubt{u.info.Name, &k.unknown[i]}
		}
	}
	return nil
}
