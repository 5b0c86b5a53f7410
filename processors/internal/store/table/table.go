// Package table keeps rows in JetStream streams with one message per subject. They are
// not KV buckets, whose reads may be stale and whose updates drop a key's lifetime.
package table

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/bus/unstable/streams"
)

// Table is a stream with one message per subject.
type Table struct {
	js     jetstream.JetStream
	stream string
	writes *pipeline
}

// New returns the table in a stream.
func New(js jetstream.JetStream, stream string) Table { return Table{js, stream, &pipeline{}} }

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

// Info returns the stream's settings and totals.
func (t Table) Info(ctx context.Context) (*jetstream.StreamInfo, error) {
	stream, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}

// MaxBytes is the server's max_payload.
func (t Table) MaxBytes() int { return int(t.js.Conn().MaxPayload()) }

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
