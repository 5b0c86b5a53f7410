package worker

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/pool"
)

const (
	transferIdle = 5 * time.Second
	transferLife = time.Minute
	// Each transfer counts as at least this much, which bounds their number.
	minTransferBytes = 64 << 10
)

// transfers holds large events while they arrive and large decisions while they
// are fetched. They stay in memory: an unredacted prompt must not reach a disk.
type transfers struct {
	worker *Worker
	sub    *nats.Subscription

	mu sync.Mutex
	// held is keyed by chunk subject, which ties a transfer to its tenant and agent.
	held map[string]*transfer
}

type transfer struct {
	// callSubject is set for an event, and empty for a decision.
	callSubject      string
	body             []byte
	size             int
	room             pool.Reservation
	opened, lastUsed time.Time
}

func (t *transfer) reserved() int { return max(t.size, minTransferBytes) }

func newTransfers(w *Worker) *transfers { return &transfers{worker: w, held: map[string]*transfer{}} }

func (ts *transfers) subscribe() (err error) {
	ts.sub, err = ts.worker.conn.Subscribe(bus.ChunkSubject("*", "*", ts.worker.id+".*"), ts.worker.guard(ts.onChunk))
	return err
}

func (ts *transfers) close() { _ = ts.sub.Unsubscribe() }

// add returns the headers that announce the transfer.
func (ts *transfers) add(tenant, agent string, t *transfer) nats.Header {
	name := ts.worker.id + "." + rand.Text()
	t.opened, t.lastUsed = time.Now(), time.Now()
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.held[bus.ChunkSubject(tenant, agent, name)] = t
	return nats.Header{bus.HeaderTransfer: {name}}
}

// open answers a request to send a large event.
func (ts *transfers) open(msg *nats.Msg) {
	w := ts.worker
	tenant, agent, point, err := bus.ParseCallSubject(msg.Subject)
	size, sizeErr := strconv.ParseInt(msg.Header.Get(bus.HeaderSize), 10, 64)
	switch {
	case err != nil:
	case sizeErr != nil || size <= 0 || msg.Reply == "":
		err = errors.New(bus.HeaderSize + " must be a number of bytes, in a request")
	case size > bus.MaxEventBytes:
		err = fmt.Errorf("%w: %d bytes, and the limit is 32 MiB", bus.ErrTooLarge, size)
	}
	if err != nil {
		if !w.pool.Submit(tenant, 0, w.job(&request{msg: msg, refusal: err})) {
			w.shedCall(msg)
		}
		return
	}
	t := &transfer{callSubject: bus.CallSubject(tenant, agent, point), size: int(size)}
	var fits bool
	if t.room, fits = w.pool.Reserve(tenant, t.reserved(), false); !fits {
		w.shedCall(msg)
		return
	}
	w.reply(msg, &nats.Msg{Header: ts.add(tenant, agent, t)})
}

// offer holds a large decision, and returns the reply that announces it.
func (ts *transfers) offer(event *bus.Event, decision []byte) *nats.Msg {
	t := &transfer{body: decision, size: len(decision)}
	t.room, _ = ts.worker.pool.Reserve(event.Tenant, t.reserved(), true)
	header := ts.add(event.Tenant, event.Agent, t)
	header.Set(bus.HeaderSize, strconv.Itoa(t.size))
	return &nats.Msg{Header: header}
}

func (ts *transfers) onChunk(msg *nats.Msg) {
	if !ts.worker.mayAnswer(msg) {
		return
	}
	if reply := ts.step(msg); reply != nil {
		ts.worker.reply(msg, reply)
	}
}

// step takes or gives one chunk. It returns nil after an event's last, whose answer is the decision.
func (ts *transfers) step(msg *nats.Msg) *nats.Msg {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.held[msg.Subject]
	offset, err := strconv.Atoi(msg.Header.Get(bus.HeaderOffset))
	switch {
	case t == nil:
	case err != nil || offset < 0 || offset >= t.size:
		ts.drop(msg.Subject, t)
	case t.callSubject == "":
		return ts.give(msg, t, offset)
	case offset != len(t.body) || len(msg.Data) == 0 || len(msg.Data) > t.size-offset:
		ts.drop(msg.Subject, t)
	default:
		return ts.take(msg, t)
	}
	return &nats.Msg{Header: nats.Header{bus.HeaderLost: {"true"}}}
}

func (ts *transfers) give(msg *nats.Msg, t *transfer, offset int) *nats.Msg {
	t.lastUsed = time.Now()
	end := min(offset+bus.ChunkBytes(ts.worker.conn.MaxPayload()), t.size)
	if end == t.size {
		// The place is given up only after the reply, or a drain could end before it.
		ts.worker.reply(msg, &nats.Msg{Data: t.body[offset:]})
		ts.drop(msg.Subject, t)
		return nil
	}
	return &nats.Msg{Data: t.body[offset:end]}
}

func (ts *transfers) take(msg *nats.Msg, t *transfer) *nats.Msg {
	if t.body == nil {
		t.body = make([]byte, 0, t.size)
	}
	t.body, t.lastUsed = append(t.body, msg.Data...), time.Now()
	if len(t.body) < t.size {
		return new(nats.Msg)
	}
	delete(ts.held, msg.Subject)
	whole := &nats.Msg{Subject: t.callSubject, Reply: msg.Reply, Data: t.body}
	if !ts.worker.pool.SubmitReserved(t.room, ts.worker.job(&request{msg: whole, chunked: true})) {
		ts.worker.shedCall(whole)
	}
	return nil
}

func (ts *transfers) drop(subject string, t *transfer) {
	delete(ts.held, subject)
	ts.worker.pool.Release(t.room)
}

func (ts *transfers) expire(now time.Time) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for subject, t := range ts.held {
		if now.Sub(t.lastUsed) > transferIdle || now.Sub(t.opened) > transferLife {
			ts.drop(subject, t)
		}
	}
}
