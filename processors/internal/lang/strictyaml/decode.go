package strictyaml

import (
	"encoding"
	"encoding/json"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/hookrail/hookrail/processors/internal/lang/suggest"
)

// Field is a key of a struct.
type Field struct {
	Key string
	reflect.StructField
}

// Fields lists a struct's keys, with those of embedded structs. A field with no
// yaml tag has its name in lower case as its key.
func Fields(of reflect.Type) (fields []Field) {
	for _, field := range reflect.VisibleFields(of) {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if key == "" {
			key = strings.ToLower(field.Name)
		}
		if field.IsExported() && !field.Anonymous && key != "-" {
			fields = append(fields, Field{key, field})
		}
	}
	return fields
}

// Decode fills the struct that into points to. A field of type *yaml.Node keeps
// its node, one of type json.RawMessage gets the node as JSON, and one that is
// an encoding.TextUnmarshaler gets the scalar's text.
func (d *Document) Decode(node *yaml.Node, into any) error {
	if IsNull(node) {
		return nil
	}
	return d.decode(node, reflect.ValueOf(into).Elem(), "this", nil)
}

func (d *Document) decode(node *yaml.Node, into reflect.Value, key string, words []string) error {
	switch target := into.Addr().Interface().(type) {
	case **yaml.Node:
		*target = node
		return nil
	case *json.RawMessage:
		*target = JSON(node)
		return nil
	}
	// A selector left blank could mean all or none.
	if IsNull(node) && into.Kind() != reflect.Struct && into.Kind() != reflect.Map {
		return d.Errorf(node, "%s has no value; give one, or remove it", key)
	}
	if parser, ok := into.Addr().Interface().(encoding.TextUnmarshaler); ok && node.Kind == yaml.ScalarNode {
		if err := parser.UnmarshalText([]byte(node.Value)); err != nil {
			return d.Errorf(node, "%s: %w", key, err)
		}
		return nil
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return d.decode(node, into.Elem(), key, words)
	case reflect.Struct, reflect.Map:
		return d.decodeMapping(node, into, key)
	case reflect.Slice:
		return d.decodeList(node, into, key, words)
	case reflect.Interface:
		return node.Decode(into.Addr().Interface())
	default:
		return d.decodeScalar(node, into, key, words)
	}
}

func (d *Document) decodeMapping(node *yaml.Node, into reflect.Value, key string) error {
	if node.Kind != yaml.MappingNode && !IsNull(node) {
		return d.Errorf(node, "%s must be a mapping of keys to values", key)
	}
	if into.Kind() == reflect.Struct {
		return d.decodeStruct(node, into)
	}
	into.Set(reflect.MakeMap(into.Type()))
	for i := 0; i < len(node.Content); i += 2 {
		name, value := node.Content[i].Value, reflect.New(into.Type().Elem()).Elem()
		if err := d.decode(node.Content[i+1], value, name, nil); err != nil {
			return err
		}
		into.SetMapIndex(reflect.ValueOf(name).Convert(into.Type().Key()), value)
	}
	return nil
}

func (d *Document) decodeStruct(node *yaml.Node, into reflect.Value) error {
	fields := Fields(into.Type())
	seen := make([]bool, len(fields))
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		at := slices.IndexFunc(fields, func(f Field) bool { return strings.EqualFold(f.Key, key.Value) })
		if at < 0 {
			return d.unknownKey(key, node.Content[i+1], fields)
		}
		field := fields[at]
		if seen[at] {
			return d.Errorf(key, "the key %q is given twice", field.Key)
		}
		seen[at] = true
		words := strings.FieldsFunc(field.Tag.Get("enum"), func(r rune) bool { return r == ',' })
		if err := d.decode(node.Content[i+1], into.FieldByIndex(field.Index), field.Key, words); err != nil {
			return err
		}
	}
	return nil
}

func (d *Document) unknownKey(key, value *yaml.Node, fields []Field) error {
	if IsNull(value) && strings.Contains(key.Value, " ") {
		return d.Errorf(key, "text with a comma must be in quotes inside { }, or its rest is taken for a key")
	}
	var known []string
	for _, field := range fields {
		known = append(known, field.Key)
	}
	return d.Errorf(key, "unknown key %q; %s", key.Value, suggest.Nearest(key.Value, known))
}

func (d *Document) decodeList(node *yaml.Node, into reflect.Value, key string, words []string) error {
	items := node.Content
	if node.Kind == yaml.MappingNode {
		return d.Errorf(node, "%s must be a list, each item starting with a dash", key)
	}
	if node.Kind == yaml.ScalarNode {
		items = []*yaml.Node{node}
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		if err := d.decode(item, into.Index(i), "an item of "+key, words); err != nil {
			return err
		}
	}
	return nil
}

func (d *Document) decodeScalar(node *yaml.Node, into reflect.Value, key string, words []string) error {
	if node.Kind != yaml.ScalarNode {
		return d.Errorf(node, "%s must be one value; text that starts with [ or { must be in quotes", key)
	}
	text := strings.ToLower(strings.TrimSpace(node.Value))
	switch {
	case into.Type() == reflect.TypeFor[time.Duration]():
		duration, err := parseDuration(text)
		if err != nil || duration <= 0 {
			return d.Errorf(node, "%s must be a time above zero with its unit, such as 250ms, 30s, 2h or 7d", key)
		}
		into.SetInt(int64(duration))
	case len(words) > 0 && !slices.Contains(words, text):
		return d.Errorf(node, "%s must be one of %s", key, strings.Join(words, ", "))
	case len(words) > 0:
		into.SetString(text)
	case into.Kind() == reflect.String:
		into.SetString(node.Value)
	case into.Kind() == reflect.Bool:
		at := slices.Index([]string{"false", "no", "off", "true", "yes", "on"}, text)
		if at < 0 {
			return d.Errorf(node, "%s must be true or false", key)
		}
		into.SetBool(at >= 3)
	default:
		return d.decodeNumber(node, into, key)
	}
	return nil
}

// decodeNumber reads 010 as ten, where YAML 1.1 would make it eight.
func (d *Document) decodeNumber(node *yaml.Node, into reflect.Value, key string) error {
	float, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(node.Value), "_", ""), 64)
	var exact *big.Rat
	if err == nil && (float != 0 || len(node.Value) < 8) {
		exact, _ = new(big.Rat).SetString(strings.ReplaceAll(strings.TrimSpace(node.Value), "_", ""))
	}
	switch {
	case exact == nil:
		return d.Errorf(node, "%s must be a number, with no unit or comma", key)
	case into.CanFloat():
		into.SetFloat(float)
	case into.CanInt() && exact.IsInt() && exact.Num().IsInt64() && !into.OverflowInt(exact.Num().Int64()):
		into.SetInt(exact.Num().Int64())
	case into.CanUint() && exact.IsInt() && exact.Num().IsUint64() && !into.OverflowUint(exact.Num().Uint64()):
		into.SetUint(exact.Num().Uint64())
	default:
		return d.Errorf(node, "%s must be a whole number in range", key)
	}
	return nil
}

func parseDuration(text string) (time.Duration, error) {
	text = strings.ReplaceAll(text, " ", "")
	if days, ok := strings.CutSuffix(text, "d"); ok {
		count, err := strconv.ParseUint(days, 10, 16)
		return time.Duration(count) * 24 * time.Hour, err
	}
	return time.ParseDuration(text)
}
