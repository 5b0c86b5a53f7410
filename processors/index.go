package processors

import (
	"sync"

	"github.com/hookrail/hookrail/bus"
)

// Senders choose the names, so the index is bounded, and starts afresh when full.
const (
	maxIndexed     = 8192
	maxIndexedName = 256
)

// index remembers which steps each kind of call selects, so that a chain's cost
// does not grow with the rules that are for other tools or tenants.
type index struct {
	mu    sync.RWMutex
	steps map[callKind][]*step
}

type callKind struct {
	tenant, agent, name string
	point               bus.Point
}

func kindOf(event *bus.Event) callKind {
	return callKind{event.Tenant, event.Agent, event.Name(), event.Point}
}

func (c *Chain) stepsFor(kind callKind) []*step {
	c.index.mu.RLock()
	steps, found := c.index.steps[kind]
	c.index.mu.RUnlock()
	if found {
		return steps
	}
	for _, s := range c.steps {
		if s.excludes(kind) == "" {
			steps = append(steps, s)
		}
	}
	if len(kind.name) <= maxIndexedName {
		c.index.mu.Lock()
		defer c.index.mu.Unlock()
		if c.index.steps == nil || len(c.index.steps) >= maxIndexed {
			c.index.steps = map[callKind][]*step{}
		}
		c.index.steps[kind] = steps
	}
	return steps
}
