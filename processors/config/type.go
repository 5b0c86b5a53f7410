package config

import (
	"log/slog"

	"github.com/nats-io/nats.go"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/loader"
)

// Type is a kind of hook that a configuration can name. It has no members of use; [NewType] makes one.
type Type = loader.Type

// Env is what a hook is built with, beside its settings.
type Env struct {
	// Name is the hook's name in the chain.
	Name string
	// Shadow is true if nothing that the hook says will be enforced.
	Shadow bool
	// Conn is nil wherever the hook will decide no live call, as when a configuration is checked.
	Conn   *nats.Conn
	Logger *slog.Logger
}

// NewType makes a hook type. A hook's `with` is decoded into the struct C by its
// yaml tags, and unknown keys are refused. With no default points given, a hook
// runs at all those that it serves. build runs at every load and reload.
func NewType[C any](build func(settings C, env Env) (processors.Hook, error), defaultPoints ...bus.Point) Type {
	return Type(hooktype.Define(func(settings C, env hooktype.Env) (hooktype.Spec, error) {
		hook, err := build(settings, Env{Name: env.Name, Shadow: env.Shadow, Conn: env.Conn, Logger: env.Logger})
		return hooktype.Spec{Hook: hook, DefaultPoints: defaultPoints}, err
	}))
}
