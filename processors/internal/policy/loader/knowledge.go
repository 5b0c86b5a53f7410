package loader

import (
	"context"
	"slices"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
)

// Unknown is a part of an event whose value is not known.
type Unknown struct {
	// Path is a member, such as {"tool", "args"}, and any keys within it.
	Path []string
	// Cause is the caller's own word for why, or UnknownState.
	Cause string
}

// UnknownState is the Cause of state that a rehearsal has lost track of.
const UnknownState = "unknown_state"

// knowledge is what is not known of one event at this place in the chain.
type knowledge struct {
	unknown []Unknown
	// written is what hooks have set, which is known even within something that is not.
	written [][]string
	doubt   *Doubt

	// recorded is what the hooks did when the call was made, at now.
	recorded []bus.HookRun
	now      time.Time
	ran      map[*partialHook]bool
	// readUntil is set once state has been read, to when what that held before the history began is gone.
	readUntil time.Time
}

type knowledgeKey struct{}

func knowledgeOf(ctx context.Context) *knowledge {
	k, _ := ctx.Value(knowledgeKey{}).(*knowledge)
	return k
}

// neededBy returns an unknown part on which an expression's value rests, if there is one. memory is set if what it reads there is not known.
func (k *knowledge) neededBy(ctx context.Context, event *bus.Event, e *expr.Partial, memory *Unknown) *Unknown {
	var candidates []*Unknown
	var paths [][]string
	for i := range k.unknown {
		if u := &k.unknown[i]; e.MayRead(u.Path, k.written) {
			candidates, paths = append(candidates, u), append(paths, u.Path)
		}
	}
	if memory != nil {
		candidates, paths = append(candidates, &Unknown{expr.MemoryPath(), memory.Cause}), append(paths, expr.MemoryPath())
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

// lacks returns an unknown part that overlaps one of paths.
func (k *knowledge) lacks(paths []path) *Unknown {
	at := slices.IndexFunc(k.unknown, func(u Unknown) bool {
		return slices.ContainsFunc(paths, func(p path) bool { return expr.Overlap(u.Path, p) })
	})
	if at < 0 {
		return nil
	}
	return &k.unknown[at]
}

// learn notes that a hook has given a path a value of its own.
func (k *knowledge) learn(path ...string) {
	k.unknown = slices.DeleteFunc(slices.Clone(k.unknown), func(u Unknown) bool { return expr.Within(u.Path, path) })
	k.written = append(k.written, path)
}
