// Package vault keeps durable hooks' answers and tokenized values in JetStream, encrypted.
package vault

import (
	"context"
	"time"

	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// Vault is safe for parallel calls.
type Vault struct {
	rows table.Rows
	keys *Keys
}

// New returns a vault. With nil keys, each use of it is ErrNoKey.
func New(rows table.Rows, keys *Keys) *Vault {
	return &Vault{rows, keys}
}

// CheckKey returns ErrNoKey if the vault cannot encrypt.
func (v *Vault) CheckKey() error {
	if v.keys == nil {
		return ErrNoKey
	}
	return nil
}

func (v *Vault) putSealed(ctx context.Context, subject string, plain []byte, life time.Duration) error {
	return table.Retry(ctx, func(ctx context.Context) error {
		_, err := table.Put(ctx, v.rows, table.Write{Subject: subject, Data: v.keys.seal(subject, plain), Replaces: table.AnySeq, TTL: life})
		return err
	})
}
