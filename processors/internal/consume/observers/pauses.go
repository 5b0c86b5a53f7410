package observers

import (
	"context"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/audit"
)

// maxPauses is how many waiting calls an observer is sure to remember.
const maxPauses = 100_000

// pauses remembers the interrupts that an observer has delivered. It forgets
// those that have not been asked about for longest, one generation at a time.
type pauses struct{ recent, older map[[2]string]bool }

// isNew reports whether the record is not a repeat of a pause, and remembers it.
func (p *pauses) isNew(record *bus.Record) bool {
	if record.Interrupt == nil || record.Interrupt.ID == "" {
		return true
	}
	key := [2]string{record.Tenant, record.Interrupt.ID}
	known := p.recent[key] || p.older[key]
	if p.recent == nil || len(p.recent) >= maxPauses {
		p.recent, p.older = map[[2]string]bool{}, p.recent
	}
	p.recent[key] = true
	return !known
}

// recallPauses reads the last records that were acknowledged, so that a restart does not
// announce their pauses again. One that it misses is delivered twice, which is the safe side.
func (r *runner) recallPauses(ctx context.Context, acknowledged uint64) {
	query := audit.PageQuery{Filter: audit.Filter{Verdict: bus.Handled}, Before: acknowledged + 1, Limit: 1000}
	for left := 2 * maxPauses; left > 0 && query.Before > 1; {
		page, err := audit.ReadPage(ctx, r.js, query)
		if err != nil {
			return
		}
		for _, entry := range page.Entries {
			if selected, _ := r.selects(entry.Record); selected {
				r.pauses.isNew(entry.Record)
			}
		}
		query.Before, left = page.Next, left-page.Scanned
	}
}
