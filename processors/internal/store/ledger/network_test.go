package ledger

import (
	"context"
	"hash/crc64"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// faults are the chances of what can befall each message, until a time.
type faults struct {
	lose, delay, falseConflict, kill float64
	until                            time.Time
}

// network carries messages between simulated workers and a store in memory. It runs under synctest.
type network struct {
	seed     uint64
	faults   faults
	down     atomic.Bool
	inFlight sync.WaitGroup

	mu    sync.Mutex
	store *table.Memory
	reads int
	// stored sees each write, with the store held still.
	stored func(table.Write)
}

// link is one worker's connection. Once it is dead, only what was already sent arrives.
type link struct {
	*table.Memory
	net    *network
	id     uint64
	dead   atomic.Bool
	killed func()

	mu sync.Mutex
	// Each subject has its own stream of chances, so that one goroutine's draws do not shift another's.
	chances map[string]*rand.Rand
}

func (n *network) connect(id uint64) *link {
	return &link{Memory: n.store, net: n, id: id, chances: map[string]*rand.Rand{}}
}

func (l *link) draw(subject string) float64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.chances[subject] == nil {
		l.chances[subject] = rand.New(rand.NewPCG(l.net.seed<<16+l.id, crc64.Checksum([]byte(subject), crc64.MakeTable(crc64.ISO))))
	}
	return l.chances[subject].Float64()
}

func (l *link) suffers(subject string, chance float64) bool {
	return l.draw(subject) < chance && time.Now().Before(l.net.faults.until)
}

// travel takes a message one way, at times for longer than its sender waits, and reports whether it arrives.
func (l *link) travel(subject string) bool {
	longest := 20 * time.Millisecond
	if l.suffers(subject, l.net.faults.delay) {
		longest = 2 * table.TryTimeout
	}
	time.Sleep(time.Duration(l.draw(subject) * float64(longest)))
	return !l.suffers(subject, l.net.faults.lose) && !l.net.down.Load()
}

func roundTrip[T any](ctx context.Context, l *link, subject string, serve func() T) (answer T, err error) {
	if l.suffers(subject, l.net.faults.kill) && !l.dead.Swap(true) {
		l.net.inFlight.Go(l.killed)
	}
	answered := make(chan T, 1)
	if !l.dead.Load() {
		l.net.inFlight.Go(func() {
			if !l.travel(subject) {
				return
			}
			l.net.mu.Lock()
			served := serve()
			l.net.mu.Unlock()
			if l.travel(subject) && !l.dead.Load() {
				answered <- served
			}
		})
	}
	select {
	case answer = <-answered:
		return answer, nil
	case <-ctx.Done():
	case <-time.After(table.TryTimeout):
	}
	return answer, table.Unavailable(table.LedgerStream, context.DeadlineExceeded)
}

func (l *link) Get(ctx context.Context, subject string) (table.Row, error) {
	return roundTrip(ctx, l, subject, func() table.Row {
		l.net.reads++
		r, _ := l.Memory.Get(ctx, subject)
		return r
	})
}

func (l *link) PutAll(ctx context.Context, writes []table.Write) []table.PutResult {
	results := make([]table.PutResult, len(writes))
	var sent sync.WaitGroup
	for i, w := range writes {
		sent.Go(func() {
			var err error
			if results[i], err = roundTrip(ctx, l, w.Subject, func() table.PutResult { return l.put(ctx, w) }); err != nil {
				results[i].Err = err
			}
		})
	}
	sent.Wait()
	return results
}

func (l *link) put(ctx context.Context, w table.Write) table.PutResult {
	// A cluster refuses a write while it counts an earlier one to the subject as in flight.
	if l.suffers(w.Subject, l.net.faults.falseConflict) {
		return table.PutResult{Err: table.ErrConflict}
	}
	result := l.Memory.PutAll(ctx, []table.Write{w})[0]
	if result.Err == nil && l.net.stored != nil {
		l.net.stored(w)
	}
	return result
}

// Watch is out of date half of the time.
func (l *link) Watch(subject string) (func() table.Row, func()) {
	latest, stop := l.Memory.Watch(subject)
	var seen table.Row
	return func() table.Row {
		last := seen
		if seen = latest(); l.draw(subject) < 0.5 {
			return last
		}
		return seen
	}, stop
}
