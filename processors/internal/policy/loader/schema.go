package loader

import (
	"encoding"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/consume/observers"
	"github.com/hookrail/hookrail/processors/internal/lang/strictyaml"
)

// schema is the part of JSON Schema that the configuration needs.
type schema struct {
	Dialect     string             `json:"$schema,omitzero"`
	Title       string             `json:"title,omitzero"`
	Description string             `json:"description,omitzero"`
	Type        []string           `json:"type,omitzero"`
	Enum        []string           `json:"enum,omitzero"`
	Pattern     string             `json:"pattern,omitzero"`
	Required    []string           `json:"required,omitzero"`
	Properties  map[string]*schema `json:"properties,omitzero"`
	// Others is false, or the schema of the values of a map.
	Others any       `json:"additionalProperties,omitzero"`
	Items  *schema   `json:"items,omitzero"`
	AnyOf  []*schema `json:"anyOf,omitzero"`
	AllOf  []*schema `json:"allOf,omitzero"`
	If     *schema   `json:"if,omitzero"`
	Then   *schema   `json:"then,omitzero"`
}

// Schema returns a JSON Schema of the configuration, with own among the built-in hook types.
func Schema(own OwnTypes) ([]byte, error) {
	root := schemaOf(reflect.TypeFor[file](), "", nil)
	root.Dialect, root.Title, root.Type = "http://json-schema.org/draft-07/schema#", "Hookrail configuration", []string{"object"}
	root.Properties["hooks"].Items = entrySchema(reflect.TypeFor[hookEntry](), settingsOf(typesWith(own)))
	root.Properties["observers"].Items = entrySchema(reflect.TypeFor[observerEntry](), observerTypes())
	text, err := json.Marshal(root, json.Deterministic(true), jsontext.WithIndent("  "))
	return append(text, '\n'), err
}

func observerTypes() map[string]reflect.Type {
	return map[string]reflect.Type{"webhook": reflect.TypeFor[observers.WebhookConfig](), "file": reflect.TypeFor[observers.FileConfig]()}
}

// entrySchema describes a hook or an observer, whose type says what its `with` holds.
func entrySchema(entry reflect.Type, settings map[string]reflect.Type) *schema {
	s := schemaOf(entry, "", nil)
	names := slices.Sorted(maps.Keys(settings))
	s.Type, s.Required = []string{"object"}, []string{"name", "type"}
	s.Properties["type"] = &schema{Description: s.Properties["type"].Description, Enum: names}
	for _, name := range names {
		s.AllOf = append(s.AllOf, &schema{
			If:   &schema{Required: []string{"type"}, Properties: map[string]*schema{"type": {Enum: []string{name}}}},
			Then: &schema{Properties: map[string]*schema{"with": schemaOf(settings[name], "", nil)}},
		})
	}
	return s
}

// schemaOf follows strictyaml's Decode. A type that holds itself is left open from there on.
func schemaOf(t reflect.Type, enum string, within []reflect.Type) *schema {
	// A variable can stand for any single value.
	const variable = `\$\{[A-Za-z_][A-Za-z0-9_]*\}`
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[*yaml.Node]() || t == reflect.TypeFor[bus.JSON]() || kind == reflect.Interface || slices.Contains(within, t):
		return &schema{}
	case t == reflect.TypeFor[time.Duration]():
		return &schema{Type: []string{"string"}, Pattern: `^(([0-9.]+ ?(ns|us|µs|ms|s|m|h) ?)+|[0-9]+ ?d)$|` + variable}
	case kind == reflect.Pointer:
		return schemaOf(t.Elem(), enum, within)
	case enum != "" && kind != reflect.Slice:
		return &schema{AnyOf: []*schema{{Enum: strings.Split(enum, ",")}, {Type: []string{"string"}, Pattern: variable}}}
	case kind == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return &schema{Type: []string{"string", "number", "boolean"}}
	case kind == reflect.Struct:
		s := &schema{Type: []string{"object", "null"}, Properties: map[string]*schema{}, Others: false}
		for _, field := range strictyaml.Fields(t) {
			s.Properties[field.Key] = schemaOf(field.Type, field.Tag.Get("enum"), append(within, t))
			s.Properties[field.Key].Description = field.Tag.Get("doc")
		}
		return s
	case kind == reflect.Map:
		return &schema{Type: []string{"object", "null"}, Others: schemaOf(t.Elem(), "", append(within, t))}
	case kind == reflect.Slice:
		item := schemaOf(t.Elem(), enum, append(within, t))
		list := &schema{Type: []string{"array"}, Items: item}
		if item.AnyOf != nil || slices.Contains(item.Type, "string") {
			return &schema{AnyOf: []*schema{list, item}}
		}
		return list
	case kind == reflect.Bool:
		return &schema{Type: []string{"boolean", "string"}, Pattern: `^(yes|no|on|off)$|` + variable}
	case kind == reflect.Float32 || kind == reflect.Float64:
		return &schema{Type: []string{"number", "string"}, Pattern: `^[0-9_.]+$|` + variable}
	}
	return &schema{Type: []string{"integer", "string"}, Pattern: `^[0-9_]+$|` + variable}
}
