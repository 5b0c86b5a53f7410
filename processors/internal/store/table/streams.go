package table

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/bus/unstable/streams"
)

// The streams, and the starts of their subjects.
const (
	LedgerStream   = "HOOKRAIL_LEDGER"
	ApprovalStream = "HOOKRAIL_APPROVALS"
	VaultStream    = "HOOKRAIL_VAULT"
	ControlStream  = "HOOKRAIL_CONTROL"

	LedgerPrefix   = "hookrail.state.ledger."
	AccountPrefix  = LedgerPrefix + "budget."
	ApprovalPrefix = "hookrail.state.approval."
	VaultPrefix    = "hookrail.state.vault."
	ControlPrefix  = "hookrail.state.control."
	StopPrefix     = ControlPrefix + "stop."
	DeclaredPrefix = ControlPrefix + "budget."
	// ChangedPrefix is where the server announces each message that the control stream has stored.
	ChangedPrefix = "hookrail.state.changed."
	// CommittedPrefix is where it repeats each budget's account that the ledger has stored.
	CommittedPrefix = "hookrail.state.committed."
)

// StreamConfigs returns the settings of the state's streams, with one replica each.
func StreamConfigs() []jetstream.StreamConfig {
	config := func(name, prefix, holds string) jetstream.StreamConfig {
		return jetstream.StreamConfig{
			Name:              name,
			Description:       "Hookrail: " + holds,
			Subjects:          []string{prefix + ">"},
			Storage:           jetstream.FileStorage,
			Discard:           jetstream.DiscardNew,
			MaxMsgsPerSubject: 1,
			AllowMsgTTL:       true,
			Metadata:          map[string]string{"hookrail.format": "1"},
		}
	}
	control := config(ControlStream, ControlPrefix, "stops, and the budgets in force")
	control.RePublish = &jetstream.RePublish{Source: ControlPrefix + ">", Destination: ChangedPrefix + ">", HeadersOnly: true}
	ledger := config(LedgerStream, LedgerPrefix, "budgets, reservations and handoff counts")
	ledger.RePublish = &jetstream.RePublish{Source: AccountPrefix + ">", Destination: CommittedPrefix + ">"}
	return []jetstream.StreamConfig{
		ledger,
		config(ApprovalStream, ApprovalPrefix, "approvals"),
		config(VaultStream, VaultPrefix, "the journal and tokenized values, encrypted"),
		control,
	}
}

// EnsureStreams creates the state's streams that are missing. It never alters an existing one.
func EnsureStreams(ctx context.Context, js jetstream.JetStream) error {
	for _, config := range StreamConfigs() {
		err := Retry(ctx, func(ctx context.Context) error {
			_, err := streams.Open(ctx, js, config)
			return Unavailable(config.Name, err)
		})
		if err != nil {
			return fmt.Errorf("opening the stream %s: %w", config.Name, err)
		}
	}
	return nil
}
