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

	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
	"github.com/hookrail/hookrail/processors/internal/lang/strictyaml"
	"github.com/hookrail/hookrail/processors/internal/lang/suggest"
	"github.com/hookrail/hookrail/processors/internal/stream/recorder"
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

// addEntry adds a hook of a source's list, or all the hooks of an include.
func (l *loading) addEntry(from *source, node *yaml.Node) error {
	entry, err := l.readEntry(from, node)
	if err != nil {
		return err
	}
	if first, taken := l.lines[entry.Name]; taken {
		return from.Errorf(node, "the name %q is already taken on line %d", entry.Name, first)
	}
	if l.lines[entry.Name] = node.Line; len(l.lines) > maxHooks {
		return from.Errorf(node, "a chain can have at most %d hooks", maxHooks)
	}
	if _, isOwn := l.types[entry.Type]; entry.Type != includeType || isOwn {
		return l.addHook(from, node, entry)
	}
	if from.isIncluded() {
		return from.Errorf(node, "hook %s: an included file cannot include another", entry.Name)
	}
	included, nodes, err := l.include(node, entry)
	if err == nil {
		l.addEntries(included, nodes)
	}
	return err
}

func (l *loading) readEntry(from *source, node *yaml.Node) (*hookEntry, error) {
	entry := new(hookEntry)
	if node.Kind != yaml.MappingNode {
		return nil, from.Errorf(node, "a hook is a mapping with a name and a type")
	}
	if err := cmp.Or(l.checkNesting(from, node), from.Decode(node, entry)); err != nil {
		return nil, err
	}
	if err := checkName(entry.Name); err != nil {
		return nil, from.Errorf(node, "a hook %w", err)
	}
	// Such a name could be that of a hook, and so of the state, that another include once had.
	if from.isIncluded() && strings.Contains(entry.Name, "/") {
		return nil, from.Errorf(node, "the name of a hook in an included file cannot have a slash")
	}
	entry.Name, entry.Type = from.prefix+entry.Name, strings.ToLower(strings.TrimSpace(entry.Type))
	if from.shadow {
		entry.Mode = "shadow"
	}
	return entry, nil
}

func (l *loading) typeOf(name string) (hooktype.Type, error) {
	kind, known := l.types[name]
	if known {
		return kind, nil
	}
	names := slices.Sorted(maps.Keys(l.settings))
	if name == "" {
		return kind, fmt.Errorf("it needs a type, one of %s", strings.Join(names, ", "))
	}
	return kind, fmt.Errorf("unknown type %q; %s", name, suggest.Nearest(name, names))
}

func (l *loading) addHook(from *source, node *yaml.Node, entry *hookEntry) error {
	fail := func(key string, err error) error { return from.errorIn("hook "+entry.Name, node, key, err) }
	kind, err := l.typeOf(entry.Type)
	if err != nil {
		return fail("type", err)
	}
	env := hooktype.Env{
		Name: entry.Name, Shadow: entry.Mode == "shadow", Timeout: cmp.Or(entry.Timeout, processors.DefaultTimeout),
		Conn: l.options.Conn, State: l.options.State, Logger: l.options.Logger, Prices: l.config.Prices,
	}
	spec, err := hooktype.Build(kind, func(into any) error { return from.Decode(entry.With, into) }, env)
	if err != nil {
		return fail("with", err)
	}
	if from.isIncluded() && !spec.Restricts && !slices.Contains(from.granted, entry.Type) {
		return fail("type", fmt.Errorf("it can do more than restrict, so its include must grant it, with types: [%s]", entry.Type))
	}
	entry.Durable = entry.Durable && !spec.Idempotent
	built := &builtHook{Spec: spec, source: from, node: node, step: entry.step(&spec)}
	if built.step.Selector, err = entry.selector(spec.DefaultPoints, spec.Hook.Points()); err != nil {
		return fail("points", err)
	}
	if spec.Remembered != nil {
		l.declare(from, spec.Remembered)
	}
	if from.isIncluded() && !from.confine(built) {
		l.warn(from, node, "hook %s never runs: its include selects none of its calls", entry.Name)
		return nil
	}
	programs := spec.Expressions
	if entry.When != nil {
		when, err := entry.condition(expr.CompileCondition)
		if err != nil {
			return fail("when", err)
		}
		built.conditions, programs = append(built.conditions, when), append(programs, when)
	}
	for _, program := range programs {
		l.expressions = append(l.expressions, expression{program, from, node, "hook", entry.Name, env.Shadow})
	}
	if err := l.finishHook(built, entry); err != nil {
		return fail("type", err)
	}
	l.hooks = append(l.hooks, built)
	return nil
}

func (l *loading) finishHook(built *builtHook, entry *hookEntry) error {
	if built.conditions != nil || built.also != nil {
		built.step.When = built.applies
	}
	if built.Check != nil {
		warning, err := built.Check(built.step.Selector)
		if err != nil {
			return err
		}
		if warning != "" {
			l.warn(built.source, built.node, "hook %s: %s", entry.Name, warning)
		}
	}
	built.step.Stream = built.stream(entry.Durable)
	built.describe(entry.Type)
	if audit := &l.config.Audit; !built.source.isIncluded() {
		audit.Patterns = append(audit.Patterns, built.Patterns...)
	} else if built.Patterns != nil {
		audit.Scoped = append(audit.Scoped, recorder.ScopedPatterns{Selector: built.source.selector, Patterns: built.Patterns})
	}
	return l.attachState(built, entry.Durable)
}

// checkNesting finds a key on the wrong side of `with`, for which the nearest known key is no help.
func (l *loading) checkNesting(from *source, node *yaml.Node) error {
	settings, known := l.settings[strings.ToLower(strings.TrimSpace(strictyaml.Lookup(node, "type").Value))]
	if !known || settings.Kind() != reflect.Struct {
		return nil
	}
	entry := reflect.TypeFor[hookEntry]()
	if key := strayKey(node, entry, settings); key != nil {
		return from.Errorf(key, "the key %q belongs under `with`", key.Value)
	}
	if with := strictyaml.Lookup(node, "with"); with != node {
		if key := strayKey(with, settings, entry); key != nil {
			return from.Errorf(key, "the key %q belongs beside `type`, not under `with`", key.Value)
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
		Name: e.Name, Hook: spec.Hook, Timeout: e.Timeout, Shadow: e.Mode == "shadow", Inline: spec.Inline, AfterDenial: spec.Remembered != nil,
		ContinueOnError: relaxed(e.OnError), ContinueOnTimeout: relaxed(e.OnTimeout),
	}
}

func checkName(name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return errors.New("needs a name")
	case len(name) > maxNameBytes || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return fmt.Errorf("needs a name of up to %d bytes, on one line and with no invisible characters", maxNameBytes)
	}
	return nil
}
