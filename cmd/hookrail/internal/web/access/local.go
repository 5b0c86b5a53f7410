package access

import (
	"crypto/rand"
	"crypto/sha256"
)

// localOperator is the name under which the actions of a made token are recorded.
const localOperator = "local"

// Operators returns the tokens that may use the console of a server on address. If it is on
// loopback and no operator is listed, one token is made for the life of the process, and returned.
func (t *Tokens) Operators(address string) (operators *Tokens, made string) {
	if !isLoopback(address) || (t != nil && len(t.operators) > 0) {
		return t, ""
	}
	made = rand.Text()
	return &Tokens{operators: []entry[string]{{sha256.Sum256([]byte(made)), localOperator}}}, made
}
