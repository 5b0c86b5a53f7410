// Package ledger keeps budgets' accounts and the reservations of calls. docs/ledger.md has its invariants.
package ledger

import (
	"context"
	"time"

	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/store/txn"
)

// Each transaction is on one account and the rows of one call.
type (
	operation = txn.Op[Account, callRow]
	tx        = txn.Tx[Account, callRow]
)

// Ledger is a worker's access to accounts and calls.
type Ledger struct {
	// OnWarning may be set before the first use. It gets the same warning again with each call of that key.
	OnWarning func(Warning)

	store *txn.Store[Account, callRow]
}

// New returns a ledger that takes the time from now. It sends nothing.
func New(rows table.Rows, now func() time.Time) *Ledger {
	return &Ledger{store: txn.New[Account, callRow](rows, now)}
}

// Close waits until ctx ends for the settlements that are still being tried.
func (l *Ledger) Close(ctx context.Context) { l.store.Close(ctx) }
