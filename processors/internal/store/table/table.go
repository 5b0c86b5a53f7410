// Package table keeps rows in JetStream streams with one message per subject. They are
// not KV buckets, whose reads may be stale and whose updates drop a key's lifetime.
package table

import (
	"context"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/hookrail/hookrail/bus/unstable/streams"
)

const parallelRequests = 64

// Table is a stream with one message per subject.
type Table struct {
	js     jetstream.JetStream
	stream string
}

// New returns the table in a stream.
func New(js jetstream.JetStream, stream string) Table { return Table{js, stream} }

// Row is a stored message. Seq is 0 if there is none.
type Row struct {
	Subject string `json:"subject"`
	Seq     uint64 `json:"seq"`
	Data    []byte `json:"data"`
}

type rowRequest struct {
	Last string `json:"last_by_subj,omitzero"`
	Next string `json:"next_by_subj,omitzero"`
	From uint64 `json:"seq,omitzero"`
}

// request asks the stream's leader. A direct get, which any replica answers, may be stale.
func (t Table) request(ctx context.Context, request rowRequest) (Row, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return Row{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, TryTimeout)
	defer cancel()
	msg, err := t.js.Conn().RequestWithContext(ctx, streams.APIPrefix(t.js)+"STREAM.MSG.GET."+t.stream, body)
	if err != nil {
		return Row{}, Unavailable(t.stream, err)
	}
	var reply struct {
		Message Row                 `json:"message"`
		Error   *jetstream.APIError `json:"error"`
	}
	if err := json.Unmarshal(msg.Data, &reply); err != nil {
		return Row{}, Unavailable(t.stream, err)
	}
	if reply.Error != nil && reply.Error.ErrorCode != jetstream.JSErrCodeMessageNotFound {
		return Row{}, Unavailable(t.stream, reply.Error)
	}
	return reply.Message, nil
}

// Next returns the first row from a sequence on whose subject matches filter.
func (t Table) Next(ctx context.Context, from uint64, filter string) (Row, error) {
	return t.request(ctx, rowRequest{From: from, Next: filter})
}

// Get returns a subject's row.
func (t Table) Get(ctx context.Context, subject string) (Row, error) {
	return t.request(ctx, rowRequest{Last: subject})
}

func (t Table) GetAll(ctx context.Context, subjects []string) ([]Row, error) {
	rows := make([]Row, len(subjects))
	return rows, InParallel(ctx, len(subjects), func(ctx context.Context, i int) (err error) {
		rows[i], err = t.Get(ctx, subjects[i])
		return err
	})
}

func InParallel(ctx context.Context, count int, do func(context.Context, int) error) error {
	if count == 1 {
		return do(ctx, 0)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i := range count {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

func (t Table) Info(ctx context.Context, options ...jetstream.StreamInfoOpt) (*jetstream.StreamInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*TryTimeout)
	defer cancel()
	stream, err := t.js.Stream(ctx, t.stream)
	if err != nil {
		return nil, Unavailable(t.stream, err)
	}
	if len(options) == 0 {
		return stream.CachedInfo(), nil
	}
	info, err := stream.Info(ctx, options...)
	return info, Unavailable(t.stream, err)
}

// Message returns a write that lives for ttl, or for ever if that is 0.
func Message(subject string, data []byte, ttl time.Duration) *nats.Msg {
	msg := &nats.Msg{Subject: subject, Data: data, Header: nats.Header{}}
	setTTL(msg, ttl)
	return msg
}

func setTTL(msg *nats.Msg, ttl time.Duration) {
	if ttl == 0 {
		msg.Header.Del(jetstream.MsgTTLHeader)
		return
	}
	// The server counts whole seconds, and at least one.
	msg.Header.Set(jetstream.MsgTTLHeader, strconv.FormatInt(int64(max(ttl, 0)/time.Second)+1, 10))
}

// Replacing makes a write conditional on the row that it replaces.
func Replacing(seq uint64, msg *nats.Msg) *nats.Msg {
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(seq, 10))
	return msg
}

// Put stores a message and returns its sequence.
func (t Table) Put(ctx context.Context, msg *nats.Msg) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, TryTimeout)
	defer cancel()
	ack, err := t.js.PublishMsg(ctx, msg, jetstream.WithRetryAttempts(0))
	if err != nil {
		return 0, Unavailable(t.stream, err)
	}
	return ack.Sequence, nil
}

// Update writes what change makes of a row, unless it returns a nil value. A write whose
// acknowledgement was lost is tried again, so change must recognise its own work.
func Update[T any](ctx context.Context, t Table, subject string, change func(old *T) (*T, time.Duration, error)) error {
	return Persist(ctx, func(ctx context.Context) error {
		r, err := t.Get(ctx, subject)
		if err != nil {
			return err
		}
		var old *T
		if r.Seq != 0 {
			value, err := Decode[T](r.Data)
			if err != nil {
				return err
			}
			old = &value
		}
		value, ttl, err := change(old)
		if err != nil || value == nil {
			return err
		}
		data, err := Encode(value)
		if err == nil {
			_, err = t.Put(ctx, Replacing(r.Seq, Message(subject, data, ttl)))
		}
		return err
	})
}
