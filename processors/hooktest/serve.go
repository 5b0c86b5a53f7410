// Package hooktest helps to test hooks, configurations and the agents behind them.
package hooktest

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/embedded"
	"github.com/hookrail/hookrail/processors/worker"
)

// testTimeout is generous, as tests run on busy machines and wait only when they fail.
const testTimeout = time.Minute

// Server is a real NATS server with a worker. All of it ends with the test.
type Server struct {
	// URL is the server's address on loopback.
	URL string
	// Conn is a connection for the test's own use.
	Conn *nats.Conn
	// Client is for tenant "acme" and agent "bot".
	Client *agentclient.Client
	Worker *worker.Worker

	t        testing.TB
	stateKey string
}

// Serve starts a server and one worker with a configuration given as YAML.
func Serve(t testing.TB, configText string) *Server {
	t.Helper()
	return ServeWith(t, embedded.Options{}, worker.Options{ConfigText: configText})
}

// ServeWith is Serve with all options open, such as hook types of one's own.
func ServeWith(t testing.TB, server embedded.Options, options worker.Options) *Server {
	t.Helper()
	server.DataDir = cmp.Or(server.DataDir, t.TempDir())
	running, err := embedded.Start(server)
	must(t, err)
	t.Cleanup(running.Close)
	s := &Server{URL: running.URL(), t: t, stateKey: rand.Text() + rand.Text()}
	s.Conn = s.connect()
	s.Worker = s.AddWorker(options)
	s.Client = s.NewClient(agentclient.Options{})
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *Server) connect() *nats.Conn {
	s.t.Helper()
	conn, err := bus.Connection{URL: s.URL}.Connect(nats.Timeout(testTimeout))
	must(s.t, err)
	s.t.Cleanup(conn.Close)
	return conn
}

// AddWorker starts one more worker, on a connection of its own. Its log goes to the test's unless options say otherwise.
func (s *Server) AddWorker(options worker.Options) *worker.Worker {
	s.t.Helper()
	options.StateKey = cmp.Or(options.StateKey, s.stateKey)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.NewTextHandler(s.t.Output(), nil)))
	ctx, cancel := context.WithTimeout(context.Background(), testTimeout)
	defer cancel()
	started, err := worker.Start(ctx, s.connect(), options)
	must(s.t, err)
	s.t.Cleanup(func() {
		// A test may have broken the stream on purpose, so what is left over is no failure.
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		_ = started.Drain(ctx)
	})
	return started
}

// NewClient returns one more client. Tenant and agent default to "acme" and "bot", and the timeout to a minute.
func (s *Server) NewClient(options agentclient.Options) *agentclient.Client {
	s.t.Helper()
	options.Tenant, options.Agent = cmp.Or(options.Tenant, "acme"), cmp.Or(options.Agent, "bot")
	options.Timeout = cmp.Or(options.Timeout, testTimeout)
	client, err := agentclient.New(s.connect(), options)
	must(s.t, err)
	s.t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		_ = client.Close(ctx)
	})
	return client
}

// Records waits until the audit stream holds count records, and returns the first count.
func (s *Server) Records(count int) []*bus.Record {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), testTimeout)
	defer cancel()
	js, err := bus.JetStream(s.Conn)
	must(s.t, err)
	consumer, err := js.OrderedConsumer(ctx, bus.AuditStream, jetstream.OrderedConsumerConfig{FilterSubjects: []string{bus.AuditSubjects}})
	must(s.t, err)
	messages, err := consumer.Messages()
	must(s.t, err)
	defer messages.Stop()
	records := make([]*bus.Record, 0, count)
	for len(records) < count {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			s.t.Fatalf("the audit stream has %d of %d records: %v", len(records), count, err)
		}
		record, err := bus.DecodeRecord(msg.Data())
		must(s.t, err)
		records = append(records, record)
	}
	return records
}
