package cases

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/strictyaml"
	"github.com/hookrail/hookrail/processors/internal/lang/suggest"
	"github.com/hookrail/hookrail/processors/internal/policy/loader"
)

// defaultStart is a Monday noon, so that a case goes the same way on every day.
var defaultStart = time.Date(2030, time.January, 7, 12, 0, 0, 0, time.UTC)

// moment also takes a space for the T, as RFC 3339 allows.
type moment time.Time

func (m *moment) UnmarshalText(text []byte) error {
	parsed, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(string(text)), " ", "T", 1))
	if err != nil {
		return errors.New("it must be a time with its zone, such as 2030-01-31T23:00:00Z or 2030-01-31 23:00:00+01:00")
	}
	*m = moment(parsed)
	return nil
}

type testCase struct {
	Name string `yaml:"name"`
	sending
	Steps []*yaml.Node          `yaml:"steps"`
	Run   *yaml.Node            `yaml:"run"`
	At    moment                `yaml:"at"`
	Stubs map[string]*yaml.Node `yaml:"stubs"`

	node  *yaml.Node
	run   bus.Run
	steps []*step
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
	if c.Name = strings.TrimSpace(c.Name); c.Name == "" || (c.Steps == nil && (c.Event == nil || c.Event.Kind != yaml.MappingNode)) {
		return doc.Errorf(c.node, "a case needs a name, and an event such as {tool: {name: search}} or steps")
	}
	if err := cmp.Or(c.parseRun(doc), c.parseSteps(doc, hooks)); err != nil {
		return err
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

func (c *testCase) parseRun(doc *strictyaml.Document) (err error) {
	if c.Run == nil {
		return nil
	}
	if err := checkMembers(doc, c.Run, reflect.TypeFor[bus.Run]()); err != nil {
		return err
	}
	if c.run, err = bus.ParseRun(strictyaml.JSON(c.Run)); err != nil {
		return doc.Errorf(c.Run, "the run is refused: %w", err)
	}
	return nil
}

func (c *testCase) parseSteps(doc *strictyaml.Document, hooks []string) error {
	own := &step{sending: c.sending, node: c.node}
	if c.Steps == nil {
		c.steps = []*step{own}
	} else if own.Event != nil || own.Point != "" || own.expects() {
		return doc.Errorf(c.node, "in a case with steps, event, point and expect belong to each step")
	}
	for _, node := range c.Steps {
		s := &step{node: node}
		if err := doc.Decode(node, s); err != nil {
			return err
		}
		c.steps = append(c.steps, s)
	}
	for _, s := range c.steps {
		if err := s.parse(doc, c, hooks); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(c.steps, (*step).expects) {
		return doc.Errorf(strictyaml.Lookup(c.node, "expect"), "the case expects nothing; give expect a verdict, code, hook, reason, paused, output, changes or hooks")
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
