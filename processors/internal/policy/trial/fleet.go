package trial

import (
	"context"
	"crypto/rand"
	"sync/atomic"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/store/approvals"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
	"github.com/hookrail/hookrail/processors/internal/store/memory"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/store/vault"
)

// Fleet is what workers share, kept in this process and on a clock of its own. The stateful hooks run on it as they do live.
type Fleet struct {
	hooktype.State
	rows  *table.Memory
	clock atomic.Int64
}

// NewFleet returns a fleet with nothing stored. It must be closed.
func NewFleet() *Fleet {
	f := new(Fleet)
	f.Now = func() time.Time { return time.Unix(0, f.clock.Load()) }
	f.rows = table.NewMemory(f.Now)
	// The text is long enough, and has no character that a key cannot have.
	keys, _ := vault.ParseKeys(rand.Text() + rand.Text())
	f.Vault, f.Ledger, f.Approvals = vault.New(f.rows, keys), ledger.New(f.rows, f.Now), f.rows
	f.Memory = memory.New(f.rows, f.Vault, f.Now)
	return f
}

// Close ends the work that hooks have begun.
func (f *Fleet) Close() {
	f.Ledger.Close(context.Background())
	f.Memory.Close(context.Background())
}

// Reset forgets everything, and sets the clock.
func (f *Fleet) Reset(now time.Time) {
	f.rows.Clear()
	f.clock.Store(now.UnixNano())
}

// AdvanceTo moves the clock, but never back.
func (f *Fleet) AdvanceTo(now time.Time) { f.clock.Store(max(f.clock.Load(), now.UnixNano())) }

// Decide answers a pause as a person would. It reports false if that is no approval that waits.
func (f *Fleet) Decide(ctx context.Context, pause *bus.Interrupt, approve bool) (waited bool, _ error) {
	if pause == nil || pause.Kind != bus.InterruptApproval || pause.ID == "" {
		return false, nil
	}
	err := table.Update(ctx, f.rows, approvals.Subject(pause.ID), func(r *approvals.Row) (*approvals.Row, time.Duration, error) {
		if waited = r != nil && r.ID == pause.ID && r.Status.Waits(); !waited {
			return nil, 0, nil
		}
		if r.Status, r.Decided = approvals.Declined, f.Now(); approve {
			r.Status = approvals.Approved
		}
		return r, r.Life(f.Now()), nil
	})
	return waited, err
}
