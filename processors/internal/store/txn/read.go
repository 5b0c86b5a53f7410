package txn

import (
	"context"

	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// ReadHead returns a head as it is committed, or the zero value. The next batch on it starts from that, with no read of its own.
func (s *Store[H, R]) ReadHead(ctx context.Context, subject string) (H, error) {
	row, seq, err := table.Load[HeadRow[H]](ctx, s.rows, subject)
	if err == nil {
		s.heads.add(subject, knownHead[H]{HeadRow: row, seq: seq, known: seq == 0})
	}
	return row.Value, err
}

// ReadRow returns a row as it is committed, or the zero value.
func (s *Store[H, R]) ReadRow(ctx context.Context, subject string) (value R, _ error) {
	r, seq, err := table.Load[stagedRow[R]](ctx, s.rows, subject)
	if err != nil || seq == 0 {
		return value, err
	}
	committed, known := r.resolve(s.heads.get(r.Head).Marks)
	if !known {
		h, _, err := table.Load[HeadRow[H]](ctx, s.rows, r.Head)
		if err != nil {
			return value, err
		}
		committed, known = r.resolve(h.Marks)
	}
	if known {
		s.known.add(subject, knownRow[R]{r.Head, seq, r.Until, committed})
	}
	if committed != nil {
		value = *committed
	}
	return value, nil
}
