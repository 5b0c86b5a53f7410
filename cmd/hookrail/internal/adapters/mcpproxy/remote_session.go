package mcpproxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// post sends a message. Status 404 says that the server has forgotten the session and
// has not acted on the message, so a request is sent once more, in a new session.
func (r *remote) post(ctx context.Context, x *exchange, text []byte, header http.Header) (*http.Response, error) {
	response, err := r.do(ctx, http.MethodPost, text, header)
	if err != nil || response.StatusCode != http.StatusNotFound || x.id == nil {
		return response, err
	}
	lost := response.Request.Header.Get(headerSession)
	if lost == "" {
		return response, nil
	}
	_ = response.Body.Close()
	if err := r.renew(ctx, lost); err != nil {
		return nil, fmt.Errorf("the MCP server has ended the session, and a new one could not be opened: %w", err)
	}
	return r.do(ctx, http.MethodPost, text, header)
}

// renew repeats the client's handshake, unless another request has already replaced the lost session.
func (r *remote) renew(ctx context.Context, lost string) error {
	r.renewing.Lock()
	defer r.renewing.Unlock()
	r.mu.Lock()
	current, version, handshake := r.session, r.version, r.handshake
	r.mu.Unlock()
	if current != lost {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, acceptTimeout)
	defer cancel()
	response, err := r.do(ctx, http.MethodPost, handshake.JSON(), http.Header{headerSession: nil, headerVersion: nil}) //nolint:bodyclose // readAnswer closes it.
	if err != nil {
		return err
	}
	session := response.Header.Get(headerSession)
	var agreed string
	x := &exchange{id: handshake.NonNull("id"), receive: func(text []byte, _ error) {
		agreed = cmp.Or(agreed, bus.Text(rawjson.Get(text, "result", "protocolVersion")))
	}}
	if err := r.readAnswer(ctx, x, response); err != nil {
		return err
	}
	if agreed != version {
		return errors.New("it did not agree to the same protocol version")
	}
	response, err = r.do(ctx, http.MethodPost, request(nil, methodInitialized, nil).JSON(), http.Header{headerSession: response.Header.Values(headerSession)})
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	r.mu.Lock()
	r.session = session
	r.startListening()
	r.mu.Unlock()
	// A server that was restarted may have other tools.
	r.receive(request(nil, methodListChanged, nil).JSON(), nil)
	return nil
}
