package loader

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
)

// selectors are the keys that say which calls a hook or an observer is for.
type selectors struct {
	Points  []bus.Point `yaml:"points" enum:"before_model,after_model,before_tool,after_tool,before_handoff" doc:"Where it runs. The default depends on its type."`
	Tenants []string    `yaml:"tenants" doc:"Only these tenants. * matches any characters."`
	Agents  []string    `yaml:"agents" doc:"Only these agents. * matches any characters."`
	Tools   []string    `yaml:"tools" doc:"Only these tools, and only tool points. * matches any characters."`
	Models  []string    `yaml:"models" doc:"Only these models, and only model points. * matches any characters."`
	When    *string     `yaml:"when" doc:"A CEL condition that must hold."`
}

// selector works out the points, and refuses what could never run.
func (s *selectors) selector(defaults, served []bus.Point) (processors.Selector, error) {
	if err := s.check(); err != nil {
		return processors.Selector{}, fmt.Errorf("it could never run: %w", err)
	}
	points := s.Points
	for _, point := range points {
		if !slices.Contains(served, point) {
			return processors.Selector{}, fmt.Errorf("it cannot run at %s, only at %s", point, joinPoints(served))
		}
	}
	if points == nil {
		points = defaults
		if points == nil {
			points = served
		}
		if s.Models != nil && slices.Equal(points, []bus.Point{bus.BeforeTool}) {
			points = []bus.Point{bus.BeforeModel}
		}
	}
	kept := slices.DeleteFunc(slices.Clone(points), func(point bus.Point) bool {
		return !slices.Contains(served, point) || (s.Tools != nil && !point.IsTool()) || (s.Models != nil && !point.IsModel())
	})
	if len(kept) == 0 {
		return processors.Selector{}, fmt.Errorf("it could never run: tools needs a tool point and models a model point, and its points are %s", joinPoints(points))
	}
	return processors.Selector{Points: kept, Tenants: s.Tenants, Agents: s.Agents, Tools: s.Tools, Models: s.Models}, nil
}

func (s *selectors) check() error {
	if s.Points != nil && len(s.Points) == 0 {
		return errors.New("points is an empty list")
	}
	if s.Tools != nil && s.Models != nil {
		return errors.New("no call is both of one of its tools and of one of its models")
	}
	for _, list := range [...]struct {
		key   string
		globs []string
	}{{"tenants", s.Tenants}, {"agents", s.Agents}, {"tools", s.Tools}, {"models", s.Models}} {
		if list.globs != nil && len(list.globs) == 0 {
			return fmt.Errorf("%s is an empty list", list.key)
		}
		for _, glob := range list.globs {
			// `tools: a, b` is one name to YAML, and a rule on it would never fire.
			if glob == "" || glob != strings.TrimSpace(glob) || strings.Contains(glob, ",") {
				return fmt.Errorf("a name in %s is blank, or has a comma or outer spaces; write a list as [a, b]", list.key)
			}
			if err := bus.CheckName(strings.ReplaceAll(glob, "*", "x")); err != nil && (list.key == "tenants" || list.key == "agents") {
				return fmt.Errorf("%s: %w", list.key, err)
			}
		}
	}
	return nil
}

func (s *selectors) condition(compile func(string) (*expr.Program, error)) (*expr.Program, error) {
	program, err := compile(*s.When)
	switch {
	case err != nil:
		return nil, fmt.Errorf("when: %w", err)
	case program.NeverHolds():
		return nil, errors.New("it could never run: its condition is always false")
	}
	return program, nil
}

func joinPoints(points []bus.Point) string {
	names := make([]string, len(points))
	for i, point := range points {
		names[i] = string(point)
	}
	return strings.Join(names, ", ")
}
