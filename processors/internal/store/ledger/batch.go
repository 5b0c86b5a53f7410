package ledger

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
	fenceAfter    = 500 * time.Millisecond
	batchPatience = 10 * time.Second
)

// batch changes one account and the rows of many calls, all or nothing. It stages each
// call's row with the old and the new value, and then commits by a compare-and-set on the
// account, which takes the batch's mark. Losing that race repeats only the account's write.
//
// The server's own atomic batches would be simpler, but on a stream with one replica each
// creates and syncs a file store of its own, which takes tens of milliseconds.
type batch struct {
	*Ledger
	subject string
	name    mark
	started time.Time

	seq   uint64
	row   accountRow
	fresh bool
	// shared says that the account is likely to have changed, and so worth reading before the write.
	shared bool
	others *feed
	cells  map[string]*cell
	order  []*cell

	// These are what the operations' last run gave.
	next    Account
	changed bool
	stuck   []*cell
	// staging is true once a row may bear the batch's name.
	staging bool
}

func (l *Ledger) newBatch(account, writer string, ops int) *batch {
	return &batch{
		Ledger: l, subject: account, name: mark{Writer: writer, Serial: l.serial.Add(1)},
		started: l.now(), cells: make(map[string]*cell, ops),
	}
}

func (l *Ledger) commit(account string, others *feed, ops []*operation) error {
	ctx, cancel := context.WithTimeout(l.life, batchPatience)
	defer cancel()
	writer := l.writer.Load()
	b := l.newBatch(account, *writer, len(ops))
	b.others = others
	err := b.commit(ctx, ops)
	if err != nil && (b.staging || b.row.markOf(*writer).Fenced) {
		l.writer.CompareAndSwap(writer, newWriterName())
	}
	return err
}

func (b *batch) commit(ctx context.Context, ops []*operation) error {
	if err := b.begin(ctx, ops); err != nil {
		return err
	}
	for conflicts, mustRead := 0, b.shared && b.others == nil; ; {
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
		// A write proves the guess, so an account that nobody else writes to is not read at all.
		if !b.fresh && (mustRead || !b.changed) {
			// Read as late as this, the account has the least time to change before the write.
			guessed := b.seq
			if err := b.readAccount(ctx); err != nil {
				return err
			}
			if b.shared = b.seq != guessed; b.shared {
				continue
			}
		}
		if b.row.markOf(b.name.Writer).Fenced {
			return table.ErrConflict
		}
		if err = b.finish(ctx, ops); !errors.Is(err, table.ErrConflict) {
			return err
		}
		if b.fresh, b.shared = false, true; conflicts > 0 && !table.Pause(ctx, table.Backoff(conflicts, err)) {
			return err
		}
		conflicts++
		mustRead = !b.catchUp()
	}
}

// run applies the operations in order, from the rows as they were read.
func (b *batch) run(ops []*operation) {
	for _, c := range b.order {
		c.written = nil
	}
	b.next, b.changed, b.stuck = b.row.Account, false, nil
	t := &tx{batch: b, now: b.started}
	for _, op := range ops {
		t.apply(op)
	}
}

func (b *batch) blockedBy(op *operation, c *cell) {
	if op.blocked.IsZero() {
		op.blocked = time.Now()
	}
	if time.Since(op.blocked) > fenceAfter {
		b.stuck = append(b.stuck, c)
	}
}

// stage brings the stream's rows in line with the last run. That takes back a row
// that an earlier run wrote and this one, on a changed account, did not.
func (b *batch) stage(ctx context.Context) error {
	var cells []*cell
	var writes []table.Write
	now := time.Now()
	for _, c := range b.order {
		if c.written == c.staged || reflect.DeepEqual(c.written, c.staged) {
			continue
		}
		c.until = max(c.until, now.Add(c.life).Unix())
		r := stagedRow{Old: c.value, New: c.written, Account: b.subject, Until: c.until}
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
	for i, result := range b.writes.PutAll(ctx, table.LedgerStream, writes) {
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

// finish commits the batch if it changed anything, and then fences the batches that hold up its operations.
func (b *batch) finish(ctx context.Context, ops []*operation) error {
	if b.changed {
		for _, op := range ops {
			op.sent.Store(true)
		}
		m := b.name
		m.Until = max(m.Until, b.row.markOf(m.Writer).Until)
		if err := b.putAccount(ctx, b.subject, b.seq, accountRow{b.next, b.row.Marks}, m, b.shared); err != nil {
			return err
		}
		for _, c := range b.order {
			if c.staged != nil {
				b.calls.add(c.subject, recentCall{c.seq, c.staged, c.until})
			}
		}
	}
	fenced := map[[2]string]bool{}
	for _, c := range b.stuck {
		if batch := [2]string{c.open.Account, c.open.Writer}; !fenced[batch] {
			fenced[batch] = true
			b.fence(ctx, c.open)
		}
	}
	return nil
}

func (l *Ledger) putAccount(ctx context.Context, subject string, seq uint64, a accountRow, m mark, shared bool) error {
	a, life := a.withMark(m, l.now())
	data, err := table.Encode(a)
	if err != nil {
		return err
	}
	put := l.writes.PutAll(ctx, table.LedgerStream, []table.Write{{Subject: subject, Data: data, Replaces: seq, TTL: life}})[0]
	if put.Err == nil {
		l.accounts.add(subject, recentAccount{put.Seq, a, shared})
	}
	return put.Err
}

// fence makes sure that an open batch is never committed. If it fails, the next batch tries again.
func (l *Ledger) fence(ctx context.Context, open *stagedRow) {
	seq, a, err := l.accountRow(ctx, open.Account)
	if _, known := a.resolve(open); err == nil && !known {
		m := a.markOf(open.Writer)
		m.Fenced, m.Until = true, max(m.Until, open.Until)
		_ = l.putAccount(ctx, open.Account, seq, a, m, true)
	}
}
