// Package state lets an operator's program read and change what a fleet shares in
// JetStream: budgets, approvals, memory and stops. Each change is recorded in the audit stream.
package state

import (
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/store/approvals"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
	"github.com/hookrail/hookrail/processors/internal/store/memory"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/store/vault"
)

var (
	// ErrUnavailable means that JetStream gave no usable answer in time.
	ErrUnavailable = table.ErrUnavailable
	// ErrInvalid means that a request is wrong in itself.
	ErrInvalid = table.ErrInvalid
	// ErrNotFound means that there is no such approval, budget or stop.
	ErrNotFound = errors.New("not found")
	// ErrDecided means that an approval has already been approved or declined.
	ErrDecided = errors.New("already decided")
	// ErrForbidden means that the operator's Identity does not allow it.
	ErrForbidden = errors.New("forbidden")
)

// Store is the fleet's state, as seen over one connection. It is safe for parallel calls.
// A change is tried for ten seconds, which outlasts the election of a leader.
type Store struct {
	ledger                              *ledger.Ledger
	accounts, approvals, control, audit table.Table
	memory                              *memory.Store
	index                               *approvals.Index
	// vault is nil with no state key.
	vault *vault.Vault
	now   func() time.Time
}

// New returns a store. It sends nothing, and the connection stays the caller's.
func New(conn *nats.Conn) (*Store, error) {
	js, err := bus.JetStream(conn)
	if err != nil {
		return nil, err
	}
	return newStore(js, time.Now), nil
}

// NewWithKey is New with the workers' state key, which may be empty. It is needed to read
// the values of an approval's `show`, and to edit a call.
func NewWithKey(conn *nats.Conn, stateKey string) (*Store, error) {
	s, err := New(conn)
	if err != nil || stateKey == "" {
		return s, err
	}
	keys, err := vault.ParseKeys(stateKey)
	if err != nil {
		return nil, err
	}
	s.vault = vault.New(nil, keys)
	return s, nil
}

func newStore(js jetstream.JetStream, now func() time.Time) *Store {
	accounts, rows := table.New(js, table.LedgerStream), table.New(js, table.ApprovalStream)
	return &Store{
		accounts: accounts, ledger: ledger.New(accounts, now), memory: memory.New(accounts, nil, now), now: now,
		approvals: rows, index: approvals.NewIndex(rows), control: table.New(js, table.ControlStream), audit: table.New(js, bus.AuditStream),
	}
}

// StreamConfigs returns the settings of the state's streams, with one replica each.
// Replicas, placement and MaxBytes may be changed. A MaxAge would reset budgets and lift stops.
func StreamConfigs() []jetstream.StreamConfig { return table.StreamConfigs() }
