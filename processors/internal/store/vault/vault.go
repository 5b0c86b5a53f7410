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
	if v == nil || v.keys == nil {
		return ErrNoKey
	}
	return nil
}

// Seal encrypts a value that is stored elsewhere. It opens only under the same name.
func (v *Vault) Seal(name string, plain []byte) ([]byte, error) {
	if err := v.CheckKey(); err != nil {
		return nil, err
	}
	return v.keys.seal(name, plain), nil
}

// Open is the reverse of Seal.
func (v *Vault) Open(name string, sealed []byte) ([]byte, error) {
	if err := v.CheckKey(); err != nil {
		return nil, err
	}
	return v.keys.open(name, sealed)
}

func (v *Vault) putSealed(ctx context.Context, subject string, plain []byte, life time.Duration) error {
	return table.Retry(ctx, func(ctx context.Context) error {
		_, err := table.Put(ctx, v.rows, table.Write{Subject: subject, Data: v.keys.seal(subject, plain), Replaces: table.AnySeq, TTL: life})
		return err
	})
}
