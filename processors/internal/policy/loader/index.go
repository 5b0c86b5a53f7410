package loader

import (
	"slices"
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
)

// hookIndex finds hooks by their point, their tools or models, and their tenants, so that
// rules for different tools or teams are never compared. The zero value is empty.
type hookIndex struct {
	hooks       map[indexKey][]*builtHook
	comparisons int
}

type indexKey struct {
	point        bus.Point
	name, tenant string
}

// These stand in a key for the hooks that have a glob there, and for all hooks.
const withGlob, withAny = "*", ""

// filedUnder returns the words under which a hook with these globs is kept.
func filedUnder(globs []string) []string {
	words := []string{withAny}
	for _, glob := range globs {
		if strings.Contains(glob, "*") {
			glob = withGlob
		}
		words = append(words, glob)
	}
	return words
}

// soughtUnder returns the words under which to look for hooks that might select what these globs do.
func soughtUnder(globs ...string) []string {
	if slices.ContainsFunc(globs, func(glob string) bool { return strings.Contains(glob, "*") }) {
		return []string{withAny}
	}
	return append(slices.Clone(globs), withGlob)
}

func (index *hookIndex) add(hook *builtHook) {
	if index.hooks == nil {
		index.hooks = map[indexKey][]*builtHook{}
	}
	s := &hook.step.Selector
	for _, point := range s.Points {
		for _, name := range filedUnder(namesOf(s)) {
			for _, tenant := range filedUnder(orEverything(s.Tenants)) {
				key := indexKey{point, name, tenant}
				if hooks := index.hooks[key]; len(hooks) == 0 || hooks[len(hooks)-1] != hook {
					index.hooks[key] = append(hooks, hook)
				}
			}
		}
	}
}

// find returns a hook that matches, among those that might select a call of these tenants that name, a glob, selects.
func (index *hookIndex) find(point bus.Point, name string, tenants []string, matches func(*builtHook) bool) *builtHook {
	for _, name := range soughtUnder(name) {
		for _, tenant := range soughtUnder(orEverything(tenants)...) {
			for _, hook := range index.hooks[indexKey{point, name, tenant}] {
				if index.comparisons++; matches(hook) {
					return hook
				}
			}
		}
	}
	return nil
}

// firstSharing returns a hook that can see the same call as hook, and one of paths that overlaps one of its own there.
func (index *hookIndex) firstSharing(hook *builtHook, paths []path, pathsOf func(*builtHook) []path) (found *builtHook, shared string) {
	own := &hook.step.Selector
	for _, point := range own.Points {
		for _, name := range namesOf(own) {
			if len(paths) == 0 || found != nil {
				return found, shared
			}
			found = index.find(point, name, own.Tenants, func(earlier *builtHook) bool {
				other := &earlier.step.Selector
				if anyOverlap(own.Tenants, other.Tenants) && anyOverlap(own.Agents, other.Agents) && anyOverlap([]string{name}, namesOf(other)) {
					shared = sharedPath(paths, pathsOf(earlier), point)
				}
				return shared != ""
			})
		}
	}
	return found, shared
}

// covering returns one of the hooks, if together they select every call that hook does.
func (index *hookIndex) covering(hook *builtHook) (found *builtHook) {
	own := &hook.step.Selector
	for _, point := range own.Points {
		for _, name := range namesOf(own) {
			if found = index.find(point, name, own.Tenants, func(earlier *builtHook) bool {
				other := &earlier.step.Selector
				return covers(other.Tenants, own.Tenants) && covers(other.Agents, own.Agents) && covers(namesOf(other), []string{name})
			}); found == nil {
				return nil
			}
		}
	}
	return found
}

// sharedPath returns one of own that overlaps one of others, in a part that can change at point.
func sharedPath(own, others []path, point bus.Point) string {
	changeable := map[bus.Point]string{bus.BeforeTool: "tool", bus.BeforeModel: "model", bus.BeforeHandoff: "handoff", bus.AfterTool: "result", bus.AfterModel: "result"}[point]
	for _, p := range own {
		if (p[0] == changeable || p[0] == "extra") && slices.ContainsFunc(others, func(other path) bool { return expr.Overlap(p, other) }) {
			return strings.Join(p, ".")
		}
	}
	return ""
}
