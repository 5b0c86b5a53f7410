package txn

import (
	"cmp"
	"time"
)

// cell is a row other than the head, as a batch knows it.
type cell[R any] struct {
	knownRow[R]
	subject string
	// fresh is false for a guess, which only a read or a successful write proves.
	fresh, wanted bool
	// open is set while the row belongs to another batch that has not been committed.
	open *stagedRow[R]
	err  error

	// written is what the operations have made of the row, and staged what the store has of that.
	written, staged *R
	life            time.Duration
}

// Tx is one operation's view of a batch.
type Tx[H Head, R any] struct {
	Now time.Time
	// Head is the operation's own copy. It counts if the operation calls SaveHead.
	Head H

	batch  *batch[H, R]
	saved  bool
	reads  []*cell[R]
	writes []write[R]
}

type write[R any] struct {
	cell  *cell[R]
	value *R
	life  time.Duration
}

// SaveHead stores Head as the operation leaves it.
func (t *Tx[H, R]) SaveHead() { t.saved = true }

// Write replaces a row that the operation has read, and keeps it for at least life.
func (t *Tx[H, R]) Write(subject string, value R, life time.Duration) {
	t.writes = append(t.writes, write[R]{t.batch.cells[subject], &value, life})
}

// Read returns a row as it was before this operation, or the zero value. It guesses that the
// row is as this worker left it, or absent; if that proves wrong, the operation runs again.
func (t *Tx[H, R]) Read(subject string) (value R) {
	c := t.batch.cell(subject)
	t.reads = append(t.reads, c)
	if known := cmp.Or(c.written, c.value); known != nil && c.open == nil {
		return *known
	}
	return value
}

func (t *Tx[H, R]) apply(op *operation[H, R]) {
	b := t.batch
	t.Head, t.saved, t.reads, t.writes = b.next, false, t.reads[:0], t.writes[:0]
	op.result, op.blocked = op.Run(t), false
	for _, c := range t.reads {
		op.result = cmp.Or(c.err, op.result)
		if c.open == nil {
			continue
		}
		op.blocked, op.firstBlocked = true, cmp.Or(op.firstBlocked, time.Now())
		if time.Since(op.firstBlocked) > fenceAfter {
			b.toFence = append(b.toFence, c.open)
		}
	}
	if op.blocked {
		return
	}
	if op.result == nil {
		if t.saved {
			b.next, b.changed = t.Head, true
		}
		for _, w := range t.writes {
			w.cell.written, w.cell.life, b.changed = w.value, w.life, true
		}
	}
	// A write proves the row that it replaces. Any other has to be read.
	for _, c := range t.reads {
		c.wanted = c.wanted || (c.written == nil && !c.fresh)
	}
}
