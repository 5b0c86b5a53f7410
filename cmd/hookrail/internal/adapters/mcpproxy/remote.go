package mcpproxy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// acceptTimeout is how long the client's next message waits for one that must arrive first.
const acceptTimeout = 30 * time.Second

// remote speaks streamable HTTP. The SDK's transport would respell messages, and
// opens the server's own stream only for the SDK's own client.
type remote struct {
	address string
	header  http.Header
	client  *http.Client
	receive func([]byte, error)

	ctx             context.Context
	cancel          context.CancelFunc
	posts, listener sync.WaitGroup

	// renewing lets one request at a time replace a session that the server has forgotten.
	renewing sync.Mutex

	mu               sync.Mutex
	session, version string
	// handshake is the client's initialize request.
	handshake     object
	stopped       bool
	stopListening context.CancelFunc
	open          map[*exchange]struct{}
}

// exchange is one POST and what answers it.
type exchange struct {
	method string
	// id is nil for a notification, a response or a batch.
	id       []byte
	cancel   context.CancelFunc
	answered bool
	// receive takes the messages that come back.
	receive func([]byte, error)
}

// Remote returns a streamable HTTP server. Every request to it carries header.
func Remote(address string, header http.Header) (Server, error) {
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return nil, errors.New("the MCP server's URL must start with http:// or https://")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute}
	client := &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		// The headers may hold a key, and a POST that becomes a GET loses its message.
		if first := via[0]; len(via) > 3 || next.Method != first.Method || next.URL.Host != first.URL.Host || next.URL.Scheme != first.URL.Scheme {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	ctx, cancel := context.WithCancel(context.Background())
	return &remote{address: address, header: header, client: client, ctx: ctx, cancel: cancel, open: map[*exchange]struct{}{}}, nil
}

func (r *remote) start(receive func([]byte, error), _ func()) error {
	r.receive = receive
	return nil
}

func (r *remote) send(text []byte, schema object) error {
	message := rawjson.ObjectOf(text)
	ctx, cancel := context.WithCancel(r.ctx)
	x := &exchange{method: message.Text("method"), cancel: cancel, receive: r.receive}
	if x.method != "" {
		x.id = message.NonNull("id")
	}
	if err := r.admit(x); err != nil {
		cancel()
		return err
	}
	accepted := make(chan error, 1)
	go func() {
		defer r.finish(x)
		response, err := r.post(ctx, x, text, routingHeaders(message, schema))
		if err == nil && x.id == nil && response.StatusCode >= http.StatusMultipleChoices {
			_ = response.Body.Close()
			err = statusError(response)
		}
		accepted <- err
		if err == nil {
			err = r.readAnswer(ctx, x, response)
		}
		if x.id != nil && !x.answered && ctx.Err() == nil {
			r.receive(failed(codeInternal, cmp.Or(err, errors.New("the MCP server sent no answer")).Error()).response(x.id), nil)
		}
	}()
	// Requests run side by side. The handshake and notifications keep their order.
	if x.id != nil && x.method != methodInitialize {
		return nil
	}
	var err error
	select {
	case err = <-accepted:
	case <-time.After(acceptTimeout):
	}
	r.follow(x, message)
	if x.id != nil {
		return nil
	}
	return err
}

func (r *remote) admit(x *exchange) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.stopped:
		return errServerGone
	case len(r.open) >= 2*maxOpenRequests:
		return errors.New("too many requests are open: the limit is 2,048")
	}
	r.open[x] = struct{}{}
	r.posts.Add(1)
	return nil
}

func (r *remote) finish(x *exchange) {
	x.cancel()
	r.mu.Lock()
	delete(r.open, x)
	r.mu.Unlock()
	r.posts.Done()
}

// follow does what a notification asks of the transport.
func (r *remote) follow(sent *exchange, message object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case sent.method == methodInitialize:
		r.handshake = message
	case sent.method == methodInitialized && r.stopListening == nil:
		r.startListening()
	case sent.method == methodCancelled:
		// Without a session, closing its stream is what cancels a request.
		cancelled := idKey(message.Object("params").NonNull("requestId"))
		for x := range r.open {
			if x.id != nil && idKey(x.id) == cancelled {
				x.cancel()
			}
		}
	}
}

func (r *remote) do(ctx context.Context, method string, body []byte, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	session, version := r.session, r.version
	r.mu.Unlock()
	maps.Copy(request.Header, r.header)
	for name, value := range map[string]string{
		"Content-Type": "application/json", "Accept": "application/json, text/event-stream", headerSession: session, headerVersion: version,
	} {
		if value != "" {
			request.Header.Set(name, value)
		}
	}
	maps.Copy(request.Header, header)
	maps.DeleteFunc(request.Header, func(_ string, values []string) bool { return values == nil })
	response, err := r.client.Do(request)
	if err != nil {
		// The outer error quotes the URL, which may hold a key.
		return nil, fmt.Errorf("the MCP server cannot be reached: %w", errors.Unwrap(err))
	}
	if given := response.Header.Get(headerSession); given != "" && response.StatusCode == http.StatusOK {
		r.mu.Lock()
		r.session = cmp.Or(r.session, given)
		r.mu.Unlock()
	}
	return response, nil
}

func statusError(response *http.Response) error {
	return fmt.Errorf("the MCP server answered with HTTP status %d", response.StatusCode)
}

func isEventStream(response *http.Response) bool {
	media, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return response.StatusCode == http.StatusOK && media == "text/event-stream"
}

func (r *remote) readAnswer(ctx context.Context, x *exchange, response *http.Response) error {
	if isEventStream(response) {
		return r.readStream(ctx, x, response)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxMessageBytes+1))
	switch {
	case err != nil:
		return errors.New("the MCP server's answer was cut off")
	case len(body) > maxMessageBytes:
		return errTooLarge
	case response.StatusCode == http.StatusOK:
		r.deliver(x, body)
	case rawjson.Kind(rawjson.ObjectOf(body).NonNull("error")) == '{':
		// A refusal may have no id, and a client needs its code to choose another version.
		r.deliver(x, outcomeOf(rawjson.ObjectOf(body)).response(x.id))
	default:
		return statusError(response)
	}
	return nil
}

func (r *remote) deliver(x *exchange, text []byte) {
	if message := rawjson.ObjectOf(text); x.id != nil && message.NonNull("method") == nil && idKey(message.NonNull("id")) == idKey(x.id) {
		x.answered = true
		if x.method == methodInitialize {
			r.mu.Lock()
			r.version = message.Object("result").Text("protocolVersion")
			r.mu.Unlock()
		}
	}
	x.receive(text, nil)
}

func (r *remote) stop() error {
	r.mu.Lock()
	r.stopped = true
	session := r.session
	r.mu.Unlock()
	deadline := time.AfterFunc(stopTimeout, r.cancel)
	defer deadline.Stop()
	r.posts.Wait()
	r.cancel()
	r.listener.Wait()
	defer r.client.CloseIdleConnections()
	if session != "" {
		ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
		defer cancel()
		// Ending the session is a courtesy, which a server may refuse.
		if response, err := r.do(ctx, http.MethodDelete, nil, nil); err == nil {
			_ = response.Body.Close()
		}
	}
	return nil
}
