package table

import (
	"context"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// pipeline sends many writes at once. The client's own asynchronous publish costs
// a timer, two channels and a wake-up for each; this costs them once for all.
type pipeline struct {
	mu      sync.Mutex
	inbox   string
	replies *nats.Subscription
	// inFlight is keyed by a number that is used once, so a late reply is never taken for another write's.
	inFlight map[uint64]*awaited
	serial   uint64
}

// awaited is the replies to one call of exchange.
type awaited struct {
	replies []*nats.Msg
	missing int
	done    chan struct{}
}

// PutAll sends all of the writes before it waits for any.
func (t Table) PutAll(ctx context.Context, writes []Write) []PutResult {
	results := make([]PutResult, len(writes))
	if len(writes) == 0 {
		return results
	}
	replies, err := t.writes.exchange(ctx, t.js.Conn(), writes)
	for i := range results {
		result := &results[i]
		if result.Err = err; replies[i] != nil {
			result.Seq, result.Err = readAck(replies[i])
		}
		result.Err = Unavailable(t.stream, result.Err)
	}
	return results
}

// fill makes msg carry the write.
func (w Write) fill(msg *nats.Msg) *nats.Msg {
	msg.Subject, msg.Data = w.Subject, w.Data
	clear(msg.Header)
	if w.TTL != 0 {
		msg.Header.Set(jetstream.MsgTTLHeader, strconv.FormatInt(w.seconds(), 10))
	}
	if w.Replaces != AnySeq {
		msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(w.Replaces, 10))
	}
	return msg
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
func (p *pipeline) exchange(ctx context.Context, conn *nats.Conn, writes []Write) ([]*nats.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, TryTimeout)
	defer cancel()
	// Publishing copies the message, so one serves for all.
	msg := &nats.Msg{Header: nats.Header{}}
	// A table that only takes single writes has no subscription, and so need not be closed.
	if len(writes) == 1 {
		reply, err := conn.RequestMsgWithContext(ctx, writes[0].fill(msg))
		return []*nats.Msg{reply}, err
	}
	f := &awaited{replies: make([]*nats.Msg, len(writes)), missing: len(writes), done: make(chan struct{})}
	number, prefix, err := p.open(conn, f)
	if err != nil {
		return f.replies, err
	}
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.inFlight, number)
	}()
	for i, w := range writes {
		msg.Reply = prefix + strconv.Itoa(i)
		if err := conn.PublishMsg(w.fill(msg)); err != nil {
			return f.replies, err
		}
	}
	select {
	case <-f.done:
		return f.replies, nil
	case <-ctx.Done():
		return f.replies, ctx.Err()
	}
}

func (p *pipeline) open(conn *nats.Conn, f *awaited) (number uint64, replyPrefix string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.replies == nil {
		p.inbox, p.inFlight = conn.NewInbox()+".", map[uint64]*awaited{}
		if p.replies, err = conn.Subscribe(p.inbox+"*", p.receive); err != nil {
			return 0, "", err
		}
	}
	p.serial++
	p.inFlight[p.serial] = f
	return p.serial, p.inbox + strconv.FormatUint(p.serial, 10) + "-", nil
}

func (p *pipeline) receive(reply *nats.Msg) {
	p.mu.Lock()
	defer p.mu.Unlock()
	first, second, _ := strings.Cut(strings.TrimPrefix(reply.Subject, p.inbox), "-")
	number, _ := strconv.ParseUint(first, 10, 64) // None is 0.
	i, err := strconv.ParseUint(second, 10, 64)
	f := p.inFlight[number]
	if f == nil || err != nil || i >= uint64(len(f.replies)) || f.replies[i] != nil {
		return
	}
	f.replies[i] = reply
	if f.missing--; f.missing == 0 {
		close(f.done)
	}
}

// Close ends the subscription that PutAll makes for more than one write.
func (t Table) Close() {
	p := t.writes
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.replies != nil {
		_ = p.replies.Unsubscribe()
	}
}
