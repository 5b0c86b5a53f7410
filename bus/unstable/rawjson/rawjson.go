// Package rawjson looks into JSON without decoding it, so that numbers keep every
// digit and what is not touched keeps every byte. It accepts repeated keys, which
// bus.CheckJSON refuses.
//
// It is shared by Hookrail's own packages, and may change in any release.
package rawjson

import (
	"bytes"
	"iter"
	"math/big"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/outline"
)

// Member is a member of an object, or an item of a list with its index as its name.
type Member struct {
	Name  string
	Value bus.JSON
	// End is the offset in the parent just past Value.
	End int
	// head is the name and the colon as written, and tail the space after the value.
	head, tail []byte
}

const spaces = " \t\r\n"

var (
	// A stream's every event is scanned several times, and a new decoder costs more than a scan.
	decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}
	lenient  = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
)

// scan yields an object's members or a list's items, the latter with no names.
// It reports whether it read all of text, and found it to be one such value.
func scan(text []byte, o outline.Outline, yield func(Member) bool) bool {
	kind := Kind(text)
	if kind != '{' && kind != '[' {
		return false
	}
	decoder := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(decoder)
	decoder.Reset(bytes.NewBuffer(o.Text), lenient)
	_, _ = decoder.ReadToken()
	for start := o.Offset(decoder.InputOffset()); decoder.PeekKind() != '}' && decoder.PeekKind() != ']'; {
		var name string
		value, err := decoder.ReadValue()
		if err == nil && kind == '{' {
			name = bus.Text(bus.JSON(value))
			value, err = decoder.ReadValue()
		}
		if err != nil {
			return false
		}
		begin, end := o.Offset(decoder.InputOffset()-int64(len(value))), o.Offset(decoder.InputOffset())
		next := len(text) - len(bytes.TrimLeft(text[end:], spaces))
		if !yield(Member{name, text[begin:end:end], end, text[start:begin], text[end:next]}) {
			return false
		}
		start = next + len(",")
	}
	_, err := decoder.ReadToken()
	return err == nil && len(bytes.TrimLeft(text[o.Offset(decoder.InputOffset()):], spaces)) == 0
}

// Children yields the members of an object or the items of a list. Other values have none.
func Children(parent bus.JSON) iter.Seq[Member] {
	return func(yield func(Member) bool) {
		index, isList := 0, Kind(parent) == '['
		// Most callers stop early, so making an outline would not pay.
		scan(parent, outline.Outline{Text: parent}, func(child Member) bool {
			if isList {
				child.Name, child.head = strconv.Itoa(index), nil
				index++
			}
			return yield(child)
		})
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

// Canonical evens out spacing, escapes and the order of keys. Numbers keep their digits.
func Canonical(value bus.JSON) bus.JSON {
	even := jsontext.Value(bytes.Clone(value))
	if even.Format(jsontext.ReorderRawObjects(true), jsontext.PreserveRawStrings(false), jsontext.AllowInvalidUTF8(false)) != nil {
		return value // It is empty, or holds half a surrogate pair, which has no normal form.
	}
	return bus.JSON(even)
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

// IsString reports whether a value is a string.
func IsString(value bus.JSON) bool { return Kind(value) == '"' }

// IsObject reports whether a value is an object.
func IsObject(value bus.JSON) bool { return Kind(value) == '{' }
