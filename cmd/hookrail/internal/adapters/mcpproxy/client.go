package mcpproxy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// fromClient takes one line. What cannot be read in one way only is refused, as the server might find a call in it.
func (s *session) fromClient(ctx context.Context, line []byte, err error) {
	if err == nil && len(bytes.TrimSpace(line)) == 0 {
		return
	}
	if err == nil && utf8.Valid(line) {
		if message := rawjson.ObjectOf(line); message != nil {
			s.clientMessage(ctx, line, message)
			return
		}
		if batch := rawjson.Items(line); batch != nil {
			s.clientBatch(ctx, line, batch)
			return
		}
	}
	err = cmp.Or(err, errors.New("a line must be one JSON-RPC message in UTF-8"))
	s.toClient(failed(codeParse, err.Error()).response(guessID(line)))
}

func checkEnvelope(message object) error {
	if len(message) == 0 {
		return errors.New("a message must be an object with a method or an id")
	}
	if method := message.NonNull("method"); method != nil && rawjson.Kind(method) != '"' {
		return errors.New("the method must be a string")
	}
	return checkSpelling(message, "id", "method", "params")
}

func (s *session) clientBatch(ctx context.Context, line []byte, batch []bus.JSON) {
	var ids []bus.JSON
	isPlain := true
	for _, element := range batch {
		message := rawjson.ObjectOf(element)
		method := fold(message.Text("method"))
		isPlain = isPlain && checkEnvelope(message) == nil &&
			!slices.Contains([]string{methodCall, methodResource, methodPrompt, methodTaskGet, methodTaskResult, methodCancelled}, method)
		if id := message.NonNull("id"); id != nil && method != "" {
			ids = append(ids, id)
		}
	}
	switch {
	case isPlain:
		s.forward(line, ids...)
	case !s.batches.open(ids):
		s.toClient(failed(codeInvalidRequest, "the batch repeats an id, or more than 1,024 batched requests are open").response(nil))
	default:
		for _, element := range batch {
			s.clientMessage(ctx, element, rawjson.ObjectOf(element))
		}
	}
}

func (s *session) clientMessage(ctx context.Context, text []byte, message object) {
	id := message.NonNull("id")
	if err := checkEnvelope(message); err != nil {
		s.respond(id, failed(codeInvalidRequest, err.Error()).response(id))
		return
	}
	switch fold(message.Text("method")) {
	case methodCall:
		s.hold(ctx, message, len(text), s.callTool)
	case methodResource, methodPrompt:
		s.hold(ctx, message, len(text), s.read)
	case methodTaskGet, methodTaskResult:
		s.hold(ctx, message, len(text), s.askAfterTask)
	case methodCancelled:
		if !s.cancel(message) {
			s.forward(text)
		}
	case methodList:
		s.catalog.expect(id)
		s.forward(text, id)
	case "":
		s.forward(text)
	default:
		s.forward(text, id)
	}
}

// forward passes text on untouched. If it cannot, it answers the requests with these ids.
func (s *session) forward(text []byte, ids ...bus.JSON) {
	if err := s.Server.send(text, nil); err != nil {
		s.Logger.Warn("a message did not reach the MCP server", "error", err)
		for _, id := range ids {
			if id != nil {
				s.respond(id, failed(codeInternal, err.Error()).response(id))
			}
		}
	}
}
