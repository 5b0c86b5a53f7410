package mcpproxy

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/hookrail/hookrail/bus"
)

// Clients check formats, and patterns that Go cannot compile, each in its own way. So a
// string that hooks changed in a result is marked, and fits no schema that has either.
const (
	changedMark = "\U0010FFFF"
	unmarked    = "(^|[^" + changedMark + "])$"
)

// fitsInput reports whether arguments fit a schema. Formats and patterns that Go cannot compile are left to the server.
func fitsInput(schema object, args bus.JSON) bool {
	var value any
	return json.Unmarshal(args, &value) == nil && fits(schema, value)
}

// fitsOutput reports whether any client will accept what hooks made of a structured result.
func fitsOutput(schema object, original, changed bus.JSON) bool {
	var was, now any
	_ = json.Unmarshal(original, &was) // There is none if a hook answered.
	if json.Unmarshal(changed, &now) != nil {
		return false
	}
	unchanged := map[string]bool{}
	mapStrings(was, func(text string) string {
		unchanged[text] = true
		return text
	})
	return fits(schema, mapStrings(now, func(text string) string {
		if unchanged[text] || original == nil {
			return text
		}
		return text + changedMark
	}))
}

// fits reports false for a schema that cannot be read. No reference leads out of the schema.
func fits(schema object, value any) bool {
	var tree map[string]any
	if json.Unmarshal(schema.JSON(), &tree) != nil {
		return false
	}
	// The library knows draft 7 and, as MCP's default, 2020-12.
	if delete(tree, "$schema"); strings.Contains(schema.Text("$schema"), "/draft-0") {
		tree["$schema"] = "http://json-schema.org/draft-07/schema#"
	}
	replaceUncheckable(tree)
	var parsed jsonschema.Schema
	if text, err := json.Marshal(tree); err != nil || json.Unmarshal(text, &parsed) != nil {
		return false
	}
	resolved, err := parsed.Resolve(nil)
	return err == nil && resolved.Validate(value) == nil
}

func replaceUncheckable(schema any) {
	list, _ := schema.([]any)
	for _, inner := range list {
		replaceUncheckable(inner)
	}
	keywords, _ := schema.(map[string]any)
	for keyword, inner := range keywords {
		switch named, _ := inner.(map[string]any); keyword {
		case "const", "enum", "default", "examples":
		case "properties", "patternProperties", "$defs", "definitions":
			for _, inner := range named {
				replaceUncheckable(inner)
			}
		default:
			replaceUncheckable(inner)
		}
	}
	pattern, _ := keywords["pattern"].(string)
	if _, err := regexp.Compile(pattern); err != nil {
		keywords["pattern"] = unmarked
	} else if keywords["format"] != nil {
		others, _ := keywords["allOf"].([]any)
		keywords["allOf"] = append(others, map[string]any{"pattern": unmarked})
	}
}

// mapStrings replaces, in place, each string of a decoded value.
func mapStrings(value any, replace func(string) string) any {
	switch value := value.(type) {
	case string:
		return replace(value)
	case []any:
		for i, item := range value {
			value[i] = mapStrings(item, replace)
		}
	case map[string]any:
		for name, member := range value {
			value[name] = mapStrings(member, replace)
		}
	}
	return value
}
