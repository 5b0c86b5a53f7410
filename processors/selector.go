package processors

import (
	"slices"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/match"
)

// Selector narrows the calls that a step or an observer sees. An empty list
// selects all. Names are globs, in which * matches any characters.
type Selector struct {
	Points  []bus.Point `json:"points,omitzero"`
	Tenants []string    `json:"tenants,omitzero"`
	Agents  []string    `json:"agents,omitzero"`
	// Tools keeps to tool points, and Models to model points.
	Tools  []string `json:"tools,omitzero"`
	Models []string `json:"models,omitzero"`
}

// Excludes says why a call is not selected, or returns "" if it is. The name is the tool's or the model's.
func (s *Selector) Excludes(tenant, agent string, point bus.Point, name string) string {
	switch {
	case len(s.Points) > 0 && !slices.Contains(s.Points, point):
		return "it does not run at this point"
	case !matchesAny(s.Tenants, tenant):
		return "the tenant is not among its tenants"
	case !matchesAny(s.Agents, agent):
		return "the agent is not among its agents"
	case len(s.Tools) > 0 && (!point.IsTool() || !matchesAny(s.Tools, name)):
		return "this is not one of its tools"
	case len(s.Models) > 0 && (!point.IsModel() || !matchesAny(s.Models, name)):
		return "this is not one of its models"
	}
	return ""
}

func matchesAny(globs []string, name string) bool {
	return len(globs) == 0 || slices.ContainsFunc(globs, func(glob string) bool { return match.Glob(glob, name) })
}
