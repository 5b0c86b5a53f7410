// Package strictyaml reads YAML into structs, and refuses what it does not know
// with the file, the line and the nearest known word.
//
// Keys and enumerated words may be in any letter case, and one value may stand
// for a list of one. Struct tags: yaml names a key, and enum lists its words.
// Errors never quote a value, which may have come from the environment.
package strictyaml

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hookrail/hookrail/bus/unstable/yamlhint"
)

// MaxBytes bounds a file.
const MaxBytes = 8 << 20

// Aliases can make a small file stand for a huge tree.
const (
	maxNodes = 2_000_000
	maxDepth = 300
)

// Document is a parsed file.
type Document struct {
	Name string
	Root *yaml.Node

	bangs map[position]bool
}

// ReadFile returns a file's bytes, or an error if it is over MaxBytes.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err == nil && len(text) > MaxBytes {
		err = fmt.Errorf("%s is over the limit of 8 MiB", path)
	}
	return text, err
}

// Parse reads the one YAML document in text, with its aliases and merge keys resolved.
func Parse(name string, text []byte) (*Document, error) {
	// PowerShell saves UTF-16 with a byte-order mark.
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	d := &Document{Name: name, bangs: loneBangs(text)}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && d.Root == nil:
			return nil, fmt.Errorf("%s is empty", name)
		case errors.Is(err, io.EOF):
			budget := maxNodes
			d.Root, err = d.resolve(d.Root, 0, &budget)
			return d, err
		case err != nil:
			return nil, syntaxError(name, text, err)
		case len(document.Content) == 0 || IsNull(document.Content[0]):
		case d.Root != nil:
			return nil, d.Errorf(document.Content[0], "a second YAML document starts here; remove the --- above it")
		default:
			d.Root = document.Content[0]
		}
	}
}

func syntaxError(name string, text []byte, err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ") + yamlhint.For(text, err)
	if rest, ok := strings.CutPrefix(message, "line "); ok {
		return fmt.Errorf("%s:%s", name, rest)
	}
	return fmt.Errorf("%s: %s", name, message)
}

type position struct{ line, column int }

// loneBangs finds each ! with white space after it, counting as the parser does. At the start of a value
// it is a tag of which the parser leaves no trace, so `when: ! has(x)` would load as its opposite.
func loneBangs(text []byte) map[position]bool {
	bangs := map[position]bool{}
	at, previous := position{line: 1}, rune(0)
	for _, r := range string(text) {
		if previous == '!' && strings.ContainsRune(" \t\r\n", r) {
			bangs[at] = true
		}
		switch {
		case r == '\n' && previous == '\r':
		case r == '\n' || r == '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029':
			at = position{line: at.line + 1}
		default:
			at.column++
		}
		previous = r
	}
	return bangs
}

// Errorf returns an error that starts with the file and the node's line.
func (d *Document) Errorf(node *yaml.Node, format string, args ...any) error {
	return &Error{d.Name, node.Line, fmt.Errorf(format, args...)}
}

// Error is a fault at one line of a file.
type Error struct {
	File string
	Line int
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// IsNull reports whether a node is absent, empty or null.
func IsNull(node *yaml.Node) bool {
	return node == nil || node.Kind == 0 || (node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null")
}

// Lookup returns the value of a mapping's key, or the mapping itself if it has
// none, so that the result is always a place to point an error at.
func Lookup(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if strings.EqualFold(mapping.Content[i].Value, key) {
			return mapping.Content[i+1]
		}
	}
	return mapping
}

// resolve returns a copy of the tree with no aliases or merge keys.
func (d *Document) resolve(node *yaml.Node, depth int, budget *int) (*yaml.Node, error) {
	if *budget--; *budget < 0 || depth > maxDepth {
		return nil, d.Errorf(node, "the file nests too deep, or its aliases expand too far")
	}
	if node.Kind == yaml.AliasNode {
		return d.resolve(node.Alias, depth+1, budget)
	}
	// An unquoted `!result.ok` is a tag, and YAML would drop it without a word.
	if isTagged(node) || d.bangs[position{node.Line, node.Column}] {
		return nil, d.Errorf(node, "a value that starts with ! must be in quotes")
	}
	resolved := *node
	resolved.Content = make([]*yaml.Node, len(node.Content))
	for i, child := range node.Content {
		var err error
		if resolved.Content[i], err = d.resolve(child, depth+1, budget); err != nil {
			return nil, err
		}
	}
	if resolved.Kind == yaml.MappingNode {
		return &resolved, d.merge(&resolved)
	}
	return &resolved, nil
}

// isTagged lets YAML's own tags pass, such as !!str. `!!has(x) && y` is not one of them.
func isTagged(node *yaml.Node) bool {
	own := []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!seq", "!!map", "!!merge", "!!timestamp"}
	return node.Style&yaml.TaggedStyle != 0 && !slices.Contains(own, node.Tag)
}

// merge refuses a repeated key, and puts in the keys that << brings.
func (d *Document) merge(mapping *yaml.Node) error {
	var own, merged []*yaml.Node
	lines := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		switch line, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			return d.Errorf(key, "a key must be plain text; a value that starts with { must be in quotes")
		case repeated:
			return d.Errorf(key, "the key %q is already on line %d", key.Value, line)
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		default:
			own = append(own, key, value)
		}
		lines[key.Value] = key.Line
	}
	for _, source := range merged {
		if source.Kind != yaml.MappingNode {
			return d.Errorf(source, "<< needs a mapping")
		}
		for i := 0; i < len(source.Content); i += 2 {
			if key := source.Content[i]; lines[key.Value] == 0 {
				own, lines[key.Value] = append(own, key, source.Content[i+1]), key.Line
			}
		}
	}
	mapping.Content = own
	return nil
}
