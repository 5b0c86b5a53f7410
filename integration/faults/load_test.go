//go:build e2e

package faults

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/state"
)

const (
	callTimeout = 3 * time.Second
	// Flows start in bursts, which cost the machine far fewer system calls than an even trickle.
	burstEvery = 50 * time.Millisecond
	// One in this many of the flows that use state or streams goes through Python.
	pythonShare = 4
)

// answer is what a record must say of a call.
type answer struct {
	tenant, agent, callID string
	point                 bus.Point
	verdict               bus.Verdict
	code                  bus.Code
}

// exchange is one call and what its agent saw.
type exchange struct {
	answer
	started time.Time
	took    time.Duration
	// reason is kept for a call that failed.
	reason string
	// counts is set if the call went on in the way that rule limits.
	rule   *rule
	key    string
	counts bool
	// unrecorded is set for a stream that was cut short, as that can be by a piece, which has no record.
	unrecorded, mixedUp, python, live bool
}

func (c *exchange) ended() time.Time { return c.started.Add(c.took) }

type loadOptions struct {
	// rate is in flows a second, and inFlight bounds those under way.
	seed, rate uint64
	inFlight   int64
	mix        []share
	// agents has the clients of each of the users.
	agents   [][]agent
	python   agent
	approver *state.Store
}

// load starts flows at a steady rate until it is stopped, whether or not earlier ones have their answers.
type load struct {
	loadOptions
	t     *testing.T
	slots *semaphore.Weighted
	// started counts flows. The others count the calls that went on, that could not be recorded, and that ended since the last to fail.
	started, allowed, unauditable, streak atomic.Int64

	cancel  context.CancelFunc
	running sync.WaitGroup
	mu      sync.Mutex
	calls   []exchange
}

func startLoad(t *testing.T, options loadOptions) *load {
	ctx, cancel := context.WithCancel(context.Background())
	l := &load{loadOptions: options, t: t, cancel: cancel, slots: semaphore.NewWeighted(options.inFlight)}
	t.Cleanup(func() { l.stop() })
	l.running.Go(func() {
		for range time.Tick(burstEvery) {
			for range max(1, time.Duration(l.rate)*burstEvery/time.Second) {
				if l.slots.Acquire(ctx, 1) != nil {
					return
				}
				number := uint64(l.started.Add(1))
				l.running.Go(func() {
					defer l.slots.Release(1)
					l.run(number)
				})
			}
		}
	})
	return l
}

func (l *load) run(number uint64) {
	random := rand.New(rand.NewPCG(l.seed, number))
	user := random.IntN(len(users))
	f := &flow{load: l, number: number, id: strconv.FormatUint(number, 10), random: random, agents: l.agents[user]}
	run, left := (*flow).read, random.IntN(1000)
	for _, s := range l.mix {
		if left -= s.perThousand; left < 0 {
			if run = s.run; l.python != nil && random.IntN(pythonShare) == 0 {
				f.agents, user, f.python = []agent{l.python}, 0, true
			}
			break
		}
	}
	f.tenant, f.agent = splitUser(users[user])
	run(f)
}

func (l *load) add(c exchange) {
	if c.verdict == bus.Continue {
		l.allowed.Add(1)
	}
	if c.code == bus.CodeAuditUnavailable {
		l.unauditable.Add(1)
	}
	if l.streak.Add(1); c.code.Transient() {
		l.streak.Store(0)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls = append(l.calls, c)
}

// hold waits for the calls under way, and starts none until release.
func (l *load) hold() (release func()) {
	_ = l.slots.Acquire(context.Background(), l.inFlight)
	return func() { l.slots.Release(l.inFlight) }
}

// awaitMore waits for one of the load's counts to grow. It fails only if the count stands still.
func (l *load) awaitMore(count *atomic.Int64, more int64) {
	l.t.Helper()
	goal := count.Load() + more
	for now := count.Load(); now < goal; now = count.Load() {
		await(l.t, "calls", func(context.Context) bool { return count.Load() > now })
	}
}

// awaitStreak waits until that many further calls in a row have not failed. On a starved
// machine some always do, so after a while it is enough that as many have gone on.
func (l *load) awaitStreak(calls int64) {
	l.streak.Store(0)
	began, allowed := time.Now(), l.allowed.Load()
	await(l.t, "calls to stop failing", func(context.Context) bool {
		return l.streak.Load() >= calls || (time.Since(began) > 10*time.Second && l.allowed.Load()-allowed >= calls)
	})
}

// awaitCoverage gives every rule and client time to have its turn, which outages can put off in a short run.
// The checks name any that has not.
func (l *load) awaitCoverage() {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(time.Second) {
		l.mu.Lock()
		calls := l.calls
		l.mu.Unlock()
		inGo, inPython := countClients(calls)
		if inGo.tookPart() && inPython.tookPart() && !slices.ContainsFunc(allRules, func(r *rule) bool { return !tallyRule(calls, r).tested(r) }) {
			return
		}
	}
}

func (l *load) stop() []exchange {
	l.cancel()
	l.running.Wait()
	return l.calls
}
