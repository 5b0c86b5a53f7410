// Package mcpproxy stands between an MCP client and server, and puts tool calls,
// resources and prompts through the chain.
//
// It relays JSON-RPC messages as they are written, so it need not know the
// protocol's version or its other methods. A request whose answer must be checked
// goes to the server under an id of the proxy's own. No answer under such an id is
// ever relayed, so no trick with ids can get a result past the hooks.
package mcpproxy

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
)

const (
	maxOpenRequests = 1024
	maxHeldBytes    = 128 << 20
	// drainTimeout is how long calls may go on after the client has closed its end.
	drainTimeout = 10 * time.Second
)

var errServerGone = errors.New("the MCP server has gone")

// Server is the MCP server behind a proxy: see Command and Remote.
type Server interface {
	// start calls receive for each message, and ended once no more can come.
	start(receive func(text []byte, err error), ended func()) error
	// send takes a message or a batch. The schema is of a called tool's input.
	send(text []byte, schema object) error
	// stop returns what went wrong with the server, if anything did.
	stop() error
}

// Proxy relays one client's session. Client must have OnPause as its Options.OnPause.
type Proxy struct {
	Client *agentclient.Client
	Server Server
	Logger *slog.Logger
	// Pins may be nil.
	Pins *Pins
}

type session struct {
	Proxy
	output   lineWriter
	idPrefix string
	room     *semaphore.Weighted
	working  sync.WaitGroup
	catalog  catalog
	tasks    tasks
	batches  batches
	// life ends with the session, and attended when the client closes its end, after which no pause is waited out.
	life, attended context.Context

	mu     sync.Mutex
	closed bool
	asked  uint64
	// waiting holds the proxy's own requests, and held the client's, by idKey.
	waiting map[string]chan outcome
	held    map[string]*heldRequest
}

// Run relays until the client closes input, the server ends, or ctx does.
// Events carry the run of ctx.
func (p Proxy) Run(ctx context.Context, input io.Reader, output io.Writer) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	attended, leave := context.WithCancel(ctx)
	defer leave()
	s := &session{
		Proxy: p, output: lineWriter{output: output}, idPrefix: "hookrail-" + rand.Text()[:10] + "-",
		room: semaphore.NewWeighted(maxHeldBytes), life: ctx, attended: attended,
		waiting: map[string]chan outcome{}, held: map[string]*heldRequest{},
	}
	receive := func(text []byte, err error) { s.fromServer(ctx, text, err) }
	if err := p.Server.start(receive, func() { abort(errServerGone) }); err != nil {
		return err
	}
	go func() {
		defer leave()
		readLines(input, func(line []byte, err error) bool {
			s.fromClient(ctx, line, err)
			return ctx.Err() == nil
		})
	}()
	<-attended.Done()
	endedFirst := errors.Is(context.Cause(attended), errServerGone)

	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	drained := make(chan struct{})
	go func() {
		s.working.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-ctx.Done():
	case <-time.After(drainTimeout):
		abort(errors.New("the client has gone"))
	}
	// Stopping the server also frees a call that is stuck in writing to it.
	err := p.Server.stop()
	<-drained
	if err == nil && endedFirst {
		return errServerGone
	}
	return err
}

// toClient has no use for an error: a client that has gone closes the input too.
func (s *session) toClient(text []byte) { _ = s.output.write(text) }

// respond sends the response to the client's request id, or gives up on it if text is nil.
func (s *session) respond(id bus.JSON, text []byte) {
	if text = s.batches.gather(id, text); text != nil {
		s.toClient(text)
	}
}
