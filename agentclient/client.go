// Package agentclient puts Hookrail's hooks around an agent's calls.
//
// [Client.CallTool], [Client.CallModel], [Client.StreamModel] and [Client.Handoff]
// wrap a function: they send the before event, hand the function its input as the
// hooks changed it, and send the after event. [Client.Decide] is the bare call.
//
// A client fails closed: with no answer, the call is denied as bus.CodeUnreachable.
package agentclient

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hookrail/hookrail/bus"
)

// Options configure a Client.
type Options struct {
	// Tenant and Agent say who is calling. Both are required.
	Tenant string
	Agent  string
	// Timeout bounds one decision, retries included. Default: 10 s.
	Timeout time.Duration
	// FailOpen lets a call go on, unchecked and unrecorded, when no worker answers.
	// The decision is then bus.Continue with bus.CodeUnreachable. It does not
	// cover a denial of any kind, a call that has paused, a context that has ended,
	// or a publish that the server forbids.
	FailOpen bool
	// HoldStreams keeps all of a streamed reply back until its after event is decided.
	HoldStreams bool
	// ObserveAfter makes the wrappers send after events with Observe and not wait.
	// Results then reach the caller unredacted, and no hook can withhold them.
	ObserveAfter bool
	// OnPause, if set, makes the wrappers wait out a pause instead of returning it,
	// until it ends, it expires or their context does. It is called once for each
	// pause, so that the agent can tell its user.
	OnPause func(context.Context, bus.Interrupt)
}

const defaultTimeout = 10 * time.Second

// Client sends an agent's events. It is safe for parallel calls.
type Client struct {
	options  Options
	conn     *nats.Conn
	ownsConn bool
	inbox    *inbox
	// gateway, if set, stands in for conn and inbox.
	gateway  *gatewayClient
	observed *observeQueue
}

// Connect dials NATS and returns a client that owns the connection. Unless the
// connection names another, replies come to _INBOX.<tenant>.<agent>.
func Connect(connection bus.Connection, options Options) (*Client, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	connection.InboxPrefix = cmp.Or(connection.InboxPrefix, "_INBOX."+options.Tenant+"."+options.Agent)
	conn, err := connection.Connect(nats.Name("hookrail agent " + options.Tenant + "/" + options.Agent))
	if err != nil {
		return nil, err
	}
	client, err := New(conn, options)
	if err != nil {
		conn.Close()
		return nil, err
	}
	client.ownsConn = true
	return client, nil
}

// New returns a client on a connection that the caller keeps. It adds to the
// connection's error handler, which is where NATS reports a forbidden publish.
func New(conn *nats.Conn, options Options) (*Client, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	inbox, err := newInbox(conn)
	if err != nil {
		return nil, err
	}
	client := &Client{options: options, conn: conn, inbox: inbox}
	client.observed = newObserveQueue(client)
	return client, nil
}

func (o Options) check() error {
	if err := bus.CheckName(o.Tenant); err != nil {
		return fmt.Errorf("tenant: %w", err)
	}
	if err := bus.CheckName(o.Agent); err != nil {
		return fmt.Errorf("agent: %w", err)
	}
	return nil
}

// Close sends what Observe has queued, until ctx ends, and releases the client.
// It returns an error if some of those events could not be delivered.
func (c *Client) Close(ctx context.Context) error {
	err := c.observed.close(ctx)
	if c.gateway != nil {
		c.gateway.http.CloseIdleConnections()
		return err
	}
	c.inbox.close()
	if c.ownsConn {
		c.conn.Close()
	}
	return err
}

type runKey struct{}

// WithRun returns a context whose events carry run, unless they have a run of their own.
func WithRun(ctx context.Context, run bus.Run) context.Context {
	return context.WithValue(ctx, runKey{}, &run)
}

// RunFrom returns the run that WithRun put in ctx.
func RunFrom(ctx context.Context) (bus.Run, bool) {
	if run, ok := ctx.Value(runKey{}).(*bus.Run); ok {
		return *run, true
	}
	return bus.Run{}, false
}
