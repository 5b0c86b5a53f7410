//go:build e2e

package faults

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/state"
)

const ledgerStream = "HOOKRAIL_LEDGER"

// fleet is the shipped cluster with three workers and a consumer. They, the agents and the routes go through relays.
type fleet struct {
	*rig.Secured
	t        *testing.T
	mode     string
	programs programs
	load     *load

	sealKey  string
	relays   []*relay
	relayURL string
	// routes is keyed by the server that dials and the one that is dialled.
	routes map[[2]int]*relay
	// operators has a connection to each server, as a server that is cut off does not know who leads.
	operators []jetstream.JetStream
	consumer  *rig.Process

	// The rest belongs to the workers' lane until the faults end.
	workers      []workerProcess
	programOf    map[string]string
	lostBacklogs []lostBacklog
	// overlapBegan is zero until faults overlap.
	overlapBegan time.Time
}

type workerProcess struct {
	*rig.Process
	id      string
	program program
}

// lostBacklog is a worker that ended while it may have held the only copy of some records, and the time that those can be from.
type lostBacklog struct {
	worker   string
	from, to time.Time
}

func startFleet(t *testing.T, mode string, programs programs) *fleet {
	f := &fleet{
		t: t, mode: mode, programs: programs, sealKey: filepath.Join(t.TempDir(), "seal.key"),
		routes: map[[2]int]*relay{}, programOf: map[string]string{},
	}
	f.Secured = rig.StartSecuredVia(t, rig.Deploy("nats/single-account.conf"), func(from, to int, address string) string {
		f.routes[[2]int{from, to}] = startRelay(t, address)
		return f.routes[[2]int{from, to}].Addr().String()
	})
	f.Run("setup", "setup", "--replicas", "3")
	f.Run("auditor", "audit", "keygen", f.sealKey)
	f.AwaitHealthy()
	var urls []string
	for _, server := range f.Cluster {
		relay := startRelay(t, strings.TrimPrefix(server.URL, "nats://"))
		f.relays, urls = append(f.relays, relay), append(urls, "nats://"+relay.Addr().String())
		connection := f.As("operator")
		connection.URL, connection.InboxPrefix = server.URL, "_INBOX.~operator"
		conn, err := connection.Connect()
		require.NoError(t, err)
		t.Cleanup(conn.Close)
		js, err := bus.JetStream(conn)
		require.NoError(t, err)
		f.operators = append(f.operators, js)
	}
	f.relayURL = strings.Join(urls, ",")
	first := programs.current
	if programs.released.path != "" {
		first = programs.released
	}
	f.workers = []workerProcess{f.startWorker(first), f.startWorker(programs.current), f.startWorker(programs.current)}
	f.startConsumer()
	return f
}

func (f *fleet) startLoad(options loadOptions) {
	relayed := func(user string) bus.Connection {
		connection := f.As(user)
		connection.URL = f.relayURL
		return connection
	}
	approver, err := state.New(f.Connect(f.t, "operator"))
	require.NoError(f.t, err)
	options.approver, options.agents, options.python = approver, connectAgents(f.t, 3, relayed), startPython(f.t, users[0], relayed(users[0]))
	f.load = startLoad(f.t, options)
}

// supervise starts a service again until it is ready, as one that starts during an outage may exit.
// A worker of the first release takes half a minute over each such attempt.
func (f *fleet) supervise(user, path string, args ...string) *rig.Process {
	for deadline := time.Now().Add(3 * rig.Timeout); ; time.Sleep(50 * time.Millisecond) {
		if p := rig.Start(f.t, f.Env(user), path, append(args, "--nats", f.relayURL)...); p.AwaitOrExit(`msg=ready`) != nil {
			return p
		}
		require.True(f.t, time.Now().Before(deadline), "waiting for %s to start", args[0])
	}
}

func (f *fleet) startWorker(program program) workerProcess {
	before := time.Now()
	p := f.supervise("worker", program.path, "worker", "--own-inboxes", "-c", rig.WriteFile(f.t, "hookrail.yaml", configuration(f.mode, program.hooks)))
	started := p.Await(`time=(\S+) .*msg="worker started" worker=(\S+)`)
	clock, err := time.Parse(time.RFC3339, started[1])
	require.NoError(f.t, err)
	require.WithinRange(f.t, clock.Add(-program.skew), before.Add(-time.Millisecond), time.Now(), "the worker's clock is off by %s", program.skew)
	f.programOf[started[2]] = program.name
	return workerProcess{p, started[2], program}
}

func (f *fleet) startConsumer() {
	config := rig.WriteFile(f.t, "hookrail.yaml", configuration(f.mode, statefulHooks))
	f.consumer = f.supervise("consumer", f.programs.current.path, "consume", "-c", config, "--seal-key", f.sealKey, "--http", "127.0.0.1:0")
}

// await polls on the caller's own goroutine, so that done may fail the test.
func await(t *testing.T, what string, done func(context.Context) bool) {
	t.Helper()
	for deadline := time.Now().Add(rig.Timeout); ; time.Sleep(50 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		ok := done(ctx)
		if cancel(); ok {
			return
		}
		require.True(t, time.Now().Before(deadline), "waiting for "+what)
	}
}

// infoFrom asks one server, until the stream has a leader.
func (f *fleet) infoFrom(server int, name string) (info *jetstream.StreamInfo) {
	await(f.t, "a leader of "+name, func(ctx context.Context) bool {
		stream, err := f.operators[server].Stream(ctx, name)
		if err != nil {
			return false
		}
		info = stream.CachedInfo()
		return info.Cluster.Leader != "" && info.Cluster.LeaderSince != nil
	})
	return info
}

func (f *fleet) info(name string) *jetstream.StreamInfo { return f.infoFrom(0, name) }

// leader returns the index of n1, n2 or n3.
func (f *fleet) leader(stream string) int { return serverIndex(f.info(stream).Cluster.Leader) }

func serverIndex(name string) int { return int(name[1] - '1') }

func (f *fleet) awaitLeaderOtherThan(stream string, old int) {
	await(f.t, "an election", func(context.Context) bool {
		return serverIndex(f.infoFrom((old+1)%len(f.Cluster), stream).Cluster.Leader) != old
	})
}
