package loader

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
	"github.com/hookrail/hookrail/processors/internal/lang/match"
	"github.com/hookrail/hookrail/processors/internal/lang/strictyaml"
)

// includeType is the loader's own, as it makes no hook but puts a file's hooks in its place.
const includeType = "include"

type includeSettings struct {
	File  string   `yaml:"file" doc:"The file whose hooks go here, relative to this one."`
	Types []string `yaml:"types" doc:"Hook types that the file may use freely, beyond the hooks that only restrict."`
	Env   []string `yaml:"env" doc:"The environment variables that the file may read. * matches any characters."`
}

// includedFile is the top level of an included file.
type includedFile struct {
	Hooks []*yaml.Node          `yaml:"hooks"`
	Lists map[string][]bus.JSON `yaml:"lists"`
}

// source is a file that hooks come from.
type source struct {
	*strictyaml.Document
	names expr.Names
	// remembered has its remember hooks. The main file has those of all files.
	remembered map[string]*expr.Remembered

	// The rest is set for an included file. prefix is "NAME/", of the include.
	prefix   string
	selector processors.Selector
	when     *expr.Program
	shadow   bool
	granted  []string
}

func (s *source) isIncluded() bool { return s.prefix != "" }

// include returns the source that an include names, and its hooks' nodes.
func (l *loading) include(node *yaml.Node, entry *hookEntry) (*source, []*yaml.Node, error) {
	fail := func(key string, err error) (*source, []*yaml.Node, error) {
		return nil, nil, l.main.errorIn("hook "+entry.Name, node, key, err)
	}
	var settings includeSettings
	if err := l.main.Decode(entry.With, &settings); err != nil {
		return fail("with", err)
	}
	if entry.Timeout != 0 || entry.OnError != "" || entry.OnTimeout != "" || entry.Durable {
		return fail("type", errors.New("an include takes selectors, when and mode; its file's hooks set the rest for themselves"))
	}
	if settings.File == "" {
		return fail("with", errors.New("file is required"))
	}
	s := &source{prefix: entry.Name + "/", shadow: entry.Mode == "shadow"}
	for _, name := range settings.Types {
		name = strings.ToLower(strings.TrimSpace(name))
		if _, err := l.typeOf(name); err != nil {
			return fail("with", fmt.Errorf("types: %w", err))
		}
		s.granted = append(s.granted, name)
	}
	var err error
	if s.selector, err = entry.selector(nil, bus.Points()); err != nil {
		return fail("points", err)
	}
	if entry.When != nil {
		if s.when, err = entry.condition(expr.CompileCondition); err != nil {
			return fail("when", err)
		}
		l.expressions = append(l.expressions, expression{s.when, l.main, node, "hook", entry.Name, s.shadow})
	}
	nodes, err := l.readIncluded(s, &settings)
	if err != nil {
		return fail("with", err)
	}
	return s, nodes, nil
}

func (l *loading) readIncluded(s *source, settings *includeSettings) ([]*yaml.Node, error) {
	path := settings.File
	path = l.besideMain(path)
	text, err := l.read(path)
	if err != nil {
		return nil, err
	}
	if s.Document, err = strictyaml.Parse(path, text); err != nil {
		return nil, err
	}
	l.version.Write(strictyaml.JSON(s.Root))
	var refused string
	err = s.Expand(s.Root, func(name string) (string, bool) {
		if slices.ContainsFunc(settings.Env, func(glob string) bool { return match.Glob(glob, name) }) {
			return l.lookupEnv(name)
		}
		refused = name
		return "", false
	})
	if located, ok := errors.AsType[*strictyaml.Error](err); ok && refused != "" {
		located.Err = fmt.Errorf("an included file may read only the variables in its include's env, and %s is not among them", refused)
	}
	if err != nil {
		return nil, err
	}
	var f includedFile
	for i := 0; s.Root.Kind == yaml.MappingNode && i < len(s.Root.Content); i += 2 {
		if key := s.Root.Content[i]; !strings.EqualFold(key.Value, "hooks") && !strings.EqualFold(key.Value, "lists") {
			return nil, s.Errorf(key, "an included file holds only hooks and lists, not %q", key.Value)
		}
	}
	if err := s.Decode(s.Root, &f); err != nil {
		return nil, err
	}
	if s.names, err = l.main.names.WithLists(f.Lists); err != nil {
		return nil, s.Errorf(strictyaml.Lookup(s.Root, "lists"), "lists: %w", err)
	}
	return f.Hooks, nil
}

// confine keeps an included hook to the calls that its include selects. It reports false if that leaves none.
func (s *source) confine(hook *builtHook) bool {
	own, outer := hook.step.Selector, &s.selector
	both := &hook.step.Selector
	both.Points = slices.DeleteFunc(slices.Clone(own.Points), func(point bus.Point) bool { return !slices.Contains(outer.Points, point) })
	exact, some := true, len(both.Points) > 0
	for _, pair := range [...]struct {
		inner *[]string
		outer []string
	}{{&both.Tenants, outer.Tenants}, {&both.Agents, outer.Agents}, {&both.Tools, outer.Tools}, {&both.Models, outer.Models}} {
		if pair.outer != nil {
			shared, isExact := intersect(orEverything(*pair.inner), pair.outer)
			*pair.inner, exact, some = shared, exact && isExact, some && len(shared) > 0
		}
	}
	if !exact {
		hook.also = &own
	}
	if s.when != nil {
		hook.conditions = append(hook.conditions, s.when)
	}
	return some
}

// intersect returns globs for the names that both lists match. Where no glob says that
// exactly, it gives the one of outer, so that the result is never wider than outer.
func intersect(inner, outer []string) (shared []string, exact bool) {
	exact = true
	for _, a := range inner {
		for _, b := range outer {
			switch {
			case match.Glob(b, a):
				shared = append(shared, a)
			case globsOverlap(a, b):
				shared, exact = append(shared, b), exact && match.Glob(a, b)
			}
		}
	}
	slices.Sort(shared)
	return slices.Compact(shared), exact
}

// checkIncludedMasks refuses a mask that could hide from another file's hook what that hook looks for.
func (l *loading) checkIncludedMasks() error {
	masks := hookIndex{}
	for _, hook := range l.hooks {
		if mask, path := masks.firstSharing(hook, hook.dependsOn(), func(mask *builtHook) []path {
			if mask.source == hook.source {
				return nil
			}
			return mask.Masks
		}); mask != nil && !hook.step.Shadow {
			return mask.source.Errorf(mask.node, "hook %s masks %s before %s, %s, has seen it; the include must stand below that hook, or grant the type %s",
				mask.info.Name, path, hook.info.Name, hook.placeFrom(mask), mask.info.Type)
		}
		if s := hook.source; s.isIncluded() && hook.Masks != nil && !hook.step.Shadow && !slices.Contains(s.granted, hook.info.Type) {
			masks.add(hook)
		}
	}
	return nil
}
