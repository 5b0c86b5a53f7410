package mcpproxy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// Codes of JSON-RPC errors.
const (
	codeParse          = -32700
	codeInvalidRequest = -32600
	codeInvalidParams  = -32602
	codeInternal       = -32603
)

const (
	methodInitialize  = "initialize"
	methodInitialized = "notifications/initialized"
	methodCall        = "tools/call"
	methodResource    = "resources/read"
	methodPrompt      = "prompts/get"
	methodList        = "tools/list"
	methodListChanged = "notifications/tools/list_changed"
	methodCancelled   = "notifications/cancelled"
	methodTaskGet     = "tasks/get"
	methodTaskResult  = "tasks/result"
	methodTaskNews    = "notifications/tasks"

	// Since 2026-07-28 a request carries its version under this key of _meta, and there is no handshake.
	metaVersion = "io.modelcontextprotocol/protocolVersion"
)

type object = rawjson.Object

func isTrue(o object, name string) bool { return rawjson.Kind(o.NonNull(name)) == 't' }

// checkSpelling refuses an object in which another reader could find another
// value for one of the names than NonNull does.
func checkSpelling(o object, names ...string) error {
	seen := make([]bool, len(names))
	for _, m := range o {
		folded := fold(m.Name)
		at := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, folded) })
		switch {
		case at < 0:
			continue
		case m.Name != names[at]:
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
	if rawjson.Kind(id) == '"' {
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
	return object{}.With("jsonrpc", bus.String("2.0")).With("id", id)
}

// request makes a notification if id is nil.
func request(id bus.JSON, method string, params object) object {
	return envelope(id).With("method", bus.String(method)).With("params", params.JSON())
}

// outcome is the part of a response that says how a request ended. One of the two is set.
type outcome struct {
	result, failure bus.JSON
}

func outcomeOf(message object) outcome {
	if failure := message.NonNull("error"); failure != nil {
		return outcome{failure: failure}
	}
	return outcome{result: message.NonNull("result")}
}

func failed(code int, reason string) outcome {
	return outcome{failure: fmt.Appendf(nil, `{"code":%d,"message":%s}`, code, []byte(bus.String("hookrail: "+reason)))}
}

func (o outcome) in(message object) object {
	return message.With("result", o.result).With("error", o.failure)
}

func (o outcome) response(id bus.JSON) []byte {
	if id == nil {
		id = bus.JSON("null")
	}
	return o.in(envelope(id)).JSON()
}
