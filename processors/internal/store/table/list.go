package table

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// rowsAtOnce bounds what a reader of many rows holds, and what it reads past the last one that it wants.
const rowsAtOnce = 32

// Subjects returns, sorted, the subjects that match filter. It reads no row.
func (t Table) Subjects(ctx context.Context, filter string) ([]string, error) {
	var stream jetstream.Stream
	err := RetryFor(ctx, OperatorTimeout, func(ctx context.Context) (err error) {
		stream, err = t.open(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(filter))
	if err != nil {
		return nil, Unavailable(t.stream, err)
	}
	return slices.Sorted(maps.Keys(info.State.Subjects)), nil
}

func (t Table) open(ctx context.Context) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*TryTimeout)
	defer cancel()
	stream, err := t.js.Stream(ctx, t.stream)
	return stream, Unavailable(t.stream, err)
}

// Stat is Info for an operator, who can wait for a leader.
func (t Table) Stat(ctx context.Context) (info *jetstream.StreamInfo, err error) {
	err = RetryFor(ctx, OperatorTimeout, func(ctx context.Context) error {
		info, err = t.Info(ctx)
		return err
	})
	return info, err
}

// Rows yields the row of each subject in order, with Seq 0 for one that is gone. An error ends it.
func (t Table) Rows(ctx context.Context, subjects []string) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for some := range slices.Chunk(subjects, rowsAtOnce) {
			var rows []Row
			err := RetryFor(ctx, OperatorTimeout, func(ctx context.Context) (err error) {
				rows, err = GetAll(ctx, t, some)
				return err
			})
			if err != nil {
				yield(Row{}, err)
				return
			}
			for i, r := range rows {
				if r.Subject = some[i]; !yield(r, nil) {
					return
				}
			}
		}
	}
}

// Since yields the rows that match filter and were written after a sequence, until the stream's leader has no more.
func (t Table) Since(ctx context.Context, seq uint64, filter string) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for {
			r, err := t.Next(ctx, seq+1, filter)
			if (err == nil && r.Seq == 0) || !yield(r, err) || err != nil {
				return
			}
			seq = r.Seq
		}
	}
}

// Delete removes a row. Unlike a write, it works while the server's storage is full.
func (t Table) Delete(ctx context.Context, seq uint64) error {
	stream, err := t.open(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, TryTimeout)
	defer cancel()
	return Unavailable(t.stream, stream.DeleteMsg(ctx, seq))
}

// Decoded returns the values of the subjects' rows, and counts those that it cannot read. It goes
// by subject, because a row that is rewritten all the time outruns a scan by sequence.
func Decoded[T any](ctx context.Context, t Table, subjects []string) (values []T, unreadable int, err error) {
	for r, err := range t.Rows(ctx, subjects) {
		if err != nil {
			return nil, 0, err
		}
		if value, err := Decode[T](r.Data); err == nil {
			values = append(values, value)
		} else if r.Seq != 0 {
			unreadable++
		}
	}
	return values, unreadable, nil
}

// List returns the readable values of the rows that match filter. It is for tables with few of them.
func List[T any](ctx context.Context, t Table, filter string) ([]T, error) {
	subjects, err := t.Subjects(ctx, filter)
	if err != nil {
		return nil, err
	}
	values, _, err := Decoded[T](ctx, t, subjects)
	return values, err
}

// Window returns the items from offset on: limit of them at most, or all if limit is 0.
func Window[T any](items []T, offset, limit int) []T {
	if items = items[min(offset, len(items)):]; limit > 0 && limit < len(items) {
		return items[:limit]
	}
	return items
}
