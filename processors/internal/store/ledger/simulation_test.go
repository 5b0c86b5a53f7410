package ledger

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/prices"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/store/txn"
)

var seeds = flag.Uint64("seeds", 12, "the number of simulations")

const (
	simWorkers, simCallers, simCalls = 5, 16, 4
	simReserved, simUsed             = 100, 70
	resendAfter                      = 2 * time.Second
	faultsLast                       = 15 * time.Second
)

// TestSimulation checks the invariants of docs/ledger.md. Odd seeds kill workers too.
func TestSimulation(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				rate := []float64{0.002, 0.01, 0.04}[seed%3]
				newSimulation(t, seed, faults{lose: rate, delay: rate, falseConflict: 0.1, kill: float64(seed%2) * rate, until: time.Now().Add(faultsLast)}).run()
			})
		})
	}
}

type simulation struct {
	*testing.T
	net          *network
	tenant, user *Budget
	copies       sync.WaitGroup
	// accounts and calls mirror the store.
	accounts map[string]txn.HeadRow[Account]
	calls    map[string]storedCall

	mu      sync.Mutex
	workers []simWorker
	started []simWorker
	// admitted lists the calls that were made, and interrupted those that a worker died on.
	admitted, interrupted []string
}

type simWorker struct {
	*Ledger
	link *link
}

// storedCall is read apart from package txn, so that a fault there cannot hide itself.
type storedCall struct {
	Old     callRow `json:"old"`
	New     callRow `json:"new"`
	Account string  `json:"account"`
	Writer  string  `json:"writer"`
	Serial  uint64  `json:"serial"`
}

func newSimulation(t *testing.T, seed uint64, f faults) *simulation {
	s := &simulation{
		T: t, tenant: tokenBudget(simCallers * simCalls * simUsed * 2 / 3), user: tokenBudget(maxAmount),
		accounts: map[string]txn.HeadRow[Account]{}, calls: map[string]storedCall{}, workers: make([]simWorker, simWorkers),
	}
	s.user.Hook, s.net = "user", &network{seed: seed, faults: f, store: table.NewMemory(time.Now), stored: s.checkWrite}
	return s
}

// worker replaces one that was killed.
func (s *simulation) worker(i int) simWorker {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.workers[i]; w.link == nil || w.link.dead.Load() {
		link := s.net.connect(uint64(len(s.started)))
		w = simWorker{New(link, time.Now), link}
		link.killed = func() {
			now, cancel := context.WithCancel(s.Context())
			cancel()
			w.Close(now)
		}
		s.workers[i], s.started = w, append(s.started, w)
	}
	return s.workers[i]
}

func (s *simulation) note(list *[]string, call string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*list = append(*list, call)
}

func (s *simulation) run() {
	var callers sync.WaitGroup
	for caller := range uint64(simCallers) {
		callers.Go(func() {
			random := rand.New(rand.NewPCG(s.net.seed, caller))
			for i := range simCalls {
				s.call(random, fmt.Sprint(caller, "-", i))
			}
		})
	}
	callers.Wait()
	s.copies.Wait()
	for _, w := range s.started {
		w.Close(s.Context())
	}
	s.net.inFlight.Wait()
	s.checkEnd()
}

func (s *simulation) call(random *rand.Rand, id string) {
	start, end := before(id), after(id, simUsed)
	if start.AttemptID = id; random.IntN(2) == 0 {
		start.CallID, end.CallID = id, id
	}
	user, deniedLater, subject := fmt.Sprint(random.IntN(2)), random.IntN(5) == 0, callSubject(start, start.CallID)
	if !s.send(random, subject, func(w simWorker) (bool, error) { return s.chain(w, start, user, deniedLater) }) {
		return
	}
	s.note(&s.admitted, subject)
	s.send(random, subject, func(w simWorker) (bool, error) {
		_, err := w.Settle(s.Context(), end, prices.List{})
		return true, err
	})
}

// send is a client: it sends copies of a request to any worker until one is answered.
func (s *simulation) send(random *rand.Rand, call string, serve func(simWorker) (bool, error)) (goesOn bool) {
	var first sync.Once
	answers := make(chan bool, 1)
	for time.Since(s.net.faults.until) < time.Minute {
		for range 1 + random.IntN(2) {
			worker, slowHook := random.IntN(simWorkers), []time.Duration{time.Millisecond, time.Millisecond, 4 * time.Second}[random.IntN(3)]
			delay := time.Duration(random.Int64N(int64(slowHook)))
			s.copies.Go(func() {
				time.Sleep(delay)
				w := s.worker(worker)
				goesOn, err := serve(w)
				if err == nil && !w.link.dead.Load() {
					first.Do(func() { answers <- goesOn })
				}
				assert.True(s, err == nil || w.link.dead.Load() || errors.Is(err, table.ErrUnavailable) || errors.Is(err, ErrAttemptEnded), err)
				// Its undo may go on in the background for this long.
				if time.Sleep(txn.BackgroundTimeout); w.link.dead.Load() {
					s.note(&s.interrupted, call)
				}
			})
		}
		select {
		case goesOn = <-answers:
			return goesOn
		case <-time.After(resendAfter):
		}
	}
	s.Error("a call was never answered")
	return false
}

// chain is a worker with two budgets, and a hook after them.
func (s *simulation) chain(w simWorker, event *bus.Event, user string, deniedLater bool) (goesOn bool, err error) {
	own := claim(s.user, simReserved)
	own.Key = user
	for _, c := range []Claim{own, claim(s.tenant, simReserved)} {
		undo, refusal, err := w.Reserve(s.Context(), event, c)
		if err != nil || refusal != nil {
			return false, err
		}
		defer func() {
			if !goesOn {
				undo(s.Context())
			}
		}()
	}
	return !deniedLater, nil
}

func (s *simulation) committed(c storedCall) callRow {
	for _, m := range s.accounts[c.Account].Marks {
		if m.Writer == c.Writer && c.Serial <= m.Serial {
			return c.New
		}
	}
	return c.Old
}

// checkWrite holds after every single write: each account agrees with its calls' rows.
func (s *simulation) checkWrite(w table.Write) {
	var err error
	if strings.HasPrefix(w.Subject, table.AccountPrefix) {
		s.accounts[w.Subject], err = table.Decode[txn.HeadRow[Account]](w.Data)
	} else {
		s.calls[w.Subject], err = table.Decode[storedCall](w.Data)
	}
	if !assert.NoError(s, err) || s.Failed() {
		return
	}
	reserved, spent := map[string]int64{}, map[string]int64{}
	for _, stored := range s.calls {
		c := s.committed(stored)
		for _, h := range c.Holds {
			reserved[h.Account] += h.Amount
		}
		for _, done := range c.Settled {
			spent[done.Account] += simUsed
		}
	}
	for subject, row := range s.accounts {
		if a := row.Value; a.Reserved != reserved[subject] || a.Used != a.Reserved+spent[shortAccount(subject)] || a.Used > a.Limit {
			s.Errorf("%s has used %d of %d with %d reserved; its calls hold %d and have spent %d",
				a.Hook, a.Used, a.Limit, a.Reserved, reserved[subject], spent[shortAccount(subject)])
		}
	}
}

// checkEnd finds each call that was made paid for once. Only a worker's death leaves another reserved.
func (s *simulation) checkEnd() {
	spent := map[string]int{}
	for _, row := range s.accounts {
		spent[row.Value.Hook] += int(row.Value.Used - row.Value.Reserved)
	}
	assert.Equal(s, len(s.admitted)*simUsed, spent["spend"])
	assert.Equal(s, len(s.admitted)*simUsed, spent["user"])
	assert.Greater(s, len(s.admitted), simCallers, "few calls were made")
	for subject, c := range s.calls {
		if slices.Contains(s.admitted, subject) || !slices.Contains(s.interrupted, subject) {
			assert.Empty(s, s.committed(c).Holds)
		}
	}
}

func TestCallsDeniedInAnOutageLeaveNoWorkBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net, b := &network{store: table.NewMemory(time.Now)}, tokenBudget(1000)
		l := New(net.connect(0), time.Now)
		reserve := func(id string) error {
			_, _, err := l.Reserve(context.Background(), before(id), claim(b, 1))
			return err
		}
		require.NoError(t, reserve("first"))
		net.down.Store(true)
		var callers sync.WaitGroup
		for i := range 100 {
			callers.Go(func() { assert.ErrorIs(t, reserve(fmt.Sprint(i)), table.ErrUnavailable) })
		}
		callers.Wait()
		time.Sleep(4 * time.Second)
		net.down.Store(false)
		net.reads = 0
		require.NoError(t, reserve("next"))
		l.Close(t.Context())
		net.inFlight.Wait()
		assert.Zero(t, net.reads, "no reservation was sent, so there is none to look for")
	})
}
