package loader

import (
	"context"
	"maps"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
)

// uncertain is the state that a rehearsal has lost track of, as a call that may have changed it
// could not be judged. Each place has the time by which whatever that call left is gone.
type uncertain struct {
	until map[place]time.Time
	// sweepAt is the size at which the places that are certain again are dropped.
	sweepAt int
}

// place is a stateful hook's key in a tenant. With anyKey it is all of them.
type place struct {
	hook, tenant, key string
	anyKey            bool
}

func (u *uncertain) add(at place, until, now time.Time) {
	if u.until == nil {
		u.until = map[place]time.Time{}
	}
	if until.After(u.until[at]) {
		u.until[at] = until
	}
	if len(u.until) > u.sweepAt {
		maps.DeleteFunc(u.until, func(_ place, until time.Time) bool { return !until.After(now) })
		u.sweepAt = 2 * len(u.until)
	}
}

func (u *uncertain) has(at place, now time.Time) bool {
	return u.until[at].After(now) || u.until[place{hook: at.hook, tenant: at.tenant, anyKey: true}].After(now)
}

// placeOf returns the hook's key for an event or, if that cannot be told, all its keys and what it rests on.
func (u *partialHook) placeOf(ctx context.Context, k *knowledge, event *bus.Event) (place, *Unknown) {
	at := place{hook: u.info.Name, tenant: event.Tenant}
	if u.Simulation.Per == nil {
		return at, nil
	}
	if needed := k.neededBy(ctx, event, u.partials[u.Simulation.Per], nil); needed != nil {
		at.anyKey = true
		return at, needed
	}
	// A key that fails does so for the hook too.
	at.key, _ = u.Simulation.Per.Key(ctx, event, "")
	return at, nil
}

// stateNeeded returns why a simulated hook's state for an event is not known, or nil if it is.
func (u *partialHook) stateNeeded(ctx context.Context, k *knowledge, event *bus.Event) *Unknown {
	at, needed := u.placeOf(ctx, k, event)
	if k.readUntil = laterOf(k.readUntil, u.Simulation.Until(u.rehearsal.start)); needed == nil && u.rehearsal.uncertain.has(at, k.now) {
		return &Unknown{Cause: UnknownState}
	}
	return needed
}

// needs returns an unknown part of the event, or of memory, on which an expression's value rests.
func (u *partialHook) needs(ctx context.Context, k *knowledge, event *bus.Event, program *expr.Program) *Unknown {
	var memory *Unknown
	for _, read := range program.Memories() {
		// A hook that never runs has remembered nothing.
		if owner := u.rehearsal.hooks[read.Hook]; owner != nil && memory == nil {
			memory = owner.stateNeeded(ctx, k, event)
		}
	}
	return k.neededBy(ctx, event, u.partials[program], memory)
}

// loseTrack notes what an event that could not be judged may have changed.
func (r *Rehearsal) loseTrack(ctx context.Context, k *knowledge, event *bus.Event) {
	for _, u := range r.simulated {
		// After a call, what ran before the doubt is stored all the same.
		if u.step.Selector.Excludes(event.Tenant, event.Agent, event.Point, event.Name()) != "" || (event.Point.IsAfter() && k.ran[u]) {
			continue
		}
		if applies, needed, _ := u.holds(ctx, k, event); !applies && needed == nil {
			continue
		}
		for _, name := range append([]string{u.info.Name}, u.Simulation.Clears...) {
			if changed := r.hooks[name]; changed != nil {
				at, _ := changed.placeOf(ctx, k, event)
				r.uncertain.add(at, changed.Simulation.Until(k.now), k.now)
			}
		}
	}
}

// LoseTrack says that an operator has changed a hook's state for a tenant, in a way that cannot be followed. An empty name is every hook.
func (r *Rehearsal) LoseTrack(hook, tenant string, now time.Time) {
	for _, u := range r.simulated {
		if hook == "" || hook == u.info.Name {
			r.uncertain.add(place{hook: u.info.Name, tenant: tenant, anyKey: true}, u.Simulation.Until(now), now)
		}
	}
}

func laterOf(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
