package hosts

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"iter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus"
)

// field is a member of an object, with the span of its quoted name.
type field struct {
	name       string
	value      bus.JSON
	start, end int
}

// fields yields the members of an object as they are written, and nothing for another value.
func fields(object bus.JSON) iter.Seq[field] {
	return func(yield func(field) bool) {
		decoder := jsontext.NewDecoder(bytes.NewBuffer(object), asWritten)
		if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
			return
		}
		for decoder.PeekKind() == '"' {
			name, err := decoder.ReadValue()
			if err != nil {
				return
			}
			end := int(decoder.InputOffset())
			f := field{name: bus.Text(bus.JSON(name)), start: end - len(name), end: end}
			value, err := decoder.ReadValue()
			if err != nil {
				return
			}
			end = int(decoder.InputOffset())
			if f.value = object[end-len(value) : end]; !yield(f) {
				return
			}
		}
	}
}

func member(object bus.JSON, name string) bus.JSON {
	for f := range fields(object) {
		if f.name == name {
			return f.value
		}
	}
	return nil
}

// elements returns the elements of a list, or any other value as a list of one.
func elements(value bus.JSON) []bus.JSON {
	var list []bus.JSON
	if len(value) > 0 && json.Unmarshal(value, &list, asWritten) != nil {
		return []bus.JSON{value}
	}
	return list
}

func isString(value bus.JSON) bool { return jsontext.Value(value).Kind() == '"' }
func isObject(value bus.JSON) bool { return jsontext.Value(value).Kind() == '{' }

// withName renames a member and leaves every other byte alone. It reports false
// if there is no such member, or the new name is taken.
func withName(object bus.JSON, from, to string) (bus.JSON, bool) {
	var found *field
	for f := range fields(object) {
		switch f.name {
		case to:
			return object, false
		case from:
			found = &f
		}
	}
	if found == nil {
		return object, false
	}
	return bytes.Join([][]byte{object[:found.start], bus.String(to), object[found.end:]}, nil), true
}

// unwrapped returns the JSON that a string holds, or else the value as it is.
func unwrapped(value bus.JSON) bus.JSON {
	if inner := bus.JSON(bus.Text(value)); isString(value) && isObject(inner) && bus.CheckJSON(inner) == nil {
		return inner
	}
	return value
}

// encode panics on a value that is not JSON, which Answer turns into a denial.
func encode[Reply any](reply Reply) bus.JSON {
	text, err := json.Marshal(reply, asWritten)
	if err != nil {
		panic(err)
	}
	return text
}

func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
