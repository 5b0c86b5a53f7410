package ledger

import (
	"strconv"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/prices"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// Budget is a limit as a configuration sets it.
type Budget struct {
	Hook   string `json:"hook"`
	Shadow bool   `json:"shadow,omitzero"`
	Unit   Unit   `json:"unit"`
	Window Window `json:"window"`
	Limit  int64  `json:"limit"`
	// HoldFor is how long a call may take. With Release, what is not settled by then is given back.
	HoldFor time.Duration `json:"-"`
	Release bool          `json:"-"`
	// KeepFor is how long an idle key with no window is remembered.
	KeepFor time.Duration `json:"-"`
	// WarnAt are the shares of the limit at which a key's use is reported.
	WarnAt []float64 `json:"-"`
	// Points and Tenants say which calls it can reserve for. No tenants means all.
	Points  []bus.Point `json:"points,omitempty"`
	Tenants []string    `json:"tenants,omitempty"`
	// Unlisted keeps a count that is no budget to operators, such as of handoffs, out of their lists.
	Unlisted bool `json:"-"`
}

func (b *Budget) subject(tenant, key string) string {
	prefix := table.AccountPrefix
	if b.Unlisted {
		prefix = table.LedgerPrefix + "count."
	}
	return prefix + tenant + "." + hookToken(b.Hook) + "." +
		identity.Digest(key, b.Hook, string(b.Unit), string(b.Window), strconv.FormatBool(b.Shadow))
}

// KeptUntil returns when the use of a call at that time no longer counts, if its key is left idle.
func (b *Budget) KeptUntil(at time.Time) time.Time {
	if b.Window == NoWindow {
		return at.Add(b.KeepFor)
	}
	return b.Window.end(at)
}

// hookToken stands for a hook in its accounts' subjects, so that they can be listed by hook.
func hookToken(hook string) string { return identity.Digest(hook)[:16] }

// open reads one key's account as it stands now.
func (b *Budget) open(t *tx, tenant, key string) *Account {
	a := &t.Head
	a.Tenant, a.Key, a.Hook, a.Shadow, a.Unit, a.Window = tenant, key, b.Hook, b.Shadow, b.Unit, b.Window
	a.Limit, a.WarnAt = b.Limit, b.WarnAt
	if b.KeepFor > 0 {
		a.KeepFor = int64((b.KeepFor + time.Second - 1) / time.Second)
	}
	a.advance(t.Now)
	return a
}

// Claim is what a call asks of one key of a budget.
type Claim struct {
	Budget *Budget
	Key    string
	// Usage is the most that the call is expected to use. Price goes with USD.
	Usage bus.Usage
	Price prices.Price
	// Recorded says that Price is the one that records have too, and not the budget's own.
	Recorded bool
	// Amount goes with the unit Amount.
	Amount int64
	// Deadline stands in for the context's, for a hook that runs inline.
	Deadline time.Time
}

// Refusal says why a claim did not fit.
type Refusal struct {
	Needed, Left int64
	Account      Account
}
