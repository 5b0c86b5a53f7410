package vault

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// fleetSubject is in the vault's stream because only workers may read that.
const fleetSubject = table.VaultPrefix + "fleet"

// fleetRow is what workers know of each other's configuration.
type fleetRow struct {
	Salt Salt `json:"salt"`
	// Config is the version that a worker last put in force.
	Config string `json:"config"`
}

// Salt is a random secret that all workers share, also with no state key.
type Salt []byte

// Digest lets workers show whether they hold the same secret, in a form that cannot be tested against a guess.
func (s Salt) Digest(secret []byte) string {
	mac := hmac.New(sha256.New, s)
	mac.Write(secret)
	return hex.EncodeToString(mac.Sum(nil)[:4])
}

// NoteConfig stores the version that this worker has put in force. It returns the fleet's salt, and the version stored before, if any.
func (v *Vault) NoteConfig(ctx context.Context, version string) (salt Salt, previous string, err error) {
	err = table.Update(ctx, v.rows, fleetSubject, func(old *fleetRow) (*fleetRow, time.Duration, error) {
		if old == nil {
			old = &fleetRow{Salt: Salt(rand.Text())}
		}
		if salt = old.Salt; old.Config == version {
			return nil, 0, nil
		}
		previous = old.Config
		return &fleetRow{salt, version}, 0, nil
	})
	return salt, previous, err
}
