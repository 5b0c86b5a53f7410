// Package vault keeps durable hooks' answers and tokenized values in JetStream, encrypted.
package vault

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// Vault is safe for parallel calls.
type Vault struct {
	table table.Table
	conn  *nats.Conn
	keys  *Keys
}

// New returns a vault. With nil keys, each use of it is ErrNoKey.
func New(js jetstream.JetStream, keys *Keys) *Vault {
	return &Vault{table.New(js, table.VaultStream), js.Conn(), keys}
}

// CheckKey returns ErrNoKey if the vault cannot encrypt.
func (v *Vault) CheckKey() error {
	if v.keys == nil {
		return ErrNoKey
	}
	return nil
}

func (v *Vault) putSealed(ctx context.Context, subject string, plain []byte, life time.Duration) error {
	return table.Persist(ctx, func(ctx context.Context) error {
		_, err := v.table.Put(ctx, table.Message(subject, v.keys.seal(subject, plain), life))
		return err
	})
}
