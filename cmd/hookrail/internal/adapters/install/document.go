package install

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

const (
	byteOrderMark = "\ufeff"
	space         = " \t\r\n"
	// maxBrackets bounds the nesting too, for which the parser has no limit.
	maxBrackets = 100_000
)

// document is JSON with comments, in which new parts take on the layout of the old.
type document struct {
	root                  hujson.Value
	mark, newline, indent string
}

func parseDocument(text []byte) (*document, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("the file is not UTF-8; save it as UTF-8")
	}
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) > maxBrackets {
		return nil, fmt.Errorf("the file has more than %d objects and lists", maxBrackets)
	}
	d := &document{newline: "\n", indent: "  "}
	if rest, found := bytes.CutPrefix(text, []byte(byteOrderMark)); found {
		text, d.mark = rest, byteOrderMark
	}
	if bytes.Contains(text, []byte("\r\n")) {
		d.newline = "\r\n"
	}
	if len(bytes.Trim(text, space)) == 0 {
		text = []byte("{}" + d.newline)
	}
	var err error
	if d.root, err = hujson.Parse(bytes.Clone(text)); err != nil {
		// The rest of the message may quote a value, and settings hold keys.
		place, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ":")
		return nil, fmt.Errorf("the file is not valid JSON at %s", place)
	}
	object, ok := d.root.Value.(*hujson.Object)
	if !ok {
		return nil, errors.New("the file must hold a JSON object")
	}
	if len(object.Members) > 0 {
		before := object.Members[0].Name.BeforeExtra
		if at := bytes.LastIndexByte(before, '\n'); at >= 0 && len(bytes.Trim(before[at:], space)) == 0 {
			d.indent = string(before[at+1:])
		}
	}
	return d, nil
}

func (d *document) bytes() []byte { return append([]byte(d.mark), d.root.Pack()...) }

func (d *document) line(depth int) string { return d.newline + strings.Repeat(d.indent, depth) }

func (d *document) hasTrailingComma() bool {
	for value := range d.root.All() {
		if last := (node{value: value}).last(); last != nil && last.AfterExtra != nil {
			return true
		}
	}
	return false
}

// node is a value in the document.
type node struct {
	value *hujson.Value
	// start holds the space before the node: its name, or in a list the value itself.
	start *hujson.Value
	depth int
}

func (n node) children() []node {
	var children []node
	switch v := n.value.Value.(type) {
	case *hujson.Object:
		for i := range v.Members {
			children = append(children, node{&v.Members[i].Value, &v.Members[i].Name, n.depth + 1})
		}
	case *hujson.Array:
		for i := range v.Elements {
			children = append(children, node{&v.Elements[i], &v.Elements[i], n.depth + 1})
		}
	}
	return children
}

// last returns the last child, whose AfterExtra is not nil if a comma follows it.
func (n node) last() *hujson.Value {
	if children := n.children(); len(children) > 0 {
		return children[len(children)-1].value
	}
	return nil
}

// end returns the space before the closing bracket of an object or a list.
func (n node) end() *hujson.Extra {
	if object, ok := n.value.Value.(*hujson.Object); ok {
		return &object.AfterExtra
	}
	return &n.value.Value.(*hujson.Array).AfterExtra
}

// isBare reports an object or a list without children or comments.
func (n node) isBare() bool { return n.last() == nil && len(bytes.Trim(*n.end(), space)) == 0 }

// find returns the index of an object's member, or -1.
func (n node) find(name string) (int, error) {
	found := -1
	for i, child := range n.children() {
		if literal(child.start) != name {
			continue
		}
		if found >= 0 {
			return -1, fmt.Errorf("%q is there twice, and hosts differ on which counts; remove one", name)
		}
		found = i
	}
	return found, nil
}

// ensure returns a member, which it adds as initial if it is missing or null.
func (d *document) ensure(object node, name, initial string) (node, error) {
	at, err := object.find(name)
	if err != nil {
		return node{}, err
	}
	if at < 0 {
		at = len(object.children())
		d.append(object, name, []byte(initial))
	}
	member := object.children()[at]
	if member.value.Value.Kind() == 'n' {
		d.set(member, []byte(initial))
	}
	if want := hujson.Kind(jsontext.Value(initial).Kind()); member.value.Value.Kind() != want {
		return node{}, fmt.Errorf("%q must be %s", name, map[hujson.Kind]string{'{': "an object", '[': "a list", '0': "a number"}[want])
	}
	return member, nil
}

func marshal[T any](value T) ([]byte, error) { return json.Marshal(value, jsontext.WithIndent("\t")) }

// set gives n the value of text, as marshal wrote it, unless it has that value already.
func (d *document) set(n node, text []byte) {
	if n.value.Value != nil {
		old := hujson.Value{Value: n.value.Value}.Clone()
		old.Standardize()
		was, now := jsontext.Value(old.Pack()), jsontext.Value(bytes.Clone(text))
		if was.Canonicalize() == nil && now.Canonicalize() == nil && bytes.Equal(was, now) {
			return
		}
	}
	parsed, _ := hujson.Parse([]byte(strings.NewReplacer("\n", d.line(n.depth), "\t", d.indent).Replace(string(text))))
	n.value.Value = parsed.Value
}

// append adds a member to an object, or an element to a list, on a line of its own.
func (d *document) append(parent node, name string, text []byte) {
	var value hujson.Value
	if last := parent.last(); last != nil && last.AfterExtra != nil {
		value.AfterExtra = hujson.Extra{}
	}
	// A comment after the last child stays with that child.
	before := slices.Concat(bytes.TrimRight(*parent.end(), space), []byte(d.line(parent.depth+1)))
	*parent.end() = hujson.Extra(d.line(parent.depth))
	d.set(node{value: &value, depth: parent.depth + 1}, text)
	switch v := parent.value.Value.(type) {
	case *hujson.Object:
		value.BeforeExtra = hujson.Extra(" ")
		v.Members = append(v.Members, hujson.ObjectMember{Name: hujson.Value{BeforeExtra: before, Value: hujson.String(name)}, Value: value})
	case *hujson.Array:
		value.BeforeExtra = before
		v.Elements = append(v.Elements, value)
	}
}

// delete takes a child out, and leaves the comments around it.
func (n node) delete(i int) {
	children := n.children()
	gone, next := *children[i].value, n.end()
	if i+1 < len(children) {
		next = &children[i+1].start.BeforeExtra
	}
	for _, extra := range [...]hujson.Extra{gone.AfterExtra, children[i].start.BeforeExtra} {
		if comment := bytes.TrimRight(extra, space); len(comment) > 0 {
			// A line comment needs its line break, unless what follows starts with one.
			if rest := bytes.TrimLeft(*next, " \t\r"); bytes.HasPrefix(rest, []byte("\n")) {
				extra = comment
			}
			*next = slices.Concat(extra, *next)
		}
	}
	switch v := n.value.Value.(type) {
	case *hujson.Object:
		v.Members = slices.Delete(v.Members, i, i+1)
	case *hujson.Array:
		v.Elements = slices.Delete(v.Elements, i, i+1)
	}
	if last := n.last(); last != nil && i == len(children)-1 {
		if gone.AfterExtra == nil {
			*n.end(), last.AfterExtra = slices.Concat(last.AfterExtra, *n.end()), nil
		} else if last.AfterExtra == nil {
			last.AfterExtra = hujson.Extra{}
		}
	}
	if n.isBare() {
		*n.end() = nil
	}
}
