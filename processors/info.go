package processors

import "github.com/hookrail/hookrail/bus"

// HookInfo describes one hook of a chain, or one observer. It leaves out its settings and
// its condition, which may hold secrets.
type HookInfo struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Selector
	Conditional bool `json:"conditional,omitzero"`
	Shadow      bool `json:"shadow,omitzero"`
	// Stream is bus.StreamLive or bus.StreamHeld for a hook that can change or withhold a model's reply.
	Stream bus.StreamMode `json:"stream,omitzero"`
}
