// Package wire reads and writes the bodies of OpenAI Chat Completions, OpenAI
// Responses and Anthropic Messages, plain and streamed.
//
// Hooks see a view of a body: its top level less the settings of a request, or
// less the envelope of a reply. What they leave alone keeps its bytes.
package wire

import (
	"slices"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
	"github.com/hookrail/hookrail/bus/unstable/sse"
)

// API is one provider's format.
type API struct {
	// settings are the members of a request that hooks do not see, and content
	// the known ones that they do.
	settings, content names
	// turns names the request's list of messages, and limits its caps on output.
	turns  string
	limits []string
	// signedIn names a message's list of blocks that may be signed.
	signedIn string
	// envelope are the members of a reply that hooks do not see, and items names its list.
	envelope names
	items    string
	// flatErrors is set where an error event has no object of its own for the error.
	flatErrors bool

	// format returns what a request says of the form of its reply.
	format func(body object) object
	// conceal, if set, takes out of a prompt what no event may hold.
	conceal func(prompt object) object
	// outgoing makes the last changes to a request's body.
	outgoing func(r *Request, body object) object
	usage    func(usage object) bus.Usage
	// tidy takes out of a changed item whatever would give its old text away.
	tidy func(was, now object) object
	// checkTools returns a reply with its tool calls as check decides them.
	checkTools func(reply object, check ToolCheck) object
	// answer makes a reply of one assistant message.
	answer func(model string, text bus.JSON, usage bus.Usage) object
	// render streams a whole reply.
	render    func(r *Request, reply object) []frame
	newFolder func(r *Request) folder
}

// ErrorBody returns an error that both providers' SDKs read as their own.
func ErrorBody(status int, code, message string) []byte {
	kind := "invalid_request_error"
	switch {
	case status == 401:
		kind = "authentication_error"
	case status == 403:
		kind = "permission_error"
	case status == 413:
		kind = "request_too_large"
	case status == 429:
		kind = "rate_limit_error"
	case status >= 500:
		kind = "api_error"
	}
	detail := typed(kind).With("code", bus.String(code)).With("message", bus.String(message)).With("param", null)
	return typed("error").With("error", detail.JSON()).JSON()
}

// ErrorEvent returns the event that ends a stream with an error.
func ErrorEvent(data []byte) []byte {
	if rawjson.ObjectOf(data).Text("type") == responseFailed {
		return sse.Encode(responseFailed, data)
	}
	return sse.Encode("error", data)
}

// OwnErrorEvent returns the event for an ErrorBody. Responses has the code and the message at its top level.
func (r *Request) OwnErrorEvent(body []byte) []byte {
	if data := rawjson.ObjectOf(body); r.api.flatErrors {
		body = slices.Concat(data, data.Object("error").With("type", nil)).JSON()
	}
	return ErrorEvent(body)
}

// Overlay returns the JSON object base with the members of the JSON object over.
func Overlay(base, over []byte) (bus.JSON, error) {
	members, err := parse(over)
	if err != nil {
		return nil, err
	}
	merged := rawjson.ObjectOf(base)
	for _, m := range members {
		merged = merged.With(m.Name, m.Value)
	}
	return merged.JSON(), nil
}
