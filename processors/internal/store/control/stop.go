package control

import (
	"time"

	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// Scope is what a stop covers: a tenant, narrowed by an agent, a run or both.
type Scope struct {
	Tenant string `json:"tenant"`
	Agent  string `json:"agent,omitzero"`
	Run    string `json:"run,omitzero"`
}

// Subject is where the scope's stop is stored.
func (s Scope) Subject() string { return table.StopPrefix + identity.Digest(s.Tenant, s.Agent, s.Run) }

// Stop is a stored stop. A lifted one stays for a time, so that workers learn of it.
type Stop struct {
	Scope
	By     string    `json:"by"`
	Reason string    `json:"reason,omitzero"`
	Since  time.Time `json:"since"`
	Lifted bool      `json:"lifted,omitzero"`
}
