package modelapi

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/hookrail/hookrail/agentclient/modelapi/internal/wire"
)

// caller is the side of a call that RoundTrip returns to: one response, which a stream starts before the call has ended.
type caller struct {
	req     *http.Request
	request *wire.Request
	callID  string
	// outcomes takes the one outcome of RoundTrip.
	outcomes chan outcome
	// leave says that nobody waits for more of the reply.
	leave func()

	// body is set once a stream has started, and stopWatching ends its tie to the request's context.
	body         *io.PipeWriter
	stopWatching func() bool
	// done is set once the response is complete, or the caller has gone.
	done bool
}

type outcome struct {
	response *http.Response
	err      error
}

func (c *caller) deliver(response *http.Response, err error) {
	if response != nil {
		response.Header.Set("Hookrail-Call-Id", c.callID)
	}
	c.outcomes <- outcome{response, err}
}

// write sends events, after the provider's status and header if they are the first.
func (c *caller) write(status int, header http.Header, events []byte) {
	if c.done || len(events) == 0 {
		return
	}
	if c.body == nil {
		reader, writer := io.Pipe()
		ctx := c.req.Context()
		c.body, c.stopWatching = writer, context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
		response := newResponse(c.req, status, header.Clone(), nil) //nolint:bodyclose // The caller closes it.
		response.Body, response.ContentLength = streamBody{reader, c.leave}, -1
		response.Header.Del("Content-Length")
		c.deliver(response, nil)
	} else {
		events = withoutMark(events)
	}
	_, err := c.body.Write(events)
	c.done = err != nil
}

// withoutMark removes a byte-order mark, which is only one at the very start of a stream.
func withoutMark(events []byte) []byte { return bytes.TrimPrefix(events, []byte("\ufeff")) }

// finish ends the call with a response. In a stream that has started, a failure becomes an event.
func (c *caller) finish(response *http.Response, err error) {
	done := c.done
	c.done = true
	if c.body == nil {
		if !done {
			c.deliver(response, err)
		}
		return
	}
	defer c.stopWatching()
	defer func() { _ = c.body.Close() }()
	if err != nil {
		response = unreadable(err).response(c.req) //nolint:bodyclose // It is in memory.
	}
	rest, _ := io.ReadAll(response.Body) // It is in memory.
	if response.StatusCode >= http.StatusBadRequest {
		rest = c.request.OwnErrorEvent(rest)
	}
	if !done {
		_, _ = c.body.Write(withoutMark(rest))
	}
}

// streamBody is the body of a stream that has started. To close it early is to hang up.
type streamBody struct {
	*io.PipeReader
	leave func()
}

func (b streamBody) Close() error {
	b.leave()
	return b.PipeReader.Close()
}
