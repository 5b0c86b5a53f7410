// Package streamtest gives the tests of the stream's consumers a real server with an audit stream.
package streamtest

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/embedded"
	"github.com/hookrail/hookrail/processors/internal/stream/tail"
)

// Deadline is long enough for any event on a busy machine.
const Deadline = time.Minute

// Server lives until its test ends.
type Server struct {
	JS      jetstream.JetStream
	t       testing.TB
	options embedded.Options
	nats    *embedded.Server
	seq     atomic.Int64
}

// Start runs a server. A maxPayload of 0 is the default.
func Start(t testing.TB, maxPayload int32) *Server {
	s := &Server{t: t, options: embedded.Options{DataDir: t.TempDir(), MaxPayload: maxPayload}}
	s.start()
	t.Cleanup(func() { s.nats.Close() })
	s.options.Listen = strings.TrimPrefix(s.nats.URL(), "nats://")
	s.JS = s.Connect()
	require.NoError(t, tail.EnsureStream(t.Context(), s.JS))
	return s
}

func (s *Server) start() {
	var err error
	s.nats, err = embedded.Start(s.options)
	require.NoError(s.t, err)
}

// Restart stops the server and starts it again, with the same port and data.
func (s *Server) Restart() {
	before := s.JS.Conn().Stats().Reconnects
	s.nats.Close()
	s.start()
	s.Await("a reconnection", func() bool { return s.JS.Conn().Stats().Reconnects > before && s.JS.Conn().IsConnected() })
}

// Connect returns a connection of its own, as another process would have.
func (s *Server) Connect() jetstream.JetStream {
	conn, err := bus.Connection{URL: s.nats.URL()}.Connect()
	require.NoError(s.t, err)
	s.t.Cleanup(conn.Close)
	js, err := bus.JetStream(conn)
	require.NoError(s.t, err)
	return js
}

// Store numbers the records that have no worker, and waits until all are in the stream.
func (s *Server) Store(records ...*bus.Record) {
	acks := make([]jetstream.PubAckFuture, len(records))
	for i, r := range records {
		if r.Worker == "" {
			r.Worker, r.Seq = "w", s.seq.Add(1)
		}
		var err error
		acks[i], err = s.JS.PublishAsync(r.Subject(), r.Encode(), jetstream.WithStallWait(Deadline))
		require.NoError(s.t, err)
	}
	for _, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			require.NoError(s.t, err)
		}
	}
}

// StoreText puts any message in the stream.
func (s *Server) StoreText(subject, text string) {
	_, err := s.JS.Publish(s.t.Context(), subject, []byte(text))
	require.NoError(s.t, err)
}

// Recreate deletes the audit stream and makes an empty one.
func (s *Server) Recreate() {
	require.NoError(s.t, s.JS.DeleteStream(s.t.Context(), bus.AuditStream))
	require.NoError(s.t, tail.EnsureStream(s.t.Context(), s.JS))
}

// Await fails the test unless the condition comes true.
func (s *Server) Await(what string, condition func() bool) {
	s.t.Helper()
	require.Eventually(s.t, condition, Deadline, 5*time.Millisecond, "waiting for %s", what)
}
