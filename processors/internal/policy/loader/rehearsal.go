package loader

import (
	"context"
	"slices"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
)

// Rehearsal runs a chain on events that are known only in part, as those rebuilt from records are.
// It runs the hooks that have no effects, and those that say how to simulate them. It is not safe for parallel calls.
type Rehearsal struct {
	config    *Config
	chain     *processors.Chain
	hooks     map[string]*partialHook
	simulated []*partialHook
	uncertain uncertain
	// start is the time of the first event.
	start time.Time
}

// Doubt is why a rehearsal has no verdict.
type Doubt struct {
	// Hook is the first that could not be evaluated.
	Hook string
	// Needs is what the hook would have read, or nil if it is a hook that a rehearsal does not run.
	Needs *Unknown
}

// Rehearse returns the rehearsal of a configuration that was loaded with State in memory.
func (c *Config) Rehearse() (*Rehearsal, error) {
	r := &Rehearsal{config: c, hooks: map[string]*partialHook{}}
	var steps []processors.Step
	for _, built := range c.built {
		if built.step.Shadow || (built.Silent && built.step.ContinueOnError) {
			continue
		}
		u := &partialHook{builtHook: built, rehearsal: r, partials: map[*expr.Program]*expr.Partial{}}
		programs := slices.Concat(built.conditions, built.Expressions)
		if r.hooks[built.info.Name] = u; built.Simulation != nil {
			r.simulated = append(r.simulated, u)
		}
		for _, program := range programs {
			var err error
			if u.partials[program], err = program.Partial(); err != nil {
				return nil, err
			}
		}
		step := built.step
		// How long a hook takes here says nothing of how long it would have taken.
		step.Hook, step.When, step.Inline, step.Timeout = u, u.applies, true, time.Hour
		steps = append(steps, step)
	}
	var err error
	r.chain, err = processors.NewChain(steps...)
	return r, err
}

// HasState reports whether the chain has a hook that is simulated.
func (r *Rehearsal) HasState() bool { return r.simulated != nil }

// Rehearsed is what became of one event.
type Rehearsed struct {
	*processors.Result
	// Doubt, if set, says that the decision means nothing.
	Doubt *Doubt
	// ReadUntil is set if the chain read state, to when all that this held before the first event is gone.
	ReadUntil time.Time
}

// Run decides an event at the State's time. recorded is what the hooks did when the call was made.
// With keep false, the event leaves nothing in memory.
func (r *Rehearsal) Run(ctx context.Context, event *bus.Event, unknown []Unknown, recorded []bus.HookRun, keep bool) Rehearsed {
	k := &knowledge{unknown: unknown, recorded: recorded, now: r.config.options.State.Now()}
	if r.start.IsZero() {
		r.start = k.now
	}
	ctx = expr.WithCache(context.WithValue(ctx, knowledgeKey{}, k))
	if !keep {
		result := r.chain.Run(expr.WithMemory(ctx, r.config.options.State.Memory.Begin(event)), event)
		return Rehearsed{result, k.doubt, k.readUntil}
	}
	result := r.config.Decide(ctx, r.chain, event)
	if k.doubt != nil && r.HasState() {
		r.loseTrack(expr.WithMemory(ctx, r.config.options.State.Memory.Begin(event)), k, result.Event)
	}
	return Rehearsed{result, k.doubt, k.readUntil}
}

// partialHook runs a hook on an event that is known in part, and ends the chain where its outcome cannot be told.
type partialHook struct {
	*builtHook
	rehearsal *Rehearsal
	partials  map[*expr.Program]*expr.Partial
}

func (u *partialHook) Points() []bus.Point { return u.Hook.Points() }

// holds evaluates the hook's conditions, unless one needs what is not known.
func (u *partialHook) holds(ctx context.Context, k *knowledge, event *bus.Event) (holds bool, needed *Unknown, err error) {
	holds = u.isSelected(event)
	for i := 0; holds && i < len(u.conditions); i++ {
		if needed = u.needs(ctx, k, event, u.conditions[i]); needed != nil {
			return false, needed, nil
		}
		holds, err = u.conditions[i].Holds(ctx, event)
	}
	return holds, nil, err
}

func (u *partialHook) applies(ctx context.Context, event *bus.Event) (bool, error) {
	k := knowledgeOf(ctx)
	holds, needed, err := u.holds(ctx, k, event)
	if needed != nil && k.doubt == nil {
		k.doubt = &Doubt{u.info.Name, needed}
	}
	return holds || needed != nil, err
}

func (u *partialHook) Run(ctx context.Context, event *bus.Event) (processors.Outcome, error) {
	k := knowledgeOf(ctx)
	if k.doubt == nil && u.Silent {
		return processors.Outcome{}, nil
	}
	if answer, known := u.personsAnswer(k); known && k.doubt == nil {
		return answer, nil
	}
	if u.Simulation != nil && u.Simulation.Complete != nil {
		event = u.Simulation.Complete(event, k.recorded)
	}
	if k.doubt == nil {
		k.doubt = u.doubt(ctx, k, event)
	}
	if k.doubt != nil {
		return processors.Deny(""), nil
	}
	if u.Simulation != nil {
		if k.ran == nil {
			k.ran = map[*partialHook]bool{}
		}
		k.ran[u] = true
	}
	outcome, err := u.Hook.Run(ctx, event)
	if err != nil {
		return outcome, err
	}
	if outcome.Verdict == bus.Handled && event.Point.IsAfter() {
		k.learn("result", "output")
		k.learn("result", "error")
	}
	for _, w := range u.Writes {
		if isWhole(w) {
			k.learn(w.Member...)
		}
	}
	return outcome, nil
}

// personsAnswer is known if a hook of this name asked when the call was made.
func (u *partialHook) personsAnswer(k *knowledge) (_ processors.Outcome, known bool) {
	at := slices.IndexFunc(k.recorded, func(run bus.HookRun) bool { return run.Name == u.info.Name && !run.Shadow })
	if !u.AsksPerson || at < 0 {
		return processors.Outcome{}, false
	}
	switch run := &k.recorded[at]; run.Outcome {
	case bus.OutcomePaused:
		return processors.Pause(bus.Interrupt{Kind: bus.InterruptApproval}), true
	case bus.OutcomeDeny:
		return processors.Outcome{Verdict: bus.Deny, Code: run.Code}, true
	default:
		return processors.Outcome{}, run.Outcome == bus.OutcomeContinue
	}
}

func isWhole(w hooktype.Write) bool { return len(w.Member) == len(w.Path) }

// mayFail reports whether a write passes through an unknown value, which might not be an object. extra always is one.
func mayFail(w hooktype.Write, u Unknown) bool {
	overwrites := isWhole(w) && expr.Within(u.Path, w.Member)
	inExtra := isWhole(w) && len(w.Member) == 2 && w.Member[0] == "extra"
	return expr.Overlap(u.Path, w.Member) && !overwrites && !inExtra
}

func (u *partialHook) doubt(ctx context.Context, k *knowledge, event *bus.Event) *Doubt {
	if !u.Pure && u.Simulation == nil {
		return &Doubt{Hook: u.info.Name}
	}
	if needed := u.inputNeeded(ctx, k, event); needed != nil {
		return &Doubt{u.info.Name, needed}
	}
	return nil
}

func (u *partialHook) inputNeeded(ctx context.Context, k *knowledge, event *bus.Event) *Unknown {
	for _, program := range u.Expressions {
		if needed := u.needs(ctx, k, event, program); needed != nil {
			return needed
		}
	}
	for _, w := range u.Writes {
		if at := slices.IndexFunc(k.unknown, func(unknown Unknown) bool { return mayFail(w, unknown) }); at >= 0 {
			return &k.unknown[at]
		}
	}
	if u.Simulation == nil {
		// After a call, hooks judge its result and not its input.
		return k.lacks(slices.DeleteFunc(slices.Clone(u.Judges), func(p path) bool { return (p[0] == "result") != event.Point.IsAfter() }))
	}
	if reads := u.Simulation.Reads; reads != nil && k.lacks(reads(event)) != nil {
		return k.lacks(reads(event))
	}
	for _, name := range u.Simulation.Clears {
		if cleared := u.rehearsal.hooks[name]; cleared != nil {
			if _, needed := cleared.placeOf(ctx, k, event); needed != nil {
				return needed
			}
		}
	}
	if u.Decides {
		return u.stateNeeded(ctx, k, event)
	}
	return nil
}
