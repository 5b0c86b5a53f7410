package ledger

import (
	"cmp"
	"time"
)

// cell is a call's row as a batch knows it.
type cell struct {
	subject string
	seq     uint64
	until   int64
	// value is what is committed. Operations never write through it.
	value *call
	// fresh is false for a guess, which only a read or a successful write proves.
	fresh, wanted bool
	// open is set while the row belongs to another batch that has not been committed.
	open *stagedRow
	err  error

	// written is what the operations have made of the row, and staged what the stream has of that.
	written, staged *call
	life            time.Duration
}

// tx is one operation's view of a batch.
type tx struct {
	batch *batch
	now   time.Time
	// account is the operation's own copy. It counts if the operation calls save.
	account Account

	saved  bool
	reads  []*cell
	writes []write
}

type write struct {
	cell  *cell
	value *call
	life  time.Duration
}

func (t *tx) save() { t.saved = true }

// write replaces a row that the operation has read, and keeps it for at least life.
func (t *tx) write(subject string, value call, life time.Duration) {
	t.writes = append(t.writes, write{t.batch.cells[subject], &value, life})
}

// read returns a call's row. It guesses that the row is as this worker left it, or absent.
func (t *tx) read(subject string) call {
	c := t.batch.cell(subject)
	t.reads = append(t.reads, c)
	if value := cmp.Or(c.written, c.value); value != nil && c.open == nil {
		return *value
	}
	return call{}
}

func (t *tx) apply(op *operation) {
	b := t.batch
	t.account, t.saved, t.reads, t.writes = b.next, false, t.reads[:0], t.writes[:0]
	op.err, op.held = op.run(t), false
	for _, c := range t.reads {
		if c.err != nil {
			op.err = c.err
		}
		if c.open != nil {
			op.held = true
			b.blockedBy(op, c)
		}
	}
	if op.held {
		return
	}
	if op.err == nil {
		if t.saved {
			b.next, b.changed = t.account, true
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
