package expr

import (
	"context"
	"sync"

	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/hookrail/hookrail/bus"
)

// scope is what an expression reads from: an event or a record, and the JSON parsed so far.
type scope struct {
	schema *schema
	event  *bus.Event
	record *bus.Record
	names  *Names
	// memory and count are set for an expression that reads memory.
	memory Memory
	count  Counter

	// inUse guards a shared scope against a hook that timed out and is still running.
	inUse  sync.Mutex
	parsed [4]parsed
	next   int
}

type parsed struct {
	raw   bus.JSON
	value ref.Val
}

type cacheContext struct {
	context.Context
	scope scope
}

type cacheKey struct{}

func (c *cacheContext) Value(key any) any {
	if key == (cacheKey{}) {
		return &c.scope
	}
	return c.Context.Value(key)
}

// WithCache returns a context for one event's pass through a chain, under which
// all expressions share the work of parsing its JSON.
func WithCache(ctx context.Context) context.Context { return &cacheContext{Context: ctx} }

func (p *Program) acquire(ctx context.Context, event *bus.Event) *scope {
	s, _ := ctx.Value(cacheKey{}).(*scope)
	if s == nil || !s.inUse.TryLock() {
		s = new(scope)
		s.inUse.Lock()
	}
	s.schema, s.event, s.names = eventSchema(), event, &p.names
	if p.recalls != nil {
		if s.memory, s.count = MemoryOf(ctx), nil; s.memory != nil {
			s.count = func(hook, key string, value []byte) (int64, error) {
				return s.memory.Times(ctx, p.owner, hook, key, value)
			}
		}
	}
	return s
}

func (s *scope) release() { s.inUse.Unlock() }

// parse knows a value by its address, as a hook's change is always a new slice.
func (s *scope) parse(raw bus.JSON) ref.Val {
	for i := range s.parsed {
		if known := &s.parsed[i]; len(known.raw) == len(raw) && &known.raw[0] == &raw[0] {
			return known.value
		}
	}
	value := parse(raw)
	s.parsed[s.next] = parsed{raw, value}
	s.next = (s.next + 1) % len(s.parsed)
	return value
}

func (s *scope) ResolveName(name string) (any, bool) {
	if m := s.schema.members[name]; m != nil {
		return m.value(s), true
	}
	return nil, false
}

func (*scope) Parent() interpreter.Activation { return nil }
