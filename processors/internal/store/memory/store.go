// Package memory keeps what remember hooks have noted, on the ledger's commit protocol.
//
// A key's memory is one head row. An event reads it once, and its chain runs on that copy. The commit
// evaluates again, on the head as it then is, each expression that read memory. If all give what they
// gave, the event's notes are stored; if not, the chain runs again. docs/ledger.md has the layout.
package memory

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/store/txn"
	"github.com/hookrail/hookrail/processors/internal/store/vault"
)

// Store is a process's access to memory.
type Store struct {
	txns  *txn.Store[head, row]
	vault *vault.Vault
	now   func() time.Time
}

// New returns a store on the ledger's rows. Without a vault it can only list and clear. It sends nothing.
func New(rows table.Rows, keys *vault.Vault, now func() time.Time) *Store {
	return &Store{txn.New[head, row](rows, now), keys, now}
}

// Close waits until ctx ends for the undos that are still being tried.
func (s *Store) Close(ctx context.Context) { s.txns.Close(ctx) }

// secretOf gives a head with nothing in it a new secret, so that one under a lost state key ends with its entries.
func (s *Store) secretOf(subject string, h *head, now int64) ([]byte, error) {
	if h.Until <= now || len(h.Secret) == 0 {
		return []byte(rand.Text()), s.vault.CheckKey()
	}
	return s.vault.Open(subject, h.Secret)
}

// Summary is what one hook remembers under a key.
type Summary struct {
	Hook  string `json:"hook"`
	Count int64  `json:"count"`
	// Until is when the last of it is forgotten.
	Until time.Time `json:"until"`
}

// List returns the hooks that remember anything under a key, by name.
func (s *Store) List(ctx context.Context, tenant, key string) ([]Summary, error) {
	v := view{subject: headSubject(tenant, key), now: s.now().Unix(), row: func(string) row { return row{} }}
	err := table.RetryFor(ctx, table.OperatorTimeout, func(ctx context.Context) (err error) {
		v.head, err = s.txns.ReadHead(ctx, v.subject)
		return err
	})
	summaries := []Summary{}
	for _, owner := range v.Hooks {
		if count := v.timesStored(&owner, 0, owner.From); count > 0 {
			summaries = append(summaries, Summary{owner.Name, count, time.Unix(owner.Until, 0).UTC()})
		}
	}
	slices.SortFunc(summaries, func(a, b Summary) int { return strings.Compare(a.Hook, b.Hook) })
	return summaries, err
}

// Clear empties a key's memory.
func (s *Store) Clear(ctx context.Context, tenant, key string) error {
	stamp, deadline := identity.Nonce()+identity.Nonce(), time.Now().Add(table.OperatorTimeout)
	return s.txns.Submit(txn.Op[head, row]{Head: headSubject(tenant, key), Deadline: deadline, Run: func(t *tx) error {
		if len(t.Head.Hooks) == 0 || t.Head.Stamp == stamp {
			return nil
		}
		// A new secret follows at the next write, so this also mends a key whose state key is lost.
		t.Head.Stamp, t.Head.Secret, t.Head.Hooks = stamp, nil, slices.Clone(t.Head.Hooks)
		for i, owner := range t.Head.Hooks {
			t.Head.Hooks[i] = owner.cleared(0)
		}
		t.SaveHead()
		return nil
	}}).Await(ctx, deadline)
}
