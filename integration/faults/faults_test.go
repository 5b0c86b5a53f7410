//go:build e2e

package faults

import (
	"cmp"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

func setting(t *testing.T, name, fallback string) uint64 {
	value, err := strconv.ParseUint(cmp.Or(os.Getenv(name), fallback), 10, 64)
	require.NoError(t, err, name)
	return value
}

func TestHistoryHoldsThroughFaults(t *testing.T) {
	// By default few calls are in flight, so that a busy machine slows the load down and is not swamped by it.
	options := loadOptions{
		seed: setting(t, "HOOKRAIL_FAULT_SEED", "1"), rate: setting(t, "HOOKRAIL_FAULT_RATE", "300"),
		inFlight: int64(setting(t, "HOOKRAIL_FAULT_IN_FLIGHT", "100")), mix: fullMix,
	}
	length := time.Duration(setting(t, "HOOKRAIL_FAULT_SECONDS", "0")) * time.Second
	output(t, filepath.Join(rig.Root(), ".ci", "python-env"))
	// The short run leaves the release out, as a shallow clone lacks its commit.
	programs := buildPrograms(t, length > 0)
	var allFaults, allCalls atomic.Int64
	t.Cleanup(func() { t.Logf("in all: %d faults, %d calls", allFaults.Load(), allCalls.Load()) })
	for i, mode := range []string{"async", "strict"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, mode, programs)
			f.startLoad(options)
			done := f.runFaults(rand.New(rand.NewPCG(options.seed, uint64(i))), length)
			calls := f.load.stop()
			t.Logf("seed %d: %d faults, %d calls", options.seed, len(done), len(calls))
			allFaults.Add(int64(len(done)))
			allCalls.Add(int64(len(calls)))
			require.False(t, t.Failed())

			reportOutages(t, done, calls)
			checkAnswers(t, calls)
			checkRules(t, calls, allRules...)
			inGo, inPython := countClients(calls)
			t.Logf("went on, by client: Go %+v, Python %+v", inGo, inPython)
			assert.True(t, inGo.tookPart() && inPython.tookPart(), "both clients make calls and live streams")
			f.checkHistory(calls)
		})
	}
}

// lane is a series of faults, one after another. The lanes run side by side.
type lane struct {
	faults []fault
	// recover returns when the fault's effects are over, and rest is the time from then to the lane's next fault.
	recover func()
	rest    time.Duration
}

// episode is one fault as it happened.
type episode struct {
	name                       string
	lane                       int
	began, repaired, recovered time.Time
}

// runFaults does each kind of fault at least once, and goes on for the given time. The episodes are in the order of the lanes.
func (f *fleet) runFaults(random *rand.Rand, length time.Duration) []episode {
	f.awaitRecovery()
	f.killWorkerAlone(random)

	cluster := lane{slices.Clone(clusterFaults), f.awaitRecovery, 3 * time.Second}
	if length == 0 {
		cluster.faults, cluster.rest = slices.DeleteFunc(cluster.faults, func(next fault) bool { return next.shortIn != f.mode }), 0
	}
	brief := func() { time.Sleep(time.Second / 2) }
	// The cluster is never short of more than one server, so that it can still decide and be wrong.
	lanes := []lane{cluster, {workerFaults, brief, 0}, {otherFaults, brief, 4 * time.Second}}

	end, done := time.Now().Add(length), make([][]episode, len(lanes))
	var running sync.WaitGroup
	var clusterDone atomic.Bool
	for index, l := range lanes {
		random := rand.New(rand.NewPCG(random.Uint64(), 0))
		running.Go(func() {
			over := clusterDone.Load
			if index == 0 {
				over = func() bool { return time.Now().After(end) }
				defer clusterDone.Store(true)
			}
			var order []int
			for !f.t.Failed() && (len(done[index]) < len(l.faults) || !over()) {
				if len(order) == 0 {
					order = random.Perm(len(l.faults))
				}
				done[index], order = append(done[index], f.inflict(l, index, l.faults[order[0]], random)), order[1:]
			}
		})
	}
	running.Wait()
	f.awaitRecovery()
	f.load.awaitCoverage()
	return slices.Concat(done...)
}

func (f *fleet) inflict(l lane, index int, next fault, random *rand.Rand) episode {
	e := episode{name: next.name, lane: index, began: time.Now()}
	next.do(f, random)
	e.repaired = time.Now()
	l.recover()
	if e.recovered = time.Now(); index == 0 {
		f.t.Logf("%s %s: repaired after %.1f s, over after %.1f s; %d flows so far", e.began.Format(time.TimeOnly), e.name,
			e.repaired.Sub(e.began).Seconds(), e.recovered.Sub(e.began).Seconds(), f.load.started.Load())
	}
	time.Sleep(l.rest)
	return e
}

// awaitRecovery returns once the servers have caught up, and half a second's calls in a row have not failed.
func (f *fleet) awaitRecovery() {
	f.AwaitHealthy()
	f.load.awaitStreak(int64(f.load.rate / 2))
}
