//go:build e2e

package faults

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/worker"
)

const (
	budgetLimit = 10
	// The backlog is small so that a full stream soon leads to denials.
	backlog = 500

	chain = `
hooks:
  - {name: pii, type: redact}
  - {name: no-formatting, type: deny, tools: [format_disk], with: {reason: Never.}}
  - {name: quota, type: budget, tools: [spend], with: {unit: calls, limit: %d, per: run.user}}
audit: {mode: %s, backlog: %d}
`
)

// fleet is the shipped cluster with three workers and a consumer. They and the agents connect through relays.
type fleet struct {
	*rig.Secured
	t      *testing.T
	mode   string
	random *rand.Rand
	load   *load

	config, sealKey string
	relays          []*relay
	relayURL        string
	workers         []workerProcess
	consumer        *rig.Process
	operator        jetstream.JetStream
	// failedWithServer names workers that were killed while the stream changed leader unasked.
	failedWithServer []string
}

type workerProcess struct {
	*rig.Process
	id string
}

func startFleet(t *testing.T, mode string, random *rand.Rand) *fleet {
	f := &fleet{
		Secured: rig.StartSecured(t, rig.Deploy("nats/single-account.conf")), t: t, mode: mode, random: random,
		config: rig.WriteFile(t, "hookrail.yaml", fmt.Sprintf(chain, budgetLimit, mode, backlog)), sealKey: filepath.Join(t.TempDir(), "seal.key"),
	}
	var urls []string
	for _, server := range f.Cluster {
		relay := startRelay(t, strings.TrimPrefix(server.URL, "nats://"))
		f.relays, urls = append(f.relays, relay), append(urls, "nats://"+relay.Addr().String())
	}
	f.relayURL = strings.Join(urls, ",")
	f.Run("setup", "setup", "--replicas", "3")
	f.Run("auditor", "audit", "keygen", f.sealKey)
	f.AwaitHealthy()
	for range 3 {
		f.workers = append(f.workers, f.startWorker())
	}
	f.startConsumer()
	var err error
	f.operator, err = jetstream.New(f.Connect(t, "operator"))
	require.NoError(t, err)
	return f
}

func (f *fleet) startWorker() workerProcess {
	p := f.Start("worker", "worker", "--nats", f.relayURL, "-c", f.config, "--own-inboxes")
	return workerProcess{p, p.Await(`msg="worker started" worker=(\S+)`)[1]}
}

func (f *fleet) startConsumer() {
	f.consumer = f.Start("consumer", "consume", "--nats", f.relayURL, "-c", f.config, "--seal-key", f.sealKey, "--http", "127.0.0.1:0")
}

// await polls on the test's own goroutine, so that done may fail the test.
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

func (f *fleet) info(name string) (info *jetstream.StreamInfo) {
	await(f.t, "a leader of "+name, func(ctx context.Context) bool {
		stream, err := f.operator.Stream(ctx, name)
		if err != nil {
			return false
		}
		info = stream.CachedInfo()
		return info.Cluster.Leader != "" && info.Cluster.LeaderSince != nil
	})
	return info
}

func (f *fleet) leader(stream string) *jetstream.ClusterInfo { return f.info(stream).Cluster }

func (f *fleet) awaitLeaderOtherThan(stream, old string) {
	await(f.t, "an election", func(context.Context) bool { return f.leader(stream).Leader != old })
}

// server finds n1, n2 or n3.
func (f *fleet) server(name string) *rig.NATS { return f.Cluster[name[1]-'1'] }

// recover keeps faults apart: it returns once the servers have caught up and no worker holds
// a record. Calls wait meanwhile, as a backlog under load is never quite empty.
func (f *fleet) recover() {
	f.AwaitHealthy()
	f.load.gate.Lock()
	defer f.load.gate.Unlock()
	f.awaitEmptyBacklogs()
}

func (f *fleet) awaitEmptyBacklogs() {
	await(f.t, "the workers' backlogs to empty", func(ctx context.Context) bool {
		all, _ := worker.List(ctx, f.operator.Conn())
		return len(all) == len(f.workers) && !slices.ContainsFunc(all, func(w worker.Status) bool { return w.AuditBacklog+w.Running+w.Queued > 0 })
	})
	f.info(bus.AuditStream)
}

// relay passes TCP connections on to one server, and can cut them.
type relay struct {
	net.Listener
	open sync.Map
}

func startRelay(t *testing.T, target string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r := &relay{Listener: listener}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.pass(client, target)
		}
	}()
	t.Cleanup(func() { _ = listener.Close(); r.cut() })
	return r
}

func (r *relay) pass(client net.Conn, target string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	hangUp := func() { _, _ = client.Close(), server.Close() }
	r.open.Store(client, hangUp)
	defer r.open.Delete(client)
	go func() { _, _ = io.Copy(server, client); hangUp() }()
	_, _ = io.Copy(client, server)
	hangUp()
}

func (r *relay) cut() (count int) {
	for _, hangUp := range r.open.Range {
		hangUp.(func())()
		count++
	}
	return count
}
