// Package rawjson looks into valid JSON without decoding it, so that numbers
// keep every digit and what is not touched keeps every byte.
package rawjson

import (
	"bytes"
	"iter"
	"math/big"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus"
)

// Child is a member of an object, or an item of a list with its index as its name.
type Child struct {
	Name  string
	Value bus.JSON
	// End is the offset in the parent just past Value.
	End int
}

// Children yields the members of an object or the items of a list. Other values have none.
func Children(parent bus.JSON) iter.Seq[Child] {
	return func(yield func(Child) bool) {
		kind := Kind(parent)
		if kind != '{' && kind != '[' {
			return
		}
		decoder := jsontext.NewDecoder(bytes.NewBuffer(parent), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
		_, _ = decoder.ReadToken()
		for index := 0; ; index++ {
			// Reading a value fails at the closing bracket.
			value, err := decoder.ReadValue()
			name := strconv.Itoa(index)
			if err == nil && kind == '{' {
				name = bus.Text(bus.JSON(value))
				value, err = decoder.ReadValue()
			}
			end := int(decoder.InputOffset())
			if err != nil || !yield(Child{name, parent[end-len(value) : end : end], end}) {
				return
			}
		}
	}
}

// Get returns the value at a path of names, or nil if there is none.
func Get(value bus.JSON, path ...string) bus.JSON {
	if len(path) == 0 {
		return value
	}
	for child := range Children(value) {
		if child.Name == path[0] {
			return Get(child.Value, path[1:]...)
		}
	}
	return nil
}

// ByName returns the children of a value by their names.
func ByName(parent bus.JSON) map[string]bus.JSON {
	children := map[string]bus.JSON{}
	for child := range Children(parent) {
		children[child.Name] = child.Value
	}
	return children
}

// Equal reports whether two values mean the same. Layout, escapes and the order
// of keys do not count, and numbers compare exactly, so 12.0 equals 12.
func Equal(a, b bus.JSON) bool {
	switch kind := Kind(a); {
	case bytes.Equal(a, b):
		return true
	case kind != Kind(b):
		return false
	case kind == '"':
		return bus.Text(a) == bus.Text(b)
	case kind == '0':
		return equalNumbers(bus.Text(a), bus.Text(b))
	}
	others := ByName(b)
	for child := range Children(a) {
		if !Equal(child.Value, others[child.Name]) {
			return false
		}
		delete(others, child.Name)
	}
	return len(others) == 0
}

// equalNumbers leaves numbers that would be costly to expand, such as 1e999999, to be compared as text.
func equalNumbers(a, b string) bool {
	exact := func(text string) *big.Rat {
		if _, exponent, _ := strings.Cut(strings.ToLower(text), "e"); len(text) > 1000 || len(exponent) > 4 {
			return nil
		}
		number, _ := new(big.Rat).SetString(text)
		return number
	}
	x, y := exact(a), exact(b)
	return a == b || (x != nil && y != nil && x.Cmp(y) == 0)
}

// Kind returns a value's first byte, with '0' for any number and 0 for no value.
func Kind(value bus.JSON) jsontext.Kind { return jsontext.Value(value).Kind() }
