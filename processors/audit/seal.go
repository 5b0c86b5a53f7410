package audit

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/stream/tail"
)

const (
	// A checkpoint of this many messages is under 100 KiB.
	maxSealed = 4096
	// conflictWait lets the sealer that came first get ahead.
	conflictWait = 250 * time.Millisecond

	// A cluster answers a lost compare-and-set with this while the winner's write is in flight.
	errCodeWriteInFlight jetstream.ErrorCode = 10164
)

// Seal adds signed checkpoints until they cover all that the stream held when it
// was called. It keeps no state, and any number of sealers may run at once: a
// checkpoint is stored only if the one that it follows is still the newest.
func Seal(ctx context.Context, js jetstream.JetStream, key ed25519.PrivateKey) error {
	if len(key) != ed25519.PrivateKeySize {
		return errors.New("the sealing key is not an Ed25519 private key")
	}
	c, err := newCursor(ctx, js)
	if err != nil {
		return err
	}
	for end := c.Last; ; {
		newest, err := newestCheckpoint(ctx, c.Stream)
		if err != nil {
			return fmt.Errorf("reading the newest checkpoint: %w", err)
		}
		// Sealing a checkpoint alone would go on for ever on an idle stream.
		if newest.sealed >= end || (newest.sealed+1 == end && newest.sequence == end) {
			return nil
		}
		c.After, c.Last = newest.sealed, end
		next, err := gather(ctx, c)
		if next == nil {
			return err
		}
		next.Previous = newest.digest
		next.sign(key, time.Now())
		if err := storeCheckpoint(ctx, js, next, newest.sequence); err != nil {
			return fmt.Errorf("storing a checkpoint: %w", err)
		}
	}
}

// link is where the chain of checkpoints ends.
type link struct {
	sequence uint64
	digest   []byte
	// sealed is the last sequence that needs no new checkpoint.
	sealed uint64
}

func newestCheckpoint(ctx context.Context, stream jetstream.Stream) (link, error) {
	ctx, cancel := context.WithTimeout(ctx, tail.RequestTimeout)
	defer cancel()
	stored, err := stream.GetLastMsgForSubject(ctx, checkpointSubject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return link{}, nil
	}
	if err != nil {
		return link{}, err
	}
	m := &message{sequence: stored.Sequence, subject: stored.Subject, data: stored.Data}
	// A bad checkpoint is for verification to report. It must not stop the sealing of what follows.
	newest := link{sequence: m.sequence, digest: m.digest(), sealed: m.sequence - 1}
	if c, err := decodeCheckpoint(m); err == nil {
		newest.sealed = c.Last
	}
	return newest, nil
}

// gather digests the next unbroken run of messages. It returns nil if there is none.
func gather(ctx context.Context, c *tail.Cursor) (*checkpoint, error) {
	var next *checkpoint
	for m, err := range readMessages(ctx, c) {
		if err != nil {
			return nil, err
		}
		if next == nil {
			next = &checkpoint{First: m.sequence}
		} else if m.sequence != next.Last+1 || m.sequence-next.First == maxSealed {
			break
		}
		next.Last, next.Digests = m.sequence, append(next.Digests, m.digest()...)
	}
	return next, nil
}

// storeCheckpoint returns nil also when another sealer came first.
func storeCheckpoint(ctx context.Context, js jetstream.JetStream, c *checkpoint, follows uint64) error {
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, tail.RequestTimeout)
	defer cancel()
	op := bus.Op{Kind: bus.OpCheckpoint, ID: nuid.Next(), Time: time.Now(), Data: data}
	_, err = js.PublishMsg(ctx, op.Encode(), jetstream.WithExpectLastSequencePerSubject(follows))
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok &&
		(refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refusal.ErrorCode == errCodeWriteInFlight) {
		return tail.Sleep(ctx, conflictWait)
	}
	return err
}
