// Package pool admits a worker's jobs: it bounds what runs and what waits, gives each tenant a lane, and sheds the rest.
package pool

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/hookrail/hookrail/processors/internal/pool/waiting"
)

// Bytes of events that a worker holds at once: waiting, running or in transfer.
// Deciding an event takes a few times its size, so these bound the worker's memory.
const (
	maxHeldBytes   = 80 << 20
	maxTenantBytes = 64 << 20
	// All tenants together may queue this many times what one may.
	queuesInAll = 4
)

// Pool runs jobs on a bounded number of goroutines, and keeps tenants from starving each other.
//
// Jobs that compute have a far lower bound than jobs that wait. Hundreds of busy
// goroutines would starve the one that reads from NATS, and a flood would then pile
// up unsorted in the connection, ahead of every other tenant's calls.
type Pool struct {
	limit      int
	turns      int
	share      int
	queueLimit int

	mu      sync.Mutex
	lanes   map[string]*lane
	running int
	// computing counts the running jobs that are not waiting for anything.
	computing int
	queued    int
	bytes     int
	// idle is a stack, so that a light load keeps few goroutines warm.
	idle    []chan *task
	drained chan struct{}
	closed  bool

	runnable func() int
	recheck  *time.Timer
}

// Job is one event's work. Its context carries its turn, for package waiting.
type Job func(context.Context)

// lane is one tenant's part of the pool. It exists while the tenant holds anything.
type lane struct {
	tenant    string
	running   int
	computing int
	bytes     int
	holds     int
	queue     []*task
}

type task struct {
	run   Job
	pool  *Pool
	lane  *lane
	bytes int
	// yields is above zero while the job waits, and once it has finished.
	yields int
}

// Reservation is bytes that a tenant holds before or after its job, as a transfer does.
type Reservation struct {
	lane  *lane
	bytes int
}

// New returns a pool that runs up to limit jobs at once, and queues up to queueLimit more of each tenant's.
func New(limit, queueLimit int) *Pool {
	return &Pool{
		limit: limit, turns: runtime.GOMAXPROCS(0) + 1, share: max(1, limit/8), queueLimit: queueLimit,
		lanes: map[string]*lane{}, runnable: runnableGoroutines(),
	}
}

// Submit reports false if there is no room for the job and its bytes.
func (p *Pool) Submit(tenant string, bytes int, job Job) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.hold(tenant, bytes, false)
	return l != nil && p.place(&task{run: job, pool: p, lane: l, bytes: bytes})
}

// Reserve holds bytes until Release or SubmitReserved, and reports false if there is no room.
// With force, they are in memory already and are only counted.
func (p *Pool) Reserve(tenant string, bytes int, force bool) (Reservation, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.hold(tenant, bytes, force)
	return Reservation{l, bytes}, l != nil
}

// Release gives a reservation back.
func (p *Pool) Release(r Reservation) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free(r.lane, r.bytes)
}

// SubmitReserved is Submit for a job whose bytes are reserved. It takes the reservation over, also if it reports false.
func (p *Pool) SubmitReserved(r Reservation, job Job) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.place(&task{run: job, pool: p, lane: r.lane, bytes: r.bytes})
}

func (p *Pool) hold(tenant string, bytes int, force bool) *lane {
	l := p.lanes[tenant]
	if l == nil {
		l = &lane{tenant: tenant}
	}
	if !force && (p.closed || p.bytes+bytes > maxHeldBytes || l.bytes+bytes > maxTenantBytes) {
		return nil
	}
	if l.holds++; l.holds == 1 {
		p.lanes[tenant] = l
	}
	l.bytes += bytes
	p.bytes += bytes
	return l
}

func (p *Pool) free(l *lane, bytes int) {
	l.bytes -= bytes
	p.bytes -= bytes
	if l.holds--; l.holds == 0 {
		delete(p.lanes, l.tenant)
	}
	if len(p.lanes) == 0 && p.drained != nil {
		close(p.drained)
		p.drained = nil
	}
}

func (p *Pool) place(t *task) bool {
	switch l := t.lane; {
	case len(l.queue) == 0 && p.mayStart(l):
		p.start(t)
	case l.running+len(l.queue) < p.limit+p.queueLimit && p.queued < queuesInAll*(p.limit+p.queueLimit):
		l.queue = append(l.queue, t)
		p.queued++
	default:
		p.free(l, t.bytes)
		return false
	}
	return true
}

func (p *Pool) mayStart(l *lane) bool {
	hasPlace := p.running < p.limit || (l.running < p.share && p.running < 2*p.limit)
	return hasPlace && (p.computing < p.turns || l.computing == 0) && !p.saturated(l)
}

func (p *Pool) start(t *task) {
	p.running++
	t.lane.running++
	t.compute(1)
	if last := len(p.idle) - 1; last >= 0 {
		p.idle[last] <- t
		p.idle = p.idle[:last]
		return
	}
	go p.work(t)
}

// work is kept between jobs, as a new goroutine would have to grow its stack again.
func (p *Pool) work(t *task) {
	wake := make(chan *task, 1)
	for ok := true; ok; t, ok = <-wake {
		t.run(waiting.With(context.Background(), t))
		p.finish(t, wake)
	}
}

func (p *Pool) finish(t *task, wake chan *task) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running--
	t.lane.running--
	t.yield()
	p.free(t.lane, t.bytes)
	if p.closed {
		close(wake)
		return
	}
	p.idle = append(p.idle, wake)
	p.startQueued()
}

func (p *Pool) startQueued() {
	for l := p.neediest(); l != nil && !p.closed; l = p.neediest() {
		next := l.queue[0]
		l.queue[0], l.queue = nil, l.queue[1:]
		p.queued--
		p.start(next)
	}
}

func (t *task) compute(change int) {
	t.pool.computing += change
	t.lane.computing += change
}

func (t *task) yield() {
	if t.yields++; t.yields == 1 {
		t.compute(-1)
	}
}

// Yield gives the job's turn to a queued one.
func (t *task) Yield() {
	t.pool.mu.Lock()
	defer t.pool.mu.Unlock()
	t.yield()
	t.pool.startQueued()
}

// Resume takes a turn back at once, over the bound if need be, which holds new jobs back instead.
func (t *task) Resume() {
	t.pool.mu.Lock()
	defer t.pool.mu.Unlock()
	if t.yields--; t.yields == 0 {
		t.compute(1)
	}
}

// neediest returns the waiting lane that runs least, if it may start a job.
func (p *Pool) neediest() (found *lane) {
	if p.queued == 0 {
		return nil
	}
	for _, l := range p.lanes {
		if len(l.queue) > 0 && (found == nil || l.running < found.running) && p.mayStart(l) {
			found = l
		}
	}
	return found
}

// Load counts the jobs that run and that wait for a place.
func (p *Pool) Load() (running, queued int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.running, p.queued
}

// Drain waits until nothing is held, transfers included, and ends the goroutines.
func (p *Pool) Drain(ctx context.Context) error {
	drained := make(chan struct{})
	p.mu.Lock()
	if len(p.lanes) == 0 {
		close(drained)
	} else {
		p.drained = drained
	}
	p.mu.Unlock()
	select {
	case <-drained:
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, wake := range p.idle {
		close(wake)
	}
	p.idle = nil
	if left := p.running + p.queued; left > 0 {
		return fmt.Errorf("%d calls were not answered before the drain's time ran out", left)
	}
	return nil
}
