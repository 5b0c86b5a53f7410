package table

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Pipeline sends many writes at once. The client's own asynchronous publish costs
// a timer, two channels and a wake-up for each; this costs them once for all.
type Pipeline struct {
	conn *nats.Conn

	mu      sync.Mutex
	inbox   string
	replies *nats.Subscription
	// flights are numbered once only, so a late reply is never taken for another write's.
	flights map[uint64]*flight
	serial  uint64
}

// NewPipeline returns a pipeline that subscribes when it is first used.
func NewPipeline(conn *nats.Conn) *Pipeline { return &Pipeline{conn: conn} }

// flight is the replies to one call of exchange.
type flight struct {
	replies []*nats.Msg
	missing int
	done    chan struct{}
}

// Write replaces the row at sequence Replaces, or 0 for none, with one that lives for TTL, or for ever if that is 0.
type Write struct {
	Subject  string
	Data     []byte
	Replaces uint64
	TTL      time.Duration
}

type PutResult struct {
	Seq uint64
	Err error
}

// PutAll sends all of the writes before it waits for any. Each succeeds or fails alone.
func (p *Pipeline) PutAll(ctx context.Context, stream string, writes []Write) []PutResult {
	if len(writes) == 0 {
		return nil
	}
	replies, err := p.exchange(ctx, writes)
	results := make([]PutResult, len(writes))
	for i := range results {
		result := &results[i]
		if result.Err = err; replies[i] != nil {
			result.Seq, result.Err = readAck(replies[i])
		}
		result.Err = Unavailable(stream, result.Err)
	}
	return results
}

func readAck(reply *nats.Msg) (uint64, error) {
	if len(reply.Data) == 0 {
		return 0, nats.ErrNoResponders // The server's own answer has only a status.
	}
	var ack struct {
		Seq   uint64              `json:"seq"`
		Error *jetstream.APIError `json:"error"`
	}
	switch err := json.Unmarshal(reply.Data, &ack); {
	case err == nil && ack.Error != nil:
		return 0, ack.Error
	case err != nil || ack.Seq == 0:
		return 0, jetstream.ErrInvalidJSAck
	}
	return ack.Seq, nil
}

// exchange returns each write's reply, or nil. The error says why any is missing.
func (p *Pipeline) exchange(ctx context.Context, writes []Write) ([]*nats.Msg, error) {
	f := &flight{replies: make([]*nats.Msg, len(writes)), missing: len(writes), done: make(chan struct{})}
	number, prefix, err := p.open(f)
	if err != nil {
		return f.replies, err
	}
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.flights, number)
	}()
	// Publishing copies the message, so one serves for all.
	msg := &nats.Msg{Header: nats.Header{}}
	for i, w := range writes {
		msg.Subject, msg.Data, msg.Reply = w.Subject, w.Data, prefix+strconv.Itoa(i)
		setTTL(msg, w.TTL)
		if err := p.conn.PublishMsg(Replacing(w.Replaces, msg)); err != nil {
			return f.replies, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, TryTimeout)
	defer cancel()
	select {
	case <-f.done:
		return f.replies, nil
	case <-ctx.Done():
		return f.replies, ctx.Err()
	}
}

func (p *Pipeline) open(f *flight) (number uint64, replyPrefix string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.replies == nil {
		p.inbox, p.flights = p.conn.NewInbox()+".", map[uint64]*flight{}
		if p.replies, err = p.conn.Subscribe(p.inbox+"*", p.receive); err != nil {
			return 0, "", err
		}
	}
	p.serial++
	p.flights[p.serial] = f
	return p.serial, p.inbox + strconv.FormatUint(p.serial, 10) + "-", nil
}

func (p *Pipeline) receive(reply *nats.Msg) {
	p.mu.Lock()
	defer p.mu.Unlock()
	first, second, _ := strings.Cut(strings.TrimPrefix(reply.Subject, p.inbox), "-")
	number, _ := strconv.ParseUint(first, 10, 64) // No flight is 0.
	i, err := strconv.ParseUint(second, 10, 64)
	f := p.flights[number]
	if f == nil || err != nil || i >= uint64(len(f.replies)) || f.replies[i] != nil {
		return
	}
	f.replies[i] = reply
	if f.missing--; f.missing == 0 {
		close(f.done)
	}
}

func (p *Pipeline) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.replies != nil {
		_ = p.replies.Unsubscribe()
	}
}
