package ledger

import (
	"context"

	"github.com/hookrail/hookrail/processors/internal/store/table"
)

func (b *batch) begin(ctx context.Context, ops []*operation) error {
	if guess := b.accounts.get(b.subject); guess.seq != 0 {
		b.seq, b.row, b.shared = guess.seq, guess.row, guess.shared
		b.catchUp()
	} else if err := b.readAccount(ctx); err != nil {
		return err
	}
	var cells []*cell
	var rows []table.Row
	for _, op := range ops {
		if op.read.Seq != 0 {
			// With two operations on one row, a read for the one may be too old for the other.
			_, twice := b.cells[op.read.Subject]
			if c := b.cell(op.read.Subject); twice {
				c.wanted = true
			} else {
				cells, rows = append(cells, c), append(rows, op.read)
			}
			op.read = table.Row{}
		}
	}
	return b.resolve(ctx, cells, rows)
}

func (b *batch) cell(subject string) *cell {
	c := b.cells[subject]
	if c == nil {
		guess := b.calls.get(subject)
		c = &cell{subject: subject, seq: guess.seq, value: guess.value, until: guess.until}
		b.cells[subject], b.order = c, append(b.order, c)
	}
	return c
}

func (l *Ledger) accountRow(ctx context.Context, subject string) (seq uint64, a accountRow, err error) {
	r, err := l.table.Get(ctx, subject)
	if err == nil && r.Seq != 0 {
		a, err = table.Decode[accountRow](r.Data)
	}
	return r.Seq, a, err
}

func (b *batch) readAccount(ctx context.Context) error {
	seq, a, err := b.accountRow(ctx, b.subject)
	if err == nil {
		b.shared = b.shared || seq != b.seq
		b.seq, b.row, b.fresh = seq, a, true
		b.accounts.add(b.subject, recentAccount{seq, a, b.shared})
	}
	return err
}

// catchUp reports whether the feed had a newer account, which is then the guess.
func (b *batch) catchUp() bool {
	seq, a, newer := b.others.newerThan(b.seq)
	if newer {
		b.seq, b.row, b.fresh, b.shared = seq, a, false, true
		b.accounts.add(b.subject, recentAccount{seq, a, true})
	}
	return newer
}

// load reads the rows that the operations could not do without, and reports whether there were any.
func (b *batch) load(ctx context.Context) (bool, error) {
	var cells []*cell
	var subjects []string
	for _, c := range b.order {
		if c.wanted {
			c.wanted, cells, subjects = false, append(cells, c), append(subjects, c.subject)
		}
	}
	if len(cells) == 0 {
		return false, nil
	}
	rows, err := b.table.GetAll(ctx, subjects)
	if err != nil {
		return false, err
	}
	return true, b.resolve(ctx, cells, rows)
}

// resolve finds out from the accounts' marks which value each row holds.
func (b *batch) resolve(ctx context.Context, cells []*cell, rows []table.Row) error {
	accounts := map[string]accountRow{}
	for i, c := range cells {
		*c = cell{subject: c.subject, seq: rows[i].Seq, fresh: true, wanted: c.wanted}
		if c.seq == 0 {
			continue
		}
		r, err := table.Decode[stagedRow](rows[i].Data)
		if c.err, c.until = err, r.Until; err != nil {
			continue
		}
		// Marks only advance, so an old copy of the account may be enough.
		a, wasRead := accounts[r.Account]
		if !wasRead {
			a = b.accounts.get(r.Account).row
		}
		var known bool
		if c.value, known = a.resolve(&r); !known && !wasRead {
			if r.Account == b.subject {
				err = b.readAccount(ctx)
				a = b.row
			} else {
				_, a, err = b.accountRow(ctx, r.Account)
			}
			if err != nil {
				return err
			}
			accounts[r.Account] = a
			c.value, known = a.resolve(&r)
		}
		if !known {
			c.open = &r
		}
	}
	return nil
}
