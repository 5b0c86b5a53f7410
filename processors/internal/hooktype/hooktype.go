// Package hooktype is what a kind of hook says of itself, and what it is built with.
// The loader, its warnings, the schema, test and replay know hooks only through this.
package hooktype

import (
	"log/slog"
	"reflect"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
	"github.com/hookrail/hookrail/processors/internal/lang/prices"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
	"github.com/hookrail/hookrail/processors/internal/store/memory"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/store/vault"
)

// Env is what a hook is built with, beside its settings.
type Env struct {
	// Name is the hook's name in the chain.
	Name string
	// Shadow is true if nothing that the hook says will be enforced.
	Shadow  bool
	Timeout time.Duration
	// Conn is nil when a configuration is checked or tested with no server.
	Conn   *nats.Conn
	State  State
	Logger *slog.Logger
	// Prices are the configuration's top-level prices.
	Prices prices.List
}

// State is access to what the fleet shares. The zero value is none.
type State struct {
	Ledger    *ledger.Ledger
	Memory    *memory.Store
	Vault     *vault.Vault
	Approvals table.Rows
	// Now is the clock that stored rows are dated by.
	Now func() time.Time
	// PublicURL is where people reach the console, with no slash at its end, or empty.
	PublicURL string
}

// Spec is a hook with one entry's settings, and what it says of itself.
// The zero values claim nothing, and suit a hook of a user's own.
type Spec struct {
	Hook processors.Hook
	// DefaultPoints are where it runs if its entry names none. Default: all that it serves.
	DefaultPoints []bus.Point
	// Check, if set, refuses selectors that it must not have, and warns of unwise ones and of unwise settings.
	Check func(processors.Selector) (warning string, _ error)
	// Expressions are the CEL programs in its settings, which the loader gives the names of their file.
	Expressions []*expr.Program
	// Remembered is set by a hook that other hooks' expressions can name. Bind, if set, is given those of its own file.
	Remembered *expr.Remembered
	Bind       func(own expr.Names) error
	// Restricts is for a hook that can only keep calls or data back, so that an included file may have it with no grant.
	Restricts bool

	// Inline is for a hook that keeps to its timeout by itself. See processors.Step.
	Inline bool
	// Stream is what it needs of a streamed reply. See processors.Step.
	Stream bus.StreamMode
	// Silent is for a hook that never has a say. Its failure stops no call unless its entry asks for that.
	Silent bool
	// Pure is for a hook that has no effects and asks nobody, so that replay can run it.
	Pure bool

	// Stateful is for a hook that cannot run without State, and Encrypts for one that needs the state key too.
	Stateful, Encrypts bool
	// Simulation, if set, lets replay run a stateful hook on State in memory.
	Simulation *Simulation
	// Idempotent is for a hook that knows a retry by itself. A journal would let one
	// pass unreserved, or on an approval that has expired, so `durable` is ignored.
	Idempotent bool
	// Budget is what a worker declares to the fleet, so that any worker settles the hook's calls.
	Budget *ledger.Budget

	// Decides is for a hook that can keep a call from going on. Judges is what that rests on, beside its condition.
	Decides bool
	Judges  []Path
	// AlwaysDenies is for a hook that no call gets past.
	AlwaysDenies bool
	// AsksPerson is for a hook that waits for a person, who is meant to see placeholders.
	AsksPerson bool
	// Writes are the parts that it sets, Masks those that it takes values out of, and Reveals those that it puts them back into.
	Writes         []Write
	Masks, Reveals []Path
	// Patterns are users' own for what it masks, which records are scrubbed of too.
	Patterns []string
}

// Simulation is what replay must know of a stateful hook, to tell when it has lost track of its state.
type Simulation struct {
	// Per, one of the hook's Expressions, gives the key of its state. With nil, a tenant has one.
	Per *expr.Program
	// Until returns when all that a call at that time has left is gone.
	Until func(time.Time) time.Time
	// Reads, if set, returns the parts of an event that the hook reads beside its expressions.
	Reads func(*bus.Event) []Path
	// Complete, if set, returns the event with what the hook can take from the record of its hooks.
	Complete func(*bus.Event, []bus.HookRun) *bus.Event
	// Clears names the other hooks whose state it changes.
	Clears []string
}

// Path is a member of an event and any keys within it, such as {"tool", "args", "to"}.
type Path = []string

// Paths splits dotted paths.
func Paths(dotted ...string) []Path {
	paths := make([]Path, len(dotted))
	for i, text := range dotted {
		paths[i] = strings.Split(text, ".")
	}
	return paths
}

// Write is one value that a hook sets.
type Write struct {
	Path Path
	// Member is the part of Path before any bracket, which is as far as replay follows it.
	Member Path
	Value  *expr.Program
}

// Type is a kind of hook that a configuration can name. It has no methods, as package config shows it to users.
type Type struct {
	settings reflect.Type
	build    func(decode func(into any) error, env Env) (Spec, error)
}

// Define makes a type whose `with` is decoded into C. C's yaml, doc and enum tags also make its schema.
func Define[C any](build func(settings C, env Env) (Spec, error)) Type {
	return Type{reflect.TypeFor[C](), func(decode func(into any) error, env Env) (Spec, error) {
		var settings C
		if err := decode(&settings); err != nil {
			return Spec{}, err
		}
		return build(settings, env)
	}}
}

// Settings returns the Go type that t's `with` is decoded into.
func Settings(t Type) reflect.Type { return t.settings }

// Build makes a hook of type t, whose settings decode fills in.
func Build(t Type, decode func(into any) error, env Env) (Spec, error) { return t.build(decode, env) }
