package tail

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/streams"
)

// ErrNoStream means that the server has no audit stream.
var ErrNoStream = errors.New("there is no audit stream " + bus.AuditStream + " yet; a worker or `hookrail setup` creates it")

// StreamConfig returns the settings of a new audit stream.
func StreamConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:        bus.AuditStream,
		Description: "Hookrail: one record per decision",
		Subjects:    []string{bus.AuditSubjects, bus.OpsSubjects},
		Storage:     jetstream.FileStorage,
		Discard:     jetstream.DiscardNew,
		DenyDelete:  true,
		DenyPurge:   true,
		Metadata:    map[string]string{"hookrail.format": "1"},
	}
}

// EnsureStream creates the audit stream if it is missing.
func EnsureStream(ctx context.Context, js jetstream.JetStream) error {
	_, err := streams.Open(ctx, js, StreamConfig())
	return err
}

// IsFull reports whether a limit in bytes leaves no room for a record. NATS refuses a message that would pass
// the limit, so a full stream is nearly always below it. Records vary, so there must be room for two average ones.
func IsFull(state jetstream.StreamState, limit int64) bool {
	const maxMargin = 16 << 10
	return limit > 0 && state.Msgs > 0 && state.Bytes+min(2*state.Bytes/state.Msgs, maxMargin) > uint64(limit)
}

// OpenStream returns the audit stream, or ErrNoStream.
func OpenStream(ctx context.Context, js jetstream.JetStream) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	stream, err := js.Stream(ctx, bus.AuditStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, ErrNoStream
	}
	if err != nil {
		return nil, fmt.Errorf("opening the JetStream stream %s: %w", bus.AuditStream, err)
	}
	return stream, nil
}
