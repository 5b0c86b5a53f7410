package mcpproxy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/hookrail/hookrail/bus/unstable/sse"
)

const maxFailedResumes = 5

// eventStream is a stream of server-sent events, across its connections.
type eventStream struct {
	lastID string
	retry  time.Duration
}

// read calls each for every message, until the body ends or each returns false.
func (s *eventStream) read(body io.ReadCloser, each func(data []byte) bool) error {
	defer func() { _ = body.Close() }()
	events := sse.NewReader(body)
	events.LastID, events.Retry = s.lastID, s.retry
	for {
		event, err := events.Next()
		s.lastID, s.retry = events.LastID, events.Retry
		if errors.Is(err, sse.ErrTooLarge) {
			return errTooLarge
		}
		message := bytes.TrimSpace(event.Data)
		isMessage := len(message) > 0 && cmp.Or(event.Name, "message") == "message"
		if err != nil || event.Unterminated || isMessage && !each(message) {
			return nil
		}
	}
}

// wait reports whether the time between two connections passed before ctx ended.
func (s *eventStream) wait(ctx context.Context) bool {
	select {
	case <-time.After(cmp.Or(s.retry, time.Second)):
		return true
	case <-ctx.Done():
		return false
	}
}

var errNoStream = errors.New("the MCP server offers no stream to resume")

func (r *remote) openStream(ctx context.Context, stream *eventStream) (io.ReadCloser, error) {
	header := http.Header{"Accept": {"text/event-stream"}}
	if stream.lastID != "" {
		header.Set("Last-Event-ID", stream.lastID)
	}
	response, err := r.do(ctx, http.MethodGet, nil, header)
	if err != nil {
		return nil, err
	}
	if isEventStream(response) {
		return response.Body, nil
	}
	_ = response.Body.Close()
	// A conflict means that the server has yet to notice the end of the last connection.
	if code := response.StatusCode; code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusConflict {
		return nil, statusError(response)
	}
	return nil, errNoStream
}

// readStream reads a POST's stream up to its answer. A server may close the
// stream early and have it resumed; the request itself is never sent again.
func (r *remote) readStream(ctx context.Context, x *exchange, response *http.Response) error {
	var stream eventStream
	each := func(data []byte) bool {
		r.deliver(x, data)
		return !x.answered
	}
	err := stream.read(response.Body, each)
	for failures := 0; !x.answered && x.id != nil && stream.lastID != "" && failures < maxFailedResumes; {
		if errors.Is(err, errTooLarge) || errors.Is(err, errNoStream) || !stream.wait(ctx) {
			break
		}
		var body io.ReadCloser
		before := stream.lastID
		if body, err = r.openStream(ctx, &stream); err == nil {
			err = stream.read(body, each)
		}
		if failures++; stream.lastID != before {
			failures = 0
		}
	}
	return err
}

// startListening replaces the server's own stream. It needs r.mu.
func (r *remote) startListening() {
	if r.stopListening != nil {
		r.stopListening()
	}
	if !r.stopped {
		ctx, cancel := context.WithCancel(r.ctx)
		r.stopListening = cancel
		r.listener.Go(func() { r.listen(ctx) })
	}
}

// listen relays what the server says outside any request, if it offers a stream for that.
func (r *remote) listen(ctx context.Context) {
	var stream eventStream
	for {
		body, err := r.openStream(ctx, &stream)
		if err == nil {
			err = stream.read(body, func(data []byte) bool {
				r.receive(data, nil)
				return true
			})
		}
		if errors.Is(err, errTooLarge) {
			r.receive(nil, err)
			// Resuming would only fetch the same message again.
			stream.lastID = ""
		}
		if errors.Is(err, errNoStream) || !stream.wait(ctx) {
			return
		}
	}
}
