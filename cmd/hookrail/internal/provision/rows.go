package provision

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats-server/v2/server/archive"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// catchUpTimeout bounds the rounds after the first.
	catchUpTimeout = time.Minute
	// idleTime is the silence after which the leader is asked whether any row is left.
	idleTime = 200 * time.Millisecond
)

// rowCopier writes a snapshot of a stream that keeps one message for each subject.
//
// The server's own snapshot will not do. It stops at the sequence that was last when it began, so a row that is
// replaced meanwhile is left out altogether, and a budget in use would come back unspent.
type rowCopier struct {
	stream   jetstream.Stream
	messages jetstream.MessagesContext
	out      *archive.Writer
	// position is the stream's sequence that has been reached, and delivered the consumer's.
	position, delivered uint64
}

func copyRows(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, out io.Writer) error {
	state := stream.CachedInfo().State
	consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: requestTimeout,
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(max(16<<20, 2*int(js.Conn().MaxPayload()))))
	if err != nil {
		return err
	}
	defer messages.Stop()
	compressed := s2.NewWriter(out, s2.WriterConcurrency(1))
	c := rowCopier{stream: stream, messages: messages, out: archive.NewWriter(compressed)}
	state.Consumers = 0
	stateJSON, err := json.Marshal(state)
	if err == nil {
		err = c.write(archive.Header{Name: "state.json"}, nil, stateJSON)
	}
	if err == nil {
		err = c.catchUp(ctx, state.LastSeq)
	}
	// An empty entry marks the end.
	return errors.Join(err, c.write(archive.Header{}, nil, nil), c.out.Close(), compressed.Close())
}

// catchUp reads in rounds, each up to the sequence that was last at its start. A row that was missed in one round had
// been replaced before the next began. So once a round misses nothing, the copy is the stream as it was at that start.
func (c *rowCopier) catchUp(ctx context.Context, last uint64) error {
	missed, err := c.copyUpTo(ctx, last)
	for deadline := time.Now().Add(catchUpTimeout); missed && err == nil; {
		if time.Now().After(deadline) {
			return errors.New("it changes faster than it can be read; try again nearer to the servers, or under less load")
		}
		var info *jetstream.StreamInfo
		if info, err = c.stream.Info(ctx); err == nil {
			missed, err = c.copyUpTo(ctx, info.State.LastSeq)
		}
	}
	return err
}

func (c *rowCopier) copyUpTo(ctx context.Context, last uint64) (missed bool, err error) {
	for lastRow := time.Now(); c.position < last && ctx.Err() == nil; {
		msg, err := c.messages.Next(jetstream.NextMaxWait(idleTime))
		if errors.Is(err, nats.ErrTimeout) {
			// The last rows may have expired, or the consumer may be on a replica that lags.
			_, err = c.stream.GetMsg(ctx, c.position+1, jetstream.WithGetMsgSubject(">"))
			if errors.Is(err, jetstream.ErrMsgNotFound) {
				c.position = last
				return true, nil
			}
			if err == nil && time.Since(lastRow) < requestTimeout {
				continue
			}
			return false, errors.Join(errors.New("the server stopped delivering"), err)
		}
		if err != nil {
			return false, err
		}
		expected := c.position + 1
		if err := c.copyRow(msg); err != nil {
			return false, err
		}
		missed, lastRow = missed || c.position != expected, time.Now()
	}
	return missed, ctx.Err()
}

// copyRow keeps the sequence, which later writes are compared with, and the time, from which the row's lifetime counts.
func (c *rowCopier) copyRow(msg jetstream.Msg) error {
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	if c.delivered++; meta.Sequence.Consumer != c.delivered {
		return errors.New("a connection broke, and a part was lost")
	}
	var headers bytes.Buffer
	if len(msg.Headers()) > 0 {
		headers.WriteString("NATS/1.0\r\n")
		_ = http.Header(msg.Headers()).Write(&headers) // A buffer takes every write.
		headers.WriteString("\r\n")
	}
	c.position = meta.Sequence.Stream
	return c.write(archive.Header{Name: msg.Subject(), Sequence: c.position, Timestamp: meta.Timestamp.UnixNano()}, headers.Bytes(), msg.Data())
}

func (c *rowCopier) write(entry archive.Header, headers, data []byte) error {
	entry.HeaderSize, entry.PayloadSize = int64(len(headers)), int64(len(data))
	err := c.out.WriteHeader(&entry)
	if content := append(headers, data...); err == nil && len(content) > 0 {
		_, err = c.out.Write(content)
	}
	return err
}
