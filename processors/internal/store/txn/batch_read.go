package txn

import (
	"context"

	"github.com/hookrail/hookrail/processors/internal/store/table"
)

func (b *batch[H, R]) begin(ctx context.Context, ops []*operation[H, R]) error {
	if b.head = b.heads.get(b.subject); b.head.seq != 0 || b.head.known {
		b.catchUp()
	} else if err := b.readHead(ctx); err != nil {
		return err
	}
	var cells []*cell[R]
	var rows []table.Row
	for _, op := range ops {
		if r := op.Prefetched; r.Seq != 0 {
			// With two operations on one row, a read for the one may be too old for the other.
			_, twice := b.cells[r.Subject]
			if c := b.cell(r.Subject); twice {
				c.wanted = true
			} else {
				cells, rows = append(cells, c), append(rows, r)
			}
			op.Prefetched = table.Row{}
		}
	}
	return b.resolve(ctx, cells, rows)
}

func (b *batch[H, R]) cell(subject string) *cell[R] {
	c := b.cells[subject]
	if c == nil {
		c = &cell[R]{subject: subject, knownRow: b.known.get(subject)}
		b.cells[subject], b.order = c, append(b.order, c)
	}
	return c
}

func (b *batch[H, R]) readHead(ctx context.Context) error {
	row, seq, err := table.Load[HeadRow[H]](ctx, b.rows, b.subject)
	if err == nil {
		b.head, b.fresh = knownHead[H]{HeadRow: row, seq: seq, shared: b.head.shared || seq != b.head.seq}, true
		b.heads.add(b.subject, b.head)
	}
	return err
}

// catchUp reports whether the watch had a newer head, which is then the guess.
func (b *batch[H, R]) catchUp() bool {
	if b.watched == nil {
		return false
	}
	r := b.watched()
	if r.Seq <= b.head.seq {
		return false
	}
	row, err := table.Decode[HeadRow[H]](r.Data)
	if err == nil {
		b.head, b.fresh = knownHead[H]{HeadRow: row, seq: r.Seq, shared: true}, false
		b.heads.add(b.subject, b.head)
	}
	return err == nil
}

// load reads the rows that the operations could not do without, and reports whether there were any.
func (b *batch[H, R]) load(ctx context.Context) (bool, error) {
	var cells []*cell[R]
	var subjects []string
	for _, c := range b.order {
		if c.wanted {
			c.wanted, cells, subjects = false, append(cells, c), append(subjects, c.subject)
		}
	}
	if len(cells) == 0 {
		return false, nil
	}
	rows, err := table.GetAll(ctx, b.rows, subjects)
	if err != nil {
		return false, err
	}
	return true, b.resolve(ctx, cells, rows)
}

// resolve finds out from the heads' marks which value each row holds.
func (b *batch[H, R]) resolve(ctx context.Context, cells []*cell[R], rows []table.Row) error {
	read := map[string][]mark{}
	for i, c := range cells {
		*c = cell[R]{subject: c.subject, fresh: true, wanted: c.wanted}
		if c.seq = rows[i].Seq; c.seq == 0 {
			continue
		}
		r, err := table.Decode[stagedRow[R]](rows[i].Data)
		if c.err, c.until = err, r.Until; err != nil {
			continue
		}
		// A write can be refused though the row is still as this batch staged it. Committing would make that count.
		if r.Writer == b.name.Writer && r.Serial == b.name.Serial {
			c.head, c.value, c.staged = r.Head, r.Old, r.New
			continue
		}
		// Marks only advance, so an old copy of the head may be enough.
		marks, wasRead := read[r.Head]
		if !wasRead {
			marks = b.heads.get(r.Head).Marks
		}
		var known bool
		if c.value, known = r.resolve(marks); !known && !wasRead {
			if read[r.Head], err = b.readMarks(ctx, r.Head); err != nil {
				return err
			}
			c.value, known = r.resolve(read[r.Head])
		}
		if !known {
			c.open = &r
		}
	}
	return nil
}

func (b *batch[H, R]) readMarks(ctx context.Context, head string) ([]mark, error) {
	if head == b.subject {
		err := b.readHead(ctx)
		return b.head.Marks, err
	}
	row, _, err := table.Load[HeadRow[H]](ctx, b.rows, head)
	return row.Marks, err
}
