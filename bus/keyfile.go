package bus

import (
	"fmt"
	"os"
	"regexp"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

// keyFile is the path of a NATS credentials or NKey file. It is read for each connection, as it may have been renewed.
// The NATS client's own reader fails on a stray space, and sends a file in which it finds no JWT to the server, seed and all.
type keyFile string

func (f keyFile) find(what, pattern string) ([]byte, error) {
	text, err := os.ReadFile(string(f))
	if err != nil {
		return nil, err
	}
	if found := regexp.MustCompile(pattern).Find(text); found != nil {
		return found, nil
	}
	return nil, fmt.Errorf("%s must hold %s, as UTF-8 text", f, what)
}

func (f keyFile) jwt() (string, error) {
	token, err := f.find("a user JWT", `eyJ[\w-]+\.[\w-]+\.[\w-]+`)
	return string(token), err
}

func (f keyFile) keys() (nkeys.KeyPair, error) {
	seed, err := f.find("an NKey seed", `\bSU[A-Z2-7]{56}\b`)
	if err != nil {
		return nil, err
	}
	return nkeys.FromSeed(seed)
}

func (f keyFile) sign(nonce []byte) ([]byte, error) {
	keys, err := f.keys()
	if err != nil {
		return nil, err
	}
	return keys.Sign(nonce)
}

func (f keyFile) asCredentials() nats.Option { return nats.UserJWT(f.jwt, f.sign) }

func (f keyFile) asNKey() (nats.Option, error) {
	keys, err := f.keys()
	if err != nil {
		return nil, err
	}
	public, err := keys.PublicKey()
	return nats.Nkey(public, f.sign), err
}
