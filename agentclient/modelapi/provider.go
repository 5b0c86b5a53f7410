package modelapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/agentclient/modelapi/internal/wire"
	"github.com/hookrail/hookrail/bus"
)

// grace is how long a call goes on once its caller has hung up or its last event
// has come. A reply that ends within it reports its true usage.
const grace = 2 * time.Second

// outlast returns a context that ends a grace after parent does or leave is called, or at once with cut.
func outlast(parent context.Context) (ctx context.Context, leave, cut func()) {
	caller, leave := context.WithCancel(parent)
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	context.AfterFunc(caller, func() {
		select {
		case <-time.After(grace):
			cancel()
		case <-ctx.Done():
		}
	})
	return ctx, leave, func() { cancel(); leave() }
}

var errHungUp = errors.New("the caller hung up, and the usage is estimated")

// providerError is an error in the provider's own words: a status, or an event in a stream.
type providerError struct {
	status   int
	body     []byte
	inStream bool
}

func (e *providerError) prefix() string {
	if e.inStream {
		return "the provider's stream failed: "
	}
	return fmt.Sprintf("the provider answered %d: ", e.status)
}

func (e *providerError) Error() string {
	return e.prefix() + strings.ToValidUTF8(string(e.body), "\ufffd")
}

// changedTo returns the body for an error whose text a hook changed.
func (e *providerError) changedTo(text string) []byte {
	text = strings.TrimPrefix(text, e.prefix())
	if strings.HasPrefix(text, "{") && bus.CheckJSON(bus.JSON(text)) == nil {
		return []byte(text)
	}
	return wire.ErrorBody(e.status, codeProvider, text)
}

// send makes the call, and returns what the after event holds.
func (c *modelCall) send(ctx context.Context, prompt bus.JSON) (bus.JSON, *bus.Usage, error) {
	body, err := c.request.Body(prompt)
	if err != nil {
		message := fmt.Sprintf("Hookrail denied the call. The hooks left a prompt that cannot be sent: %v.", err)
		return nil, nil, &refusal{http.StatusForbidden, string(bus.CodeHookError), message}
	}
	if made, _ := agentclient.CallFrom(ctx); made.Replayed {
		return nil, nil, &refusal{http.StatusForbidden, string(bus.CodePolicy), "Hookrail denied the call. " + approvalUsed}
	}
	if err := c.req.Context().Err(); err != nil {
		return nil, nil, err
	}
	amended, err := c.exchangeAmending(ctx, body)
	if c.reply == nil && c.stream != nil && c.stream.Started() {
		// The record should hold what the caller has read, where the API lets it be put together.
		c.reply, _ = c.stream.Reply()
	}
	var output bus.JSON
	var usage *bus.Usage
	if c.reply != nil {
		output, usage = c.reply.Output, c.reply.Usage
	} else if c.stream != nil {
		usage = c.stream.Usage()
	}
	switch {
	case err == nil && usage == nil && amended && c.stream != nil:
		usage = estimate(c.stream, prompt)
	case err != nil && ctx.Err() != nil && !c.request.Free:
		usage, err = estimate(c.stream, prompt), errHungUp
		usage.Partial = c.stream == nil || !c.stream.UsageIsFinal()
	}
	if c.cutBy != nil {
		err = fmt.Errorf("the stream was cut off, as a piece was denied (%w)", c.cutBy.Code)
	}
	return output, usage, err
}

// exchangeAmending sends the call again, less what the provider objects to, if that may be of Hookrail's making.
func (c *modelCall) exchangeAmending(ctx context.Context, body []byte) (amended bool, err error) {
	for ; ; amended = true {
		err = c.exchange(ctx, body)
		failed, ok := errors.AsType[*providerError](err)
		if !ok || failed.status != http.StatusBadRequest && failed.status != http.StatusUnprocessableEntity {
			return amended, err
		}
		if body = c.request.Amend(body, failed.body); body == nil {
			return amended, err
		}
	}
}

// exchange leaves a whole reply in c.reply.
func (c *modelCall) exchange(ctx context.Context, sent []byte) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	req := withBody(forProvider(ctx, c.req), sent)
	// The base transport then asks for gzip and decodes it, where the caller might ask for anything.
	req.Header.Del("Accept-Encoding")
	response, err := c.transport.options.Base.RoundTrip(req)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 == 3 {
		// A proxy's caller would follow it with the prompt as it was before the hooks.
		return unreadable(fmt.Errorf("it is a redirect (%d); give the provider's final address", response.StatusCode))
	}
	c.status, c.header = response.StatusCode, response.Header.Clone()
	if c.header == nil {
		c.header = http.Header{}
	}
	dropBodyHeaders(c.header)
	dropOwnHeaders(c.header)

	failed, contentType := c.status >= http.StatusBadRequest, strings.ToLower(c.header.Get("Content-Type"))
	if !failed && (strings.HasPrefix(contentType, streamType) || c.request.Stream && !strings.Contains(contentType, "json")) {
		ahead := newReadAhead(response.Body, c.transport.pace)
		defer ahead.Close()
		defer stop()
		return c.readStream(ctx, response.Header, ahead)
	}
	body, err := decoded(response.Header, response.Body)
	if err != nil {
		return unreadable(err)
	}
	defer func() { _ = body.Close() }()
	text, err := readAll(body)
	if err == nil && failed {
		return &providerError{status: c.status, body: text}
	}
	if err == nil {
		c.reply, err = c.request.ParseReply(text)
	}
	if err != nil {
		return unreadable(err)
	}
	return nil
}

// estimate fills in what the provider has not reported, at four bytes a token. stream may be nil.
func estimate(stream *wire.Stream, prompt bus.JSON) *bus.Usage {
	const bytesPerToken = 4
	tokens := func(size int) int64 { return int64((size + bytesPerToken - 1) / bytesPerToken) }
	usage := &bus.Usage{}
	if stream != nil {
		usage = cmp.Or(stream.Usage(), usage)
		usage.OutputTokens += tokens(stream.Generated())
	}
	usage.InputTokens = cmp.Or(usage.InputTokens, tokens(textSize(prompt)))
	return usage
}

// textSize counts only the start of a long run of base64, as an image costs far fewer tokens than it has bytes.
func textSize(prompt bus.JSON) int {
	const longestWord = 4096
	size, run := 0, 0
	for _, b := range prompt {
		if run++; b < '+' || b > 'z' {
			run = 0
		}
		if run <= longestWord {
			size++
		}
	}
	return size
}
