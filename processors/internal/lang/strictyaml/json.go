package strictyaml

import (
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hookrail/hookrail/bus"
)

// JSON returns a node as JSON, with keys in their order and numbers as they are written.
func JSON(node *yaml.Node) bus.JSON { return appendJSON(nil, node) }

func appendJSON(dst []byte, node *yaml.Node) []byte {
	if node.Kind == yaml.ScalarNode {
		return appendScalar(dst, node)
	}
	brackets := "[]"
	if node.Kind == yaml.MappingNode {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		if i > 0 && (isKey || node.Kind == yaml.SequenceNode) {
			dst = append(dst, ',')
		}
		if isKey {
			dst = append(append(dst, bus.String(child.Value)...), ':')
		} else {
			dst = appendJSON(dst, child)
		}
	}
	return append(dst, brackets[1])
}

// appendScalar keeps as text what is a number to YAML alone, such as the postcode 01234.
func appendScalar(dst []byte, node *yaml.Node) []byte {
	switch node.ShortTag() {
	case "!!null":
		return append(dst, "null"...)
	case "!!bool":
		if strings.EqualFold(node.Value, "true") {
			return append(dst, "true"...)
		}
		return append(dst, "false"...)
	case "!!int", "!!float":
		if json.Valid([]byte(node.Value)) {
			return append(dst, node.Value...)
		}
	}
	return append(dst, bus.String(node.Value)...)
}
