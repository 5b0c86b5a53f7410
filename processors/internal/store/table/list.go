package table

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const maxListed = 100_000

// List reads by subject, because a row that is rewritten all the time outruns a scan by sequence.
func List[T any](ctx context.Context, t Table, filter string) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var subjects []string
	err := PersistFor(ctx, OperatorPatience, func(ctx context.Context) error {
		info, err := t.Info(ctx, jetstream.WithSubjectFilter(filter))
		if err == nil {
			subjects = slices.Sorted(maps.Keys(info.State.Subjects))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(subjects) > maxListed {
		return nil, fmt.Errorf("%w: %d entries are over the %d that can be listed; narrow the list", ErrInvalid, len(subjects), maxListed)
	}
	rows, err := GetAll(ctx, t, subjects)
	if err != nil {
		return nil, err
	}
	rows = slices.DeleteFunc(rows, func(r Row) bool { return r.Seq == 0 })
	values := make([]T, len(rows))
	for i, r := range rows {
		if values[i], err = Decode[T](r.Data); err != nil {
			return nil, err
		}
	}
	return values, nil
}
