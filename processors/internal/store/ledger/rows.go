package ledger

import (
	"slices"
	"time"
)

// A mark outlives its batch's rows by this much, for clocks that differ.
const markMargin = 10 * time.Minute

// accountRow is an account as it is stored. Writing it is what commits a batch.
type accountRow struct {
	Account Account `json:"account,omitzero"`
	Marks   []mark  `json:"marks,omitempty"`
}

// mark says which of one writer's batches on this account count: those up to Serial.
// A writer that leaves a batch unfinished takes a new name, so there are no gaps.
type mark struct {
	Writer string `json:"writer"`
	Serial uint64 `json:"serial"`
	// Fenced says that no later batch ever will.
	Fenced bool `json:"fenced,omitzero"`
	// Until is when its rows will have expired, in Unix seconds.
	Until int64 `json:"until"`
}

// stagedRow is a row of one call. It holds New if its batch was committed, and else Old.
type stagedRow struct {
	Old *call `json:"old,omitzero"`
	New *call `json:"new,omitzero"`
	// Account is the subject whose marks tell. It is set even when there is no batch, and so no New.
	Account string `json:"account"`
	Writer  string `json:"writer,omitzero"`
	Serial  uint64 `json:"serial,omitzero"`
	Until   int64  `json:"until"`
}

func (a *accountRow) markOf(writer string) mark {
	if i := slices.IndexFunc(a.Marks, func(m mark) bool { return m.Writer == writer }); i >= 0 {
		return a.Marks[i]
	}
	return mark{Writer: writer}
}

// resolve returns the row's value, unless its batch is still open.
func (a *accountRow) resolve(r *stagedRow) (value *call, known bool) {
	if r.Writer == "" {
		return r.Old, true
	}
	m := a.markOf(r.Writer)
	if r.Serial <= m.Serial {
		return r.New, true
	}
	return r.Old, m.Fenced
}

// withMark returns the row with m in it and the expired marks out, and how long it must live.
func (a *accountRow) withMark(m mark, accountNow time.Time) (accountRow, time.Duration) {
	now := time.Now()
	next := accountRow{Account: a.Account, Marks: append(make([]mark, 0, len(a.Marks)+1), m)}
	until := m.Until
	for _, other := range a.Marks {
		if other.Writer != m.Writer && now.Before(time.Unix(other.Until, 0).Add(markMargin)) {
			next.Marks, until = append(next.Marks, other), max(until, other.Until)
		}
	}
	life := a.Account.life(accountNow)
	if life == 0 && a.Account.Hook != "" {
		return next, 0
	}
	return next, max(life, time.Unix(until, 0).Sub(now), time.Second)
}
