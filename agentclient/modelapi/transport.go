// Package modelapi puts Hookrail's hooks around the HTTP calls of a model
// provider's SDK. It covers OpenAI Chat Completions, OpenAI Responses and
// Anthropic Messages, plain and streamed.
//
// A [Transport] goes into the http.Client that the SDK is given. A hook's answer
// comes back as a reply of the provider's, and a denial as a 403 that SDKs do not retry.
package modelapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/agentclient/modelapi/internal/wire"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/headers"
)

// RunHeader names the request header that holds a call's run, as JSON that may be
// percent-encoded. Its members replace those of the run in the request's context.
// The provider sees no header whose name starts with "Hookrail-".
const RunHeader = "Hookrail-Run"

const maxRunBytes = 64 << 10

// Options configure a Transport.
type Options struct {
	// Base makes the calls. Default: http.DefaultTransport.
	Base http.RoundTripper
	// HoldStreams sends a streamed reply only once all of it is decided. By default the chain
	// says how it may go, and text goes on as soon as no hook could still change it.
	HoldStreams bool
	// PassStreams hands a streamed reply to the caller as it arrives. The after hooks
	// then only observe: they can neither mask it nor withhold it.
	PassStreams bool
	// CheckToolCalls sends each tool call in a reply through before_tool. A call that may not be
	// made is taken out and the reason put in as text, and changed arguments are written back.
	CheckToolCalls bool
	// Unchecked lists the ends of paths that may reach the provider with no hooks
	// and no record, such as "/embeddings" or "/files/*". Other than calls that
	// can be checked, and the listing of models, all else is refused.
	Unchecked []string
}

// Transport is an http.RoundTripper that checks model calls. It is safe for parallel calls.
type Transport struct {
	client  *agentclient.Client
	options Options
	calls   sync.WaitGroup
	pace    pace
	pauses  pauses
}

// NewTransport returns a transport whose events client sends.
func NewTransport(client *agentclient.Client, options Options) (*Transport, error) {
	for _, pattern := range options.Unchecked {
		if _, err := path.Match(pattern, ""); err != nil || !strings.HasPrefix(pattern, "/") || path.Clean(pattern) != pattern {
			return nil, fmt.Errorf("the unchecked path %q is not a pattern such as /embeddings or /files/*", pattern)
		}
	}
	if options.HoldStreams && options.PassStreams {
		return nil, errors.New("streams cannot be both held and passed")
	}
	options.Base = cmp.Or(options.Base, http.DefaultTransport)
	return &Transport{client: client, options: options, pace: pace{chunksAhead, keepAliveEvery}}, nil
}

// RoundTrip returns an error only if the provider cannot be reached or the
// request's context ends. All that Hookrail refuses is a response.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	endpoint, checked, refused := t.route(req)
	switch {
	case refused != nil:
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return refused.response(req), nil
	case !checked:
		return t.options.Base.RoundTrip(forProvider(req.Context(), req))
	}
	body, refused := readRequest(req)
	if refused != nil {
		return refused.response(req), nil
	}
	request, err := endpoint.ParseRequest(body)
	if err != nil {
		return invalid("the request's body", err).response(req), nil
	}
	if request.Background {
		if !t.isUnchecked(req.URL.Path) {
			return notCovered("Hooks cannot see the reply to a call in background mode").response(req), nil
		}
		return t.options.Base.RoundTrip(withBody(forProvider(req.Context(), req), body))
	}
	run, err := runOf(req)
	if err != nil {
		return invalid("the "+RunHeader+" header", err).response(req), nil
	}
	return t.start(req, request, run)
}

// Wait returns once every call has sent its after event. A call whose caller hung
// up outlives RoundTrip by a few seconds, so call Wait before closing the client.
func (t *Transport) Wait() { t.calls.Wait() }

func runOf(req *http.Request) (bus.Run, error) {
	run, _ := agentclient.RunFrom(req.Context())
	values := req.Header.Values(RunHeader)
	switch {
	case len(values) == 0:
		return run, nil
	case len(values) > 1:
		return run, errors.New("it is given more than once")
	case len(values[0]) > maxRunBytes:
		return run, errors.New("it is over the limit of 64 KiB")
	}
	base, err := json.Marshal(run)
	if err != nil {
		return run, err
	}
	merged, err := wire.Overlay(base, headers.Run(values[0]))
	if err != nil {
		return run, err
	}
	return bus.ParseRun(merged)
}
