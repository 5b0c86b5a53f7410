package vault

import "encoding/base64"

// SealCarry encrypts what a caller holds for the hooks between two pieces of a stream, as it may
// hold a restored value that a later hook has yet to mask. With no key, nothing is restored.
func (v *Vault) SealCarry(owner, carry string) string {
	if v.keys == nil {
		return carry
	}
	return base64.RawURLEncoding.EncodeToString(v.keys.seal(owner, []byte(carry)))
}

// OpenCarry undoes SealCarry.
func (v *Vault) OpenCarry(owner, sealed string) (string, error) {
	if v.keys == nil {
		return sealed, nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(sealed)
	if err == nil {
		raw, err = v.keys.open(owner, raw)
	}
	return string(raw), err
}
