package txn

import (
	"slices"
	"time"
)

// A mark outlives its batch's rows by this much, for clocks that differ.
const markMargin = 10 * time.Minute

// HeadRow is a head as it is stored. Writing it is what commits a batch.
type HeadRow[H Head] struct {
	Value H      `json:"account,omitzero"`
	Marks []mark `json:"marks,omitempty"`
}

// mark says which of one writer's batches on this head count: those up to Serial.
// A writer that leaves a batch unfinished takes a new name, so there are no gaps.
type mark struct {
	Writer string `json:"writer"`
	Serial uint64 `json:"serial"`
	// Fenced says that no later batch ever will.
	Fenced bool `json:"fenced,omitzero"`
	// Until is when its rows will have expired, in Unix seconds.
	Until int64 `json:"until"`
}

// stagedRow is any other row. It holds New if its batch was committed, and else Old.
type stagedRow[R any] struct {
	Old *R `json:"old,omitzero"`
	New *R `json:"new,omitzero"`
	// Head is the subject whose marks tell. It is set even when there is no batch, and so no New.
	Head   string `json:"account"`
	Writer string `json:"writer,omitzero"`
	Serial uint64 `json:"serial,omitzero"`
	Until  int64  `json:"until"`
}

func markOf(marks []mark, writer string) mark {
	if i := slices.IndexFunc(marks, func(m mark) bool { return m.Writer == writer }); i >= 0 {
		return marks[i]
	}
	return mark{Writer: writer}
}

// resolve returns the row's value by its head's marks, unless its batch is still open.
func (r *stagedRow[R]) resolve(marks []mark) (value *R, known bool) {
	if r.Writer == "" {
		return r.Old, true
	}
	m := markOf(marks, r.Writer)
	if r.Serial <= m.Serial {
		return r.New, true
	}
	return r.Old, m.Fenced
}

// withMark returns the row with m in it and the expired marks out, and how long it must live.
func (h HeadRow[H]) withMark(m mark, now time.Time) (HeadRow[H], time.Duration) {
	marks, until := append(make([]mark, 0, len(h.Marks)+1), m), m.Until
	for _, other := range h.Marks {
		if other.Writer != m.Writer && now.Before(time.Unix(other.Until, 0).Add(markMargin)) {
			marks, until = append(marks, other), max(until, other.Until)
		}
	}
	h.Marks = marks
	life := h.Value.Lifetime(now)
	if life == 0 {
		return h, 0
	}
	return h, max(life, time.Unix(until, 0).Sub(now), time.Second)
}
