package loader

import (
	"fmt"
	"maps"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hookrail/hookrail/processors/internal/lang/expr"
)

// expression is a program that has yet to be given its file's names, as it may name a hook further down.
type expression struct {
	program *expr.Program
	source  *source
	node    *yaml.Node
	// kind is "hook" or "observer".
	kind, name string
	shadow     bool
}

// declare makes a remember hook known to its own file, and by its full name to the main one.
func (l *loading) declare(from *source, remembered *expr.Remembered) {
	l.config.remembers = true
	for in, name := range map[*source]string{from: strings.TrimPrefix(remembered.Hook, from.prefix), l.main: remembered.Hook} {
		if in.remembered == nil {
			in.remembered = map[string]*expr.Remembered{}
		}
		in.remembered[name] = remembered
	}
}

// namesOf adds the remember hooks that a file can read: its own, and the baseline's.
func (l *loading) namesOf(s *source) expr.Names {
	if s.names.Memories == nil {
		s.names.Memories = map[string]*expr.Remembered{}
		for _, hook := range l.hooks {
			if hook.Remembered != nil && hook.source == l.main {
				s.names.Memories[hook.info.Name] = hook.Remembered
			}
		}
		maps.Copy(s.names.Memories, s.remembered)
	}
	return s.names
}

func (l *loading) bindNames() error {
	for _, e := range l.expressions {
		entry := e.kind + " " + e.name
		if err := e.program.Bind(e.name, l.namesOf(e.source)); err != nil {
			return e.source.errorIn(entry, e.node, "when", err)
		}
		for _, read := range e.program.Memories() {
			if read.Shadow && !e.shadow {
				return e.source.errorIn(entry, e.node, "when", fmt.Errorf("it is enforced, so it cannot read %s, which is in shadow mode", read.Hook))
			}
		}
		for _, warning := range e.program.Warnings() {
			l.warn(e.source, e.node, "%s: %s", entry, warning)
		}
	}
	for _, hook := range l.hooks {
		if hook.Bind == nil {
			continue
		}
		if err := hook.Bind(expr.Names{Memories: hook.source.remembered}); err != nil {
			return hook.source.errorIn("hook "+hook.info.Name, hook.node, "with", err)
		}
	}
	return nil
}
