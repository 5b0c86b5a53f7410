package modelapi

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/agentclient/modelapi/internal/wire"
)

const (
	chunksAhead = 64
	// keepAliveEvery is well under the minute of silence after which load balancers close a connection.
	keepAliveEvery = 10 * time.Second
	keepAlive      = ": keep-alive\n\n"
)

// readStream reads a streamed reply to its end, and passes on what the hooks release on the way.
func (c *modelCall) readStream(ctx context.Context, header http.Header, ahead *readAhead) error {
	body, err := decoded(header, ahead)
	if err != nil {
		return unreadable(err)
	}
	defer func() { _ = body.Close() }()
	c.stream = c.request.ReadStream(body)
	if c.request.Stream {
		c.relay(ctx, ahead)
	}
	for err == nil {
		// With no caller left, the rest is still read for its usage.
		if err = c.stream.Next(); c.stream.Ended() {
			c.leave()
		}
	}
	if errors.Is(err, io.EOF) {
		if c.reply, err = c.stream.Reply(); err == nil {
			return nil
		}
	}
	ahead.caughtUp()
	if failure, ok := errors.AsType[*wire.Failure](err); ok {
		return &providerError{status: http.StatusBadGateway, body: failure.Data, inStream: true}
	}
	return unreadable(err)
}

func (c *modelCall) relay(ctx context.Context, ahead *readAhead) {
	if !c.transport.options.HoldStreams {
		c.stream.GoLive(func() wire.Text { return agentclient.NewText(ctx) })
	}
	silent := true
	ahead.tick = func() {
		if silent {
			c.write(c.status, c.header, []byte(keepAlive))
		}
		silent = true
	}
	ahead.caughtUp = func() {
		if c.done || c.req.Context().Err() != nil {
			return
		}
		events, err := c.stream.Release(ctx)
		c.write(c.status, c.header, events)
		silent = silent && len(events) == 0
		if denied, ok := errors.AsType[*agentclient.DeniedError](err); ok {
			c.cutBy = denied
			c.finish(c.denial(denied.Code, denied.Hook, denied.Reason), nil) //nolint:bodyclose // The caller closes it.
			c.leave()
		}
	}
}
