package mcpproxy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// fromServer takes one message or batch. What cannot be read is dropped, as it might be a tool's result.
func (s *session) fromServer(ctx context.Context, text []byte, err error) {
	if err == nil {
		if s.Pins != nil {
			text = s.screen(text)
		}
		if message := rawjson.ObjectOf(text); message != nil {
			s.serverMessage(ctx, text, message)
			return
		}
		if batch := rawjson.Items(text); batch != nil {
			s.serverBatch(ctx, text, batch)
			return
		}
		if len(bytes.TrimSpace(text)) == 0 {
			return
		}
	}
	err = cmp.Or(err, errors.New("it is not JSON"))
	s.Logger.Warn("dropped a line from the MCP server", "error", err)
	if id := guessID(text); id != nil && !bytes.Contains(edges(text), []byte(`"method"`)) {
		s.fromServer(ctx, failed(codeInternal, "the server's answer was withheld: "+err.Error()).response(id), nil)
	}
}

func (s *session) serverBatch(ctx context.Context, text []byte, batch []bus.JSON) {
	if s.Pins != nil {
		for i := range batch {
			batch[i] = s.screen(batch[i])
		}
		text = rawjson.List(batch...)
	}
	concernsProxy := func(element bus.JSON) bool {
		message := rawjson.ObjectOf(element)
		id, method := message.NonNull("id"), message.Text("method")
		return method == methodListChanged || method == methodTaskNews || s.isOwn(id) || s.isHeld(id) || s.batches.awaits(id)
	}
	if !slices.ContainsFunc(batch, concernsProxy) {
		s.toClient(text)
		return
	}
	for _, element := range batch {
		s.serverMessage(ctx, element, rawjson.ObjectOf(element))
	}
}

func (s *session) serverMessage(ctx context.Context, text []byte, message object) {
	id, method := message.NonNull("id"), message.Text("method")
	answer := outcomeOf(message)
	if method == "" || answer.result != nil || answer.failure != nil {
		s.serverResponse(id, text, answer)
		return
	}
	switch method {
	case methodListChanged:
		s.catalog.forget()
	case methodTaskNews:
		text = message.With("params", s.checkTaskState(ctx, message.NonNull("params"))).JSON()
	}
	s.toClient(text)
}

func (s *session) serverResponse(id bus.JSON, text []byte, answer outcome) {
	s.catalog.learn(id, answer.result)
	switch {
	case s.isOwn(id):
		if answer.result == nil && answer.failure == nil {
			answer = failed(codeInternal, "the server's answer has neither a result nor an error")
		}
		if answers := s.takeWaiting(id); answers != nil {
			answers <- answer
		}
	case s.isHeld(id):
		s.Logger.Warn("dropped an answer that the client would take for that of an open tool call")
	default:
		s.respond(id, text)
	}
}

func (s *session) isOwn(id bus.JSON) bool { return strings.HasPrefix(bus.Text(id), s.idPrefix) }

func (s *session) isHeld(id bus.JSON) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held[idKey(id)] != nil
}
