// Package audit writes, reads and proves the stream that holds one record per decision.
package audit

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/processors/internal/stream/tail"
)

// StreamConfig returns the settings of a new audit stream: one replica, and no
// limit but the server's storage. A full stream refuses new records and drops no old one.
func StreamConfig() jetstream.StreamConfig { return tail.StreamConfig() }

// EnsureStream creates the audit stream if it is missing. It never alters an existing one.
func EnsureStream(ctx context.Context, js jetstream.JetStream) error {
	return tail.EnsureStream(ctx, js)
}
