//go:build e2e

package faults

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
)

// callsPerFault is how many calls are made, at least, for each fault.
const callsPerFault = 1500

// fault does its damage, keeps it up while calls arrive, and repairs it.
type fault struct {
	name string
	do   func(*fleet)
	// strictOnly marks what async mode does not promise to survive.
	strictOnly bool
	// firstIn is set for what takes long to be noticed. The first round has it in that mode alone.
	firstIn string
}

var faults = []fault{
	{name: "kill a worker", do: (*fleet).killWorker},
	{name: "pause a worker", do: (*fleet).pauseWorker},
	{name: "drain a worker", do: (*fleet).drainWorker},
	{name: "kill the consumer", do: (*fleet).killConsumer},
	{name: "kill the audit stream's leader", do: func(f *fleet) { f.killLeader(bus.AuditStream) }},
	{name: "restart the servers in turn", do: (*fleet).restartServers},
	{name: "cut connections", do: (*fleet).cutConnections},
	{name: "fill the stream", do: (*fleet).fillStream},
	{name: "kill a worker and the leader together", do: (*fleet).killWorkerAndLeader, strictOnly: true},
	{name: "kill the budgets' leader", do: func(f *fleet) { f.killLeader("HOOKRAIL_LEDGER") }, firstIn: "async"},
	{name: "pause the audit stream's leader", do: (*fleet).pauseLeader, firstIn: "strict"},
}

func setting(t *testing.T, name, fallback string) uint64 {
	value, err := strconv.ParseUint(cmp.Or(os.Getenv(name), fallback), 10, 64)
	require.NoError(t, err, name)
	return value
}

func TestHistoryHoldsThroughFaults(t *testing.T) {
	seed, rounds := setting(t, "HOOKRAIL_FAULT_SEED", "1"), setting(t, "HOOKRAIL_FAULT_ROUNDS", "1")
	for i, mode := range []string{"async", "strict"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, uint64(i)))
			f := startFleet(t, mode, random)
			f.load = startLoad(t, seed, func(user string) bus.Connection {
				connection := f.As(user)
				connection.URL = f.relayURL
				return connection
			})
			f.load.awaitMore(&f.load.allowed, 300)
			done := 0
			for round := range rounds {
				for _, index := range random.Perm(len(faults)) {
					next := faults[index]
					if (next.strictOnly && mode != "strict") || (round == 0 && cmp.Or(next.firstIn, mode) != mode) {
						continue
					}
					started := time.Now()
					next.do(f)
					f.recover()
					f.load.awaitMore(&f.load.spent, budgetLimit)
					done++
					t.Logf("%s: %.1f s", next.name, time.Since(started).Seconds())
				}
			}
			f.load.awaitMore(&f.load.made, int64(done*callsPerFault)-f.load.made.Load())
			calls := f.load.stop()
			t.Logf("seed %d: %d faults, %d calls", seed, done, len(calls))
			f.checkHistory(calls)
		})
	}
}

func (f *fleet) killWorker() {
	index, leader := f.random.IntN(len(f.workers)), f.leader(bus.AuditStream)
	killed := f.workers[index]
	killed.Kill()
	f.load.awaitMore(&f.load.allowed, 200)
	// A starved machine can bring on an election of its own, which makes this a double fault.
	if now := f.leader(bus.AuditStream); !now.LeaderSince.Equal(*leader.LeaderSince) {
		f.failedWithServer = append(f.failedWithServer, killed.id)
	}
	f.workers[index] = f.startWorker()
}

func (f *fleet) pauseWorker() {
	paused := f.workers[f.random.IntN(len(f.workers))]
	paused.Signal(syscall.SIGSTOP)
	// Long enough for callers to try again elsewhere, so that it wakes to calls that were already answered.
	f.load.awaitMore(&f.load.slow, callers)
	paused.Signal(syscall.SIGCONT)
}

func (f *fleet) drainWorker() {
	index := f.random.IntN(len(f.workers))
	require.Zero(f.t, f.workers[index].Stop())
	f.workers[index] = f.startWorker()
}

func (f *fleet) killConsumer() {
	f.consumer.Kill()
	f.load.awaitMore(&f.load.allowed, 200)
	f.startConsumer()
}

func (f *fleet) killLeader(stream string) {
	old := f.leader(stream)
	server := f.server(old.Leader)
	server.Kill()
	f.awaitLeaderOtherThan(stream, old.Leader)
	f.load.awaitMore(&f.load.allowed, 200)
	server.Restart()
}

func (f *fleet) pauseLeader() {
	old := f.leader(bus.AuditStream)
	server := f.server(old.Leader)
	server.Signal(syscall.SIGSTOP)
	f.awaitLeaderOtherThan(bus.AuditStream, old.Leader)
	f.load.awaitMore(&f.load.allowed, 200)
	server.Signal(syscall.SIGCONT)
}

func (f *fleet) killWorkerAndLeader() {
	index, old := f.random.IntN(len(f.workers)), f.leader(bus.AuditStream)
	server := f.server(old.Leader)
	server.Kill()
	f.workers[index].Kill()
	f.awaitLeaderOtherThan(bus.AuditStream, old.Leader)
	server.Restart()
	f.AwaitHealthy()
	f.workers[index] = f.startWorker()
}

func (f *fleet) restartServers() {
	for _, index := range f.random.Perm(len(f.Cluster)) {
		f.Cluster[index].Stop()
		f.Cluster[index].Restart()
		f.AwaitHealthy()
	}
}

func (f *fleet) cutConnections() {
	for range 3 {
		cut := 0
		for _, relay := range f.relays {
			cut += relay.cut()
		}
		require.Positive(f.t, cut)
		f.load.awaitMore(&f.load.allowed, 200)
	}
}

func (f *fleet) fillStream() {
	f.Run("setup", "setup", "--force", "--max-bytes", fmt.Sprint(f.info(bus.AuditStream).State.Bytes+256<<10))
	f.load.awaitMore(&f.load.unauditable, callers)
	f.Run("setup", "setup", "--max-bytes", "none")
}
