package vault

import (
	"bytes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

const (
	minKeyLength = 32
	keyIDLength  = 4
)

var (
	// ErrNoKey means that a hook needs encryption and the vault has no key.
	ErrNoKey    = errors.New("no state key is set; give every worker the same one with --state-key-file or HOOKRAIL_STATE_KEY")
	errOtherKey = errors.New("the stored value was encrypted under a key that this worker does not have")
	errDamaged  = errors.New("the stored value is damaged")
)

// Keys encrypt what must not be stored in the clear. The first encrypts, and all decrypt.
type Keys struct {
	ciphers []keyCipher
	naming  []byte
}

type keyCipher struct {
	id []byte
	cipher.AEAD
}

// ParseKeys reads keys with white space or commas between them. A key is any
// random text of 32 characters or more, such as `openssl rand -hex 32` prints.
func ParseKeys(text string) (*Keys, error) {
	keys := new(Keys)
	for i, secret := range strings.Fields(strings.NewReplacer(",", " ", "\ufeff", "").Replace(text)) {
		// Taken as part of the key, these would silently make it another.
		if strings.ContainsAny(strings.TrimRight(secret, "="), `"'=#`) {
			return nil, fmt.Errorf("state key %d has a quote, a # or a NAME= in it; give the keys alone", i+1)
		}
		if len(secret) < minKeyLength || strings.ContainsFunc(secret, func(r rune) bool { return r < '!' || r > '~' }) {
			return nil, fmt.Errorf("state key %d must be %d or more printable ASCII characters; `openssl rand -hex 32` makes one", i+1, minKeyLength)
		}
		derived, err := hkdf.Key(sha256.New, []byte(secret), nil, "hookrail state 1", 64+keyIDLength)
		if err != nil {
			return nil, err
		}
		// Its nonces are long enough to be random for any number of values.
		aead, err := chacha20poly1305.NewX(derived[:32])
		if err != nil {
			return nil, err
		}
		if keys.ciphers = append(keys.ciphers, keyCipher{derived[64:], aead}); i == 0 {
			keys.naming = derived[32:64]
		}
	}
	if len(keys.ciphers) == 0 {
		return nil, errors.New("the state key is empty")
	}
	return keys, nil
}

// seal returns the version, the key's id, a nonce and the ciphertext, which opens only under its subject.
func (k *Keys) seal(subject string, plain []byte) []byte {
	c := k.ciphers[0]
	random := make([]byte, c.NonceSize())
	_, _ = rand.Read(random) // It never fails.
	return c.Seal(append(append([]byte{table.FormatVersion}, c.id...), random...), random, plain, []byte(subject))
}

func (k *Keys) open(subject string, sealed []byte) ([]byte, error) {
	const header = 1 + keyIDLength + chacha20poly1305.NonceSizeX
	if len(sealed) < header || sealed[0] != table.FormatVersion {
		return nil, table.ErrFormat
	}
	for _, c := range k.ciphers {
		if bytes.Equal(c.id, sealed[1:1+keyIDLength]) {
			plain, err := c.Open(nil, sealed[1+keyIDLength:header], sealed[header:], []byte(subject))
			if err != nil {
				return nil, errDamaged
			}
			return plain, nil
		}
	}
	return nil, errOtherKey
}

// name returns a digest that cannot be made, or tested against a guess, without the key.
func (k *Keys) name(parts ...string) string {
	mac := hmac.New(sha256.New, k.naming)
	mac.Write(identity.Framed(nil, parts...))
	return identity.Base32.EncodeToString(mac.Sum(nil))
}
