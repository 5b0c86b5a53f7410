package loader

import (
	"context"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
)

type path = hooktype.Path

// builtHook is a step, with what the checks across hooks need to know of it.
type builtHook struct {
	hooktype.Spec
	source *source
	node   *yaml.Node
	info   processors.HookInfo
	step   processors.Step
	// conditions must all hold: its include's, and its own.
	conditions []*expr.Program
	// also must select the call too, where one selector cannot say what both the hook's and its include's do.
	also *processors.Selector
}

func (b *builtHook) isSelected(event *bus.Event) bool {
	return b.also == nil || b.also.Excludes(event.Tenant, event.Agent, event.Point, event.Name()) == ""
}

func (b *builtHook) applies(ctx context.Context, event *bus.Event) (bool, error) {
	if !b.isSelected(event) {
		return false, nil
	}
	for _, condition := range b.conditions {
		if holds, err := condition.Holds(ctx, event); err != nil || !holds {
			return false, err
		}
	}
	return true, nil
}

func pathsOf(programs []*expr.Program) (paths []path) {
	for _, program := range programs {
		paths = append(paths, program.Paths()...)
	}
	return paths
}

// reads lists what the hook's conditions read.
func (b *builtHook) reads() []path { return pathsOf(b.conditions) }

// changes leaves out masks: a mask takes nothing past a rule, and its right place is after them.
func (b *builtHook) changes() []path {
	if b.step.Shadow {
		return nil
	}
	changes := slices.Clone(b.Reveals)
	for _, write := range b.Writes {
		changes = append(changes, write.Path)
	}
	return changes
}

// dependsOn lists all that could change what the hook does with a call. A hook that asks another program may read anything.
func (b *builtHook) dependsOn() []path {
	if !b.Pure && !b.Stateful && !b.Silent {
		return hooktype.Paths("tool", "model", "handoff", "result")
	}
	paths := slices.Concat(b.reads(), pathsOf(b.Expressions), b.Masks, b.Reveals)
	for _, program := range slices.Concat(b.conditions, b.Expressions) {
		for _, read := range program.Memories() {
			paths = append(paths, read.Per.Paths()...)
		}
	}
	if b.AsksPerson {
		return paths
	}
	return append(paths, b.Judges...)
}

// stream holds a reply for a hook that could work on pieces, if its journal or its condition needs the whole.
func (b *builtHook) stream(durable bool) bus.StreamMode {
	// Memory can change between two pieces.
	varies := slices.ContainsFunc(b.reads(), func(p path) bool { return p[0] == "result" }) || slices.ContainsFunc(b.conditions, (*expr.Program).ReadsMemory)
	if b.Stream == "" || (b.Stream == bus.StreamLive && (durable || varies)) {
		return bus.StreamHeld
	}
	return b.Stream
}

func (b *builtHook) describe(kind string) {
	s := &b.step
	b.info = processors.HookInfo{Name: s.Name, Type: kind, Selector: s.Selector, Conditional: s.When != nil, Shadow: s.Shadow}
	if !s.Shadow && s.Stream != bus.StreamUntouched && slices.Contains(s.Selector.Points, bus.AfterModel) {
		b.info.Stream = s.Stream
	}
}

// placeFrom says where the hook is, in a message about another.
func (b *builtHook) placeFrom(other *builtHook) string {
	if b.source == other.source {
		return fmt.Sprintf("on line %d", b.node.Line)
	}
	return fmt.Sprintf("at %s:%d", b.source.Name, b.node.Line)
}
