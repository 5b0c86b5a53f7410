// Package audit writes, reads and proves the stream that holds one record per decision.
package audit

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/streams"
)

// StreamConfig returns the settings of a new audit stream: one replica, and no
// limit but the server's storage. A full stream refuses new records and drops no old one.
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

// EnsureStream creates the audit stream if it is missing. It never alters an existing one.
func EnsureStream(ctx context.Context, js jetstream.JetStream) error {
	_, err := streams.Open(ctx, js, StreamConfig())
	return err
}
