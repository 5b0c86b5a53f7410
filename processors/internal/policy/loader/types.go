package loader

import (
	"log/slog"
	"reflect"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"go.yaml.in/yaml/v3"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooks/answer"
	"github.com/hookrail/hookrail/processors/internal/hooks/deny"
	"github.com/hookrail/hookrail/processors/internal/hooks/log"
	"github.com/hookrail/hookrail/processors/internal/hooks/redact"
	"github.com/hookrail/hookrail/processors/internal/hooks/remote"
	"github.com/hookrail/hookrail/processors/internal/hooks/set"
	"github.com/hookrail/hookrail/processors/internal/hooks/tokenlimit"
	"github.com/hookrail/hookrail/processors/internal/lang/strictyaml"
)

// Env is what a hook is built with, beside its settings.
type Env struct {
	// Name is the hook's name in the chain.
	Name string
	// Shadow is true if nothing that the hook says will be enforced.
	Shadow  bool
	Timeout time.Duration
	// Conn is nil when a configuration is checked or tested with no server.
	Conn *nats.Conn
	// State is zero then too.
	State  State
	Logger *slog.Logger
}

// Type is a kind of hook that a configuration can name. [NewType] makes one.
type Type struct {
	settings      reflect.Type
	build         func(*strictyaml.Document, *yaml.Node, Env) (hook processors.Hook, settings any, err error)
	defaultPoints func(settings any) []bus.Point
	// inline is for hooks that need no watching. relaxed is for those whose failure should not stop a call.
	inline  bool
	relaxed bool
}

// NewType makes a hook type whose `with` is decoded into C. With no default points, a hook runs at all that it serves.
func NewType[C any](build func(settings C, env Env) (processors.Hook, error), defaultPoints ...bus.Point) Type {
	return Type{
		settings:      reflect.TypeFor[C](),
		defaultPoints: func(any) []bus.Point { return defaultPoints },
		build: func(doc *strictyaml.Document, with *yaml.Node, env Env) (processors.Hook, any, error) {
			var settings C
			if err := doc.Decode(with, &settings); err != nil {
				return nil, nil, err
			}
			hook, err := build(settings, env)
			return hook, settings, err
		},
	}
}

func inline[C any](build func(C) (processors.Hook, error), defaultPoints ...bus.Point) Type {
	t := NewType(func(settings C, _ Env) (processors.Hook, error) { return build(settings) }, defaultPoints...)
	t.inline = true
	return t
}

func typesWith(own map[string]Type) map[string]Type {
	logType := NewType(func(settings log.Config, env Env) (processors.Hook, error) {
		return log.New(settings, env.Logger.With("hook", env.Name))
	})
	logType.relaxed = true
	setType := inline(set.New)
	setType.defaultPoints = func(settings any) []bus.Point { return settings.(set.Config).DefaultPoints() }
	remoteType := NewType(func(settings remote.Config, env Env) (processors.Hook, error) {
		return remote.New(settings, env.Name, env.Conn)
	})
	types := map[string]Type{
		"answer":      inline(answer.New, bus.BeforeTool),
		"deny":        inline(deny.New, bus.BeforeTool),
		"log":         logType,
		"redact":      inline(redact.New, bus.BeforeModel, bus.AfterModel, bus.AfterTool),
		"remote":      remoteType,
		"set":         setType,
		"token_limit": NewType(func(settings tokenlimit.Config, _ Env) (processors.Hook, error) { return tokenlimit.New(settings) }),
	}
	addStateTypes(types)
	for name, t := range own {
		types[strings.ToLower(name)] = t
	}
	return types
}
