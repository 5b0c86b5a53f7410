package cases

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/strictyaml"
	"github.com/hookrail/hookrail/processors/internal/lang/suggest"
	"github.com/hookrail/hookrail/processors/internal/policy/loader"
	"github.com/hookrail/hookrail/processors/internal/policy/trial"
)

type testCase struct {
	Name   string                `yaml:"name"`
	Tenant string                `yaml:"tenant"`
	Agent  string                `yaml:"agent"`
	Point  bus.Point             `yaml:"point" enum:"before_model,after_model,before_tool,after_tool,before_handoff"`
	Event  *yaml.Node            `yaml:"event"`
	Stubs  map[string]*yaml.Node `yaml:"stubs"`
	Expect expectation           `yaml:"expect"`

	node  *yaml.Node
	event *bus.Event
	// stubs holds a nil hook for one that times out.
	stubs map[string]processors.Hook
}

func parseCases(doc *strictyaml.Document, nodes []*yaml.Node, loaded *loader.Config) (cases []*testCase, _ error) {
	var hooks []string
	for _, hook := range loaded.Hooks {
		hooks = append(hooks, hook.Name)
	}
	lines := map[string]int{}
	for _, node := range nodes {
		c := &testCase{node: node, stubs: map[string]processors.Hook{}}
		if node.Kind != yaml.MappingNode {
			return nil, doc.Errorf(node, "a case is a mapping with a name, an event and what to expect")
		}
		if err := c.parse(doc, hooks); err != nil {
			return nil, err
		}
		if line, taken := lines[c.Name]; taken {
			return nil, doc.Errorf(node, "the name %q is already taken on line %d", c.Name, line)
		}
		cases, lines[c.Name] = append(cases, c), node.Line
	}
	return cases, nil
}

func (c *testCase) parse(doc *strictyaml.Document, hooks []string) error {
	if err := doc.Decode(c.node, c); err != nil {
		return err
	}
	if c.Name = strings.TrimSpace(c.Name); c.Name == "" || c.Event == nil || c.Event.Kind != yaml.MappingNode {
		return doc.Errorf(c.node, "a case needs a name, and an event such as {tool: {name: search}}")
	}
	if err := c.parseEvent(doc); err != nil {
		return err
	}
	if err := c.Expect.parse(hooks); err != nil {
		return doc.Errorf(strictyaml.Lookup(c.node, "expect"), "%w", err)
	}
	for name, node := range c.Stubs {
		if err := checkHookName(name, hooks); err != nil {
			return doc.Errorf(node, "%w", err)
		}
		stub, err := parseStub(doc, node)
		if err != nil {
			return err
		}
		c.stubs[name] = stub
	}
	return nil
}

func checkHookName(name string, hooks []string) error {
	if slices.Contains(hooks, name) {
		return nil
	}
	return fmt.Errorf("the configuration has no hook named %q; %s", name, suggest.Nearest(name, hooks))
}

func (c *testCase) parseEvent(doc *strictyaml.Document) (err error) {
	if err := checkMembers(doc, c.Event, reflect.TypeFor[bus.Data]()); err != nil {
		return err
	}
	data := strictyaml.JSON(c.Event)
	c.event, err = bus.ParseData(cmp.Or(c.Point, trial.PointOf(data)), data)
	c.event.Tenant, c.event.Agent, c.event.ID = cmp.Or(c.Tenant, "default"), cmp.Or(c.Agent, "test"), c.Name
	if err = cmp.Or(err, bus.CheckName(c.event.Tenant), bus.CheckName(c.event.Agent)); err != nil {
		return doc.Errorf(c.Event, "the event is refused: %w", err)
	}
	return nil
}

// checkMembers refuses what a worker would keep and pass over: a case with a misspelt member tests nothing.
func checkMembers(doc *strictyaml.Document, node *yaml.Node, of reflect.Type) error {
	if of.Kind() == reflect.Pointer {
		of = of.Elem()
	}
	if of.Kind() != reflect.Struct || node.Kind != yaml.MappingNode {
		return nil
	}
	members := membersOf(of)
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		member, known := members[strings.ToLower(key.Value)]
		if !known {
			return doc.Errorf(key, "an event has no member %q here; %s", key.Value, suggest.Nearest(key.Value, slices.Collect(maps.Keys(members))))
		}
		key.Value = strings.ToLower(key.Value)
		if err := checkMembers(doc, node.Content[i+1], member); err != nil {
			return err
		}
	}
	return nil
}

func membersOf(of reflect.Type) map[string]reflect.Type {
	members := map[string]reflect.Type{}
	for field := range of.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			members[name] = field.Type
		}
	}
	return members
}
