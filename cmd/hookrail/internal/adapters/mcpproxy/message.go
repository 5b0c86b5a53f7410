package mcpproxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus"
)

// Codes of JSON-RPC errors.
const (
	codeParse          = -32700
	codeInvalidRequest = -32600
	codeInvalidParams  = -32602
	codeInternal       = -32603
)

const (
	methodCall        = "tools/call"
	methodList        = "tools/list"
	methodListChanged = "notifications/tools/list_changed"
	methodCancelled   = "notifications/cancelled"
	methodTaskGet     = "tasks/get"
	methodTaskResult  = "tasks/result"
	methodTaskNews    = "notifications/tasks"

	// Since 2026-07-28 a request carries its version under this key of _meta, and there is no handshake.
	metaVersion = "io.modelcontextprotocol/protocolVersion"
)

type member struct {
	name  string
	value bus.JSON
}

// object is a JSON object with its values as written, repeated keys included.
type object []member

// split returns the members of a JSON object, or the elements of an array with
// no names, as slices of text. It reports whether text is one such value.
func split(text []byte, kind jsontext.Kind) (object, bool) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != kind {
		return nil, false
	}
	var members object
	for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		var name string
		if kind == '{' {
			key, err := decoder.ReadToken()
			if err != nil {
				return nil, false
			}
			name = key.String()
		}
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, false
		}
		end := int(decoder.InputOffset())
		members = append(members, member{name, text[end-len(value) : end : end]})
	}
	if _, err := decoder.ReadToken(); err != nil {
		return nil, false
	}
	_, err := decoder.ReadToken()
	return members, errors.Is(err, io.EOF)
}

func kindOf(value bus.JSON) jsontext.Kind { return jsontext.Value(value).Kind() }

// objectOf returns the members of value, or none if it is not an object.
func objectOf(value bus.JSON) object {
	members, _ := split(value, '{')
	return members
}

func elementsOf(value bus.JSON) object {
	elements, _ := split(value, '[')
	return elements
}

// get returns a member, or nil if it is absent or null.
func (o object) get(name string) bus.JSON {
	for _, m := range o {
		if m.name == name && kindOf(m.value) != 'n' {
			return m.value
		}
	}
	return nil
}

func (o object) object(name string) object { return objectOf(o.get(name)) }
func (o object) isTrue(name string) bool   { return kindOf(o.get(name)) == 't' }

// text returns a member that is a string, or "".
func (o object) text(name string) string {
	if value := o.get(name); kindOf(value) == '"' {
		return bus.Text(value)
	}
	return ""
}

// with returns a copy that has one member set, or removed if value is nil.
func (o object) with(name string, value bus.JSON) object {
	isNamed := func(m member) bool { return m.name == name }
	at := slices.IndexFunc(o, isNamed)
	rest := slices.DeleteFunc(slices.Clone(o), isNamed)
	if value == nil {
		return rest
	}
	if at < 0 {
		at = len(rest)
	}
	return slices.Insert(rest, at, member{name, value})
}

func (o object) json() bus.JSON {
	text := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(append(text, bus.String(m.name)...), ':'), m.value...)
	}
	return append(text, '}')
}

// checkSpelling refuses an object in which another reader could find another
// value for one of the names than get does.
func (o object) checkSpelling(names ...string) error {
	seen := make([]bool, len(names))
	for _, m := range o {
		folded := fold(m.name)
		at := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, folded) })
		switch {
		case at < 0:
			continue
		case m.name != names[at]:
			return fmt.Errorf("the key %q is spelt another way", names[at])
		case seen[at]:
			return fmt.Errorf("the key %q is repeated", names[at])
		}
		seen[at] = true
	}
	return nil
}

// fold returns a name as the laxest reader takes it: Go's encoding/json ignores
// case, with ſ as s and K as k, and a reader in C stops at a NUL.
func fold(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	return strings.ToLower(strings.ToUpper(strings.TrimSpace(name)))
}

// idKey is the same for two spellings of a string, and differs between 1 and "1".
func idKey(id bus.JSON) string {
	if kindOf(id) == '"' {
		return `"` + bus.Text(id)
	}
	return string(id)
}

var edgeID = sync.OnceValue(func() *regexp.Regexp {
	const id, version = `"id"\s*:\s*("[^"\\[:cntrl:]]*"|0|-?[1-9]\d*)\s*`, `\s*"jsonrpc"\s*:\s*"2\.0"\s*`
	return regexp.MustCompile(`^\s*\{(?:` + version + `,)?\s*` + id + `,|` + id + `(?:,` + version + `)?\}\s*$`)
})

// guessID finds the id of a message that cannot be read, so that nobody is left
// waiting for it. The SDKs write it first or last.
func guessID(text []byte) bus.JSON {
	if match := edgeID().FindSubmatch(edges(text)); match != nil {
		return slices.Concat(match[1], match[2])
	}
	return nil
}

func envelope(id bus.JSON) object {
	return object{{"jsonrpc", bus.String("2.0")}}.with("id", id)
}

// request makes a notification if id is nil.
func request(id bus.JSON, method string, params object) object {
	return envelope(id).with("method", bus.String(method)).with("params", params.json())
}

// outcome is the part of a response that says how a request ended. One of the two is set.
type outcome struct {
	result, failure bus.JSON
}

func outcomeOf(message object) outcome {
	if failure := message.get("error"); failure != nil {
		return outcome{failure: failure}
	}
	return outcome{result: message.get("result")}
}

func failed(code int, reason string) outcome {
	return outcome{failure: fmt.Appendf(nil, `{"code":%d,"message":%s}`, code, []byte(bus.String("hookrail: "+reason)))}
}

func (o outcome) in(message object) object {
	return message.with("result", o.result).with("error", o.failure)
}

func (o outcome) response(id bus.JSON) []byte {
	if id == nil {
		id = bus.JSON("null")
	}
	return o.in(envelope(id)).json()
}
