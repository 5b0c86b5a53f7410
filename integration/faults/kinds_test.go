//go:build e2e

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

// fault does its damage, keeps it up while calls arrive, and repairs it.
type fault struct {
	name string
	do   func(*fleet, *rand.Rand)
	// shortIn is set for what takes long. The short run has it in that audit mode alone.
	shortIn string
}

var clusterFaults = []fault{
	{"kill the audit stream's leader", func(f *fleet, _ *rand.Rand) { f.killLeader(bus.AuditStream) }, "async"},
	{"kill the ledger's leader", func(f *fleet, _ *rand.Rand) { f.killLeader(ledgerStream) }, "strict"},
	{"freeze the audit stream's leader", (*fleet).freezeLeader, "strict"},
	{"isolate the ledger's leader", (*fleet).isolateLeader, "async"},
	{"cut one route", (*fleet).cutRoute, "strict"},
	{"restart the servers in turn", (*fleet).restartServers, "async"},
	{"fill the audit stream", (*fleet).fillStream, "strict"},
}

var workerFaults = []fault{
	{name: "kill a worker", do: (*fleet).killWorker},
	{name: "freeze a worker", do: (*fleet).freezeWorker},
	{name: "drain a worker", do: (*fleet).drainWorker},
	{name: "set a worker's clock 5 min back", do: func(f *fleet, _ *rand.Rand) { f.skewClock(f.programs.behind) }},
	{name: "set a worker's clock 2 s ahead", do: func(f *fleet, _ *rand.Rand) { f.skewClock(f.programs.ahead) }},
}

var otherFaults = []fault{
	{name: "cut every client's connection", do: (*fleet).cutConnections},
	{name: "kill the consumer", do: (*fleet).killConsumer},
}

func (f *fleet) killLeader(stream string) {
	old := f.leader(stream)
	f.Cluster[old].Kill()
	f.awaitLeaderOtherThan(stream, old)
	time.Sleep(time.Second)
	f.Cluster[old].Restart()
}

func (f *fleet) freezeLeader(*rand.Rand) {
	old := f.leader(bus.AuditStream)
	f.Cluster[old].Signal(syscall.SIGSTOP)
	defer f.Cluster[old].Signal(syscall.SIGCONT)
	f.awaitLeaderOtherThan(bus.AuditStream, old)
	time.Sleep(time.Second)
}

// isolateLeader makes a server's routes go silent. It keeps its clients, and for a while believes that it still leads.
func (f *fleet) isolateLeader(*rand.Rand) {
	old := f.leader(ledgerStream)
	for ends, route := range f.routes {
		if ends[0] == old || ends[1] == old {
			route.flow.Lock()
			defer route.flow.Unlock()
		}
	}
	f.awaitLeaderOtherThan(ledgerStream, old)
	time.Sleep(3 * time.Second)
}

// cutRoute parts the audit stream's leader from one follower. The third server reaches both.
func (f *fleet) cutRoute(random *rand.Rand) {
	leader := f.leader(bus.AuditStream)
	follower := (leader + 1 + random.IntN(2)) % len(f.Cluster)
	both := []*relay{f.routes[[2]int{leader, follower}], f.routes[[2]int{follower, leader}]}
	for _, route := range both {
		route.refuses.Store(true)
		defer route.refuses.Store(false)
	}
	require.Positive(f.t, both[0].cut()+both[1].cut(), "the route goes through the relays")
	time.Sleep(4 * time.Second)
}

func (f *fleet) restartServers(random *rand.Rand) {
	for _, index := range random.Perm(len(f.Cluster)) {
		f.Cluster[index].Stop()
		f.Cluster[index].Restart()
		f.AwaitHealthy()
	}
}

func (f *fleet) fillStream(*rand.Rand) {
	setLimit := func(bytes string) {
		await(f.t, "setup", func(context.Context) bool {
			return rig.Exec(f.t, f.Env("setup"), "", f.programs.current.path, "setup", "--force", "--max-bytes", bytes).Status == 0
		})
	}
	limit := f.info(bus.AuditStream).State.Bytes + 512<<10
	setLimit(fmt.Sprint(limit))
	await(f.t, "the stream to fill", func(context.Context) bool { return f.info(bus.AuditStream).State.Bytes > limit-4<<10 })
	time.Sleep(callTimeout)
	setLimit("none")
}

// killWorkerAlone comes before any other fault. It must cost no record even in async mode.
func (f *fleet) killWorkerAlone(random *rand.Rand) {
	before, kept := f.info(bus.AuditStream).Cluster.LeaderSince, len(f.lostBacklogs)
	f.killWorker(random)
	// A starved machine can bring on an election of its own, which makes this a double fault.
	if f.info(bus.AuditStream).Cluster.LeaderSince.Equal(*before) {
		f.lostBacklogs, f.overlapBegan = f.lostBacklogs[:kept], time.Now()
	}
}

// loseBacklog notes a worker that has just ended uncleanly. No outage here keeps a record in a backlog for a minute.
func (f *fleet) loseBacklog(w workerProcess) {
	from := time.Now().Add(-time.Minute)
	if from.Before(f.overlapBegan) {
		from = f.overlapBegan
	}
	f.lostBacklogs = append(f.lostBacklogs, lostBacklog{w.id, from, time.Now()})
}

func (f *fleet) killWorker(random *rand.Rand) {
	w := &f.workers[random.IntN(len(f.workers))]
	w.Kill()
	f.loseBacklog(*w)
	*w = f.startWorker(w.program)
}

func (f *fleet) freezeWorker(random *rand.Rand) {
	w := f.workers[random.IntN(len(f.workers))]
	w.Signal(syscall.SIGSTOP)
	defer w.Signal(syscall.SIGCONT)
	// Long enough for callers to try again elsewhere, so that it wakes to calls that were already answered.
	time.Sleep(callTimeout / 2)
}

func (f *fleet) drainWorker(random *rand.Rand) {
	w := &f.workers[random.IntN(len(f.workers))]
	f.drain(*w)
	*w = f.startWorker(w.program)
}

// drain stops a worker, which says by its status if an outage outlasted its time to store its records.
func (f *fleet) drain(w workerProcess) {
	if w.Stop() != 0 {
		require.Contains(f.t, w.Output(), "did not acknowledge")
		f.loseBacklog(w)
	}
}

// skewClock adds a worker with a wrong clock to the others for a while.
func (f *fleet) skewClock(skewed program) {
	w := f.startWorker(skewed)
	time.Sleep(2 * time.Second)
	f.drain(w)
}

func (f *fleet) cutConnections(*rand.Rand) {
	await(f.t, "a connection to cut", func(context.Context) bool {
		return f.relays[0].cut()+f.relays[1].cut()+f.relays[2].cut() > 0
	})
}

func (f *fleet) killConsumer(*rand.Rand) {
	f.consumer.Kill()
	time.Sleep(time.Second)
	f.startConsumer()
}
