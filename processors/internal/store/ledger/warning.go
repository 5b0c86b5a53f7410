package ledger

import (
	"strconv"

	"github.com/hookrail/hookrail/processors/internal/store/identity"
)

// Warning says that a key's use has reached one of its budget's thresholds.
type Warning struct {
	// ID is the same on every worker for one key, window and threshold.
	ID        string
	Threshold float64
	Account   *Account
}

// warn reports every threshold that a committed account has reached, and not only those that one
// operation crossed. So it needs no state, and any later call makes up for a worker that died after its commit.
func (l *Ledger) warn(a *Account) {
	for _, threshold := range a.WarnAt {
		if l.OnWarning == nil || a.Used == 0 || float64(a.Used)/float64(a.Ceiling()) < threshold {
			continue
		}
		period := a.Closes
		if a.Window == NoWindow {
			// Credit that never reopens runs low again after each top-up.
			period = a.Ceiling()
		}
		id := identity.Digest(a.Tenant, a.ID(), strconv.FormatInt(period, 10), strconv.FormatFloat(threshold, 'g', -1, 64))
		l.OnWarning(Warning{ID: id, Threshold: threshold, Account: a})
	}
}
