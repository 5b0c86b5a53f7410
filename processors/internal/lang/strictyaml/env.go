package strictyaml

import (
	"regexp"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

var variable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$?\$\{[A-Za-z_][A-Za-z0-9_]*\}`) })

// Expand fills in ${VAR} in the values below node; $${VAR} stands for itself. It
// works on the parsed tree, so a variable's text cannot add keys of its own.
func (d *Document) Expand(node *yaml.Node, lookup func(string) (string, bool)) (err error) {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			continue
		}
		if err := d.Expand(child, lookup); err != nil {
			return err
		}
	}
	if node.Kind != yaml.ScalarNode || !strings.Contains(node.Value, "${") {
		return nil
	}
	node.Value = variable().ReplaceAllStringFunc(node.Value, func(reference string) string {
		if reference[1] == '$' {
			return reference[1:]
		}
		name := reference[2 : len(reference)-1]
		value, isSet := lookup(name)
		if !isSet && err == nil {
			err = d.Errorf(node, "the environment variable %s is not set", name)
		}
		return value
	})
	return err
}
