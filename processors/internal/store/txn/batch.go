package txn

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/hookrail/hookrail/processors/internal/store/table"
)

const (
	// A batch that has held a row for this long is taken for a dead worker's.
	// Fencing a live one is safe, and only makes it start again.
	fenceAfter   = 500 * time.Millisecond
	batchTimeout = 10 * time.Second
)

// batch changes one head and the rows of many operations, all or nothing. It stages each
// row with the old and the new value, and then commits by a compare-and-set on the
// head, which takes the batch's mark. Losing that race repeats only the head's write.
type batch[H Head, R any] struct {
	*Store[H, R]
	subject string
	name    mark
	started time.Time

	head knownHead[H]
	// fresh is false while head is a guess.
	fresh   bool
	watched func() table.Row
	cells   map[string]*cell[R]
	order   []*cell[R]

	// These are what the operations' last run gave.
	next    H
	changed bool
	toFence []*stagedRow[R]
	// staging is true once a row may bear the batch's name.
	staging bool
}

func (s *Store[H, R]) commit(head string, watched func() table.Row, ops []*operation[H, R]) error {
	ctx, cancel := context.WithTimeout(s.life, batchTimeout)
	defer cancel()
	writer := s.writer.Load()
	b := &batch[H, R]{
		Store: s, subject: head, name: mark{Writer: *writer, Serial: s.serial.Add(1)},
		started: s.now(), watched: watched, cells: make(map[string]*cell[R], len(ops)),
	}
	err := b.commit(ctx, ops)
	if err != nil && (b.staging || b.isFenced()) {
		s.writer.CompareAndSwap(writer, newWriterName())
	}
	return err
}

func (b *batch[H, R]) isFenced() bool { return markOf(b.head.Marks, b.name.Writer).Fenced }

func (b *batch[H, R]) commit(ctx context.Context, ops []*operation[H, R]) error {
	if err := b.begin(ctx, ops); err != nil {
		return err
	}
	for conflicts, mustRead := 0, b.head.shared && b.watched == nil; ; {
		b.run(ops)
		loaded, err := b.load(ctx)
		if err != nil {
			return err
		}
		if loaded {
			continue
		}
		if err := b.stage(ctx); errors.Is(err, table.ErrConflict) {
			continue
		} else if err != nil {
			return err
		}
		if b.changed && b.catchUp() {
			mustRead = false
			continue
		}
		// A write proves the guess, so a head that nobody else writes to is not read at all.
		if !b.fresh && (mustRead || !b.changed) {
			// Read as late as this, the head has the least time to change before the write.
			guessed := b.head.seq
			if err := b.readHead(ctx); err != nil {
				return err
			}
			if b.head.shared = b.head.seq != guessed; b.head.shared {
				continue
			}
		}
		if b.isFenced() {
			return table.ErrConflict
		}
		if err = b.finish(ctx, ops); !errors.Is(err, table.ErrConflict) {
			return err
		}
		if b.fresh, b.head.shared = false, true; conflicts > 0 && !table.Sleep(ctx, table.Backoff(conflicts, err)) {
			return err
		}
		conflicts++
		mustRead = !b.catchUp()
	}
}

// run applies the operations in order, from the rows as they were read.
func (b *batch[H, R]) run(ops []*operation[H, R]) {
	for _, c := range b.order {
		c.written = nil
	}
	b.next, b.changed, b.toFence = b.head.Value, false, nil
	t := &Tx[H, R]{batch: b, Now: b.started}
	for _, op := range ops {
		t.apply(op)
	}
}

// stage brings the stored rows in line with the last run. That takes back a row
// that an earlier run wrote and this one, on a changed head, did not.
func (b *batch[H, R]) stage(ctx context.Context) error {
	var cells []*cell[R]
	var writes []table.Write
	now := b.now()
	for _, c := range b.order {
		if reflect.DeepEqual(c.written, c.staged) {
			continue
		}
		c.head, c.until = b.subject, max(c.until, now.Add(c.life).Unix())
		r := stagedRow[R]{Old: c.value, New: c.written, Head: c.head, Until: c.until}
		if c.written != nil {
			r.Writer, r.Serial = b.name.Writer, b.name.Serial
		}
		data, err := table.Encode(r)
		if err != nil {
			return err
		}
		b.name.Until, b.staging = max(b.name.Until, c.until), true
		cells = append(cells, c)
		writes = append(writes, table.Write{Subject: c.subject, Data: data, Replaces: c.seq, TTL: max(time.Unix(c.until, 0).Sub(now), time.Second)})
	}
	var failure error
	for i, result := range b.rows.PutAll(ctx, writes) {
		switch c := cells[i]; {
		case result.Err == nil:
			c.seq, c.staged, c.fresh = result.Seq, c.written, true
		case !errors.Is(result.Err, table.ErrConflict):
			return result.Err
		default:
			c.wanted, failure = true, result.Err
		}
	}
	return failure
}

// finish commits the batch if it changed anything, and then fences the batches that block its operations.
func (b *batch[H, R]) finish(ctx context.Context, ops []*operation[H, R]) error {
	if b.changed {
		for _, op := range ops {
			op.sent = true
		}
		m, next := b.name, b.head
		m.Until, next.Value = max(m.Until, markOf(next.Marks, m.Writer).Until), b.next
		if err := b.putHead(ctx, b.subject, next, m); err != nil {
			return err
		}
		for _, c := range b.order {
			if c.staged != nil {
				b.known.add(c.subject, knownRow[R]{c.head, c.seq, c.until, c.staged})
			}
		}
	}
	fenced := map[[2]string]bool{}
	for _, open := range b.toFence {
		if batch := [2]string{open.Head, open.Writer}; !fenced[batch] {
			fenced[batch] = true
			b.fence(ctx, open)
		}
	}
	return nil
}

func (s *Store[H, R]) putHead(ctx context.Context, subject string, h knownHead[H], m mark) error {
	row, life := h.withMark(m, s.now())
	data, err := table.Encode(row)
	if err != nil {
		return err
	}
	seq, err := table.Put(ctx, s.rows, table.Write{Subject: subject, Data: data, Replaces: h.seq, TTL: life})
	if err == nil {
		s.heads.add(subject, knownHead[H]{HeadRow: row, seq: seq, shared: h.shared})
	}
	return err
}

// fence makes sure that an open batch is never committed. If it fails, the next batch tries again.
func (s *Store[H, R]) fence(ctx context.Context, open *stagedRow[R]) {
	h, seq, err := table.Load[HeadRow[H]](ctx, s.rows, open.Head)
	if _, known := open.resolve(h.Marks); err == nil && !known {
		m := markOf(h.Marks, open.Writer)
		m.Fenced, m.Until = true, max(m.Until, open.Until)
		_ = s.putHead(ctx, open.Head, knownHead[H]{HeadRow: h, seq: seq, shared: true}, m)
	}
}
