package loader

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
	"github.com/hookrail/hookrail/processors/internal/lang/strictyaml"
	"github.com/hookrail/hookrail/processors/internal/lang/suggest"
)

const maxNameBytes = 128

// hookEntry is what every hook takes.
type hookEntry struct {
	Name string `yaml:"name" doc:"Unique and stable: records, budgets and approvals refer to it."`
	Type string `yaml:"type" doc:"What kind of hook this is."`
	selectors
	Timeout   time.Duration `yaml:"timeout" doc:"How long the hook may take. Default: 5s."`
	OnError   string        `yaml:"on_error" enum:"deny,continue" doc:"What happens to the call if the hook fails. Default: deny."`
	OnTimeout string        `yaml:"on_timeout" enum:"deny,continue" doc:"What happens to the call if the hook times out. Default: deny."`
	Mode      string        `yaml:"mode" enum:"enforce,shadow" doc:"In shadow mode the hook runs and is recorded, and changes nothing."`
	Durable   bool          `yaml:"durable" doc:"Journal the hook's answer, so that a retry of the event gets it without running the hook again."`
	With      *yaml.Node    `yaml:"with" doc:"The settings of this type of hook."`
}

// builtHook is a step, with what the checks across hooks need to know of it.
type builtHook struct {
	hooktype.Spec
	node *yaml.Node
	info processors.HookInfo
	step processors.Step
	when *expr.Program
}

func (l *loading) buildHook(node *yaml.Node) (*builtHook, error) {
	var entry hookEntry
	if node.Kind != yaml.MappingNode {
		return nil, l.doc.Errorf(node, "a hook is a mapping with a name and a type")
	}
	if err := l.checkNesting(node); err != nil {
		return nil, err
	}
	if err := l.doc.Decode(node, &entry); err != nil {
		return nil, err
	}
	if err := checkName(entry.Name); err != nil {
		return nil, l.doc.Errorf(node, "a hook %w", err)
	}
	fail := func(key string, err error) (*builtHook, error) {
		return nil, l.errorIn("hook "+entry.Name, node, key, err)
	}
	entry.Type = strings.ToLower(strings.TrimSpace(entry.Type))
	kind, known := l.types[entry.Type]
	if entry.Type == "" {
		return fail("type", fmt.Errorf("it needs a type, one of %s", strings.Join(slices.Sorted(maps.Keys(l.types)), ", ")))
	}
	if !known {
		return fail("type", fmt.Errorf("unknown type %q; %s", entry.Type, suggest.Nearest(entry.Type, slices.Collect(maps.Keys(l.types)))))
	}
	env := hooktype.Env{
		Name: entry.Name, Shadow: entry.Mode == "shadow", Timeout: cmp.Or(entry.Timeout, processors.DefaultTimeout),
		Conn: l.options.Conn, State: l.options.State, Logger: l.options.Logger,
	}
	spec, err := hooktype.Build(kind, func(into any) error { return l.doc.Decode(entry.With, into) }, env)
	if err != nil {
		return fail("with", err)
	}
	entry.Durable = entry.Durable && !spec.Idempotent
	built := &builtHook{Spec: spec, node: node, step: entry.step(&spec)}
	if built.step.Selector, err = entry.selector(spec.DefaultPoints, spec.Hook.Points()); err != nil {
		return fail("points", err)
	}
	if entry.When != nil {
		if built.when, err = entry.condition(expr.CompileCondition); err != nil {
			return fail("when", err)
		}
		built.step.When = built.when.Holds
	}
	if spec.Check != nil {
		warning, err := spec.Check(built.step.Selector)
		if err != nil {
			return fail("type", err)
		}
		if warning != "" {
			l.warn(node, "hook %s: %s", entry.Name, warning)
		}
	}
	built.step.Stream = built.stream(entry.Durable)
	built.describe(entry.Type)
	l.config.Audit.Patterns = append(l.config.Audit.Patterns, spec.Patterns...)
	if err := l.attachState(built, entry.Durable); err != nil {
		return fail("type", err)
	}
	return built, nil
}

// reads lists what the hook's condition reads.
func (b *builtHook) reads() []hooktype.Path {
	if b.when == nil {
		return nil
	}
	return b.when.Paths()
}

// stream holds a reply for a hook that could work on pieces, if its journal or its condition needs the whole.
func (b *builtHook) stream(durable bool) bus.StreamMode {
	readsResult := slices.ContainsFunc(b.reads(), func(path hooktype.Path) bool { return path[0] == "result" })
	if b.Stream == "" || (b.Stream == bus.StreamLive && (durable || readsResult)) {
		return bus.StreamHeld
	}
	return b.Stream
}

func (b *builtHook) describe(kind string) {
	s := &b.step
	b.info = processors.HookInfo{Name: s.Name, Type: kind, Selector: s.Selector, Conditional: b.when != nil, Shadow: s.Shadow}
	if !s.Shadow && s.Stream != bus.StreamUntouched && slices.Contains(s.Selector.Points, bus.AfterModel) {
		b.info.Stream = s.Stream
	}
}

// checkNesting finds a key on the wrong side of `with`, for which the nearest known key is no help.
func (l *loading) checkNesting(node *yaml.Node) error {
	kind, known := l.types[strings.ToLower(strings.TrimSpace(strictyaml.Lookup(node, "type").Value))]
	if !known || hooktype.Settings(kind).Kind() != reflect.Struct {
		return nil
	}
	entry := reflect.TypeFor[hookEntry]()
	if key := strayKey(node, entry, hooktype.Settings(kind)); key != nil {
		return l.doc.Errorf(key, "the key %q belongs under `with`", key.Value)
	}
	if with := strictyaml.Lookup(node, "with"); with != node {
		if key := strayKey(with, hooktype.Settings(kind), entry); key != nil {
			return l.doc.Errorf(key, "the key %q belongs beside `type`, not under `with`", key.Value)
		}
	}
	return nil
}

// strayKey returns a key of the mapping that the struct own lacks and the struct other has.
func strayKey(mapping *yaml.Node, own, other reflect.Type) *yaml.Node {
	ownFields, otherFields := strictyaml.Fields(own), strictyaml.Fields(other)
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		isKey := func(field strictyaml.Field) bool { return strings.EqualFold(field.Key, key.Value) }
		if !slices.ContainsFunc(ownFields, isKey) && slices.ContainsFunc(otherFields, isKey) {
			return key
		}
	}
	return nil
}

func (e *hookEntry) step(spec *hooktype.Spec) processors.Step {
	relaxed := func(setting string) bool { return setting == "continue" || (setting == "" && spec.Silent) }
	return processors.Step{
		Name: e.Name, Hook: spec.Hook, Timeout: e.Timeout, Shadow: e.Mode == "shadow", Inline: spec.Inline,
		ContinueOnError: relaxed(e.OnError), ContinueOnTimeout: relaxed(e.OnTimeout),
	}
}

func checkName(name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return errors.New("needs a name")
	case len(name) > maxNameBytes || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return fmt.Errorf("needs a name of up to %d bytes, on one line", maxNameBytes)
	}
	return nil
}
