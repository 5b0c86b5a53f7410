package table

import (
	"context"
	"math"
	"time"

	"golang.org/x/sync/errgroup"
)

const parallelRequests = 64

// Rows is a compare-and-set store, and all that the stateful hooks need of one.
// [Table] keeps it in JetStream, and [Memory] in this process.
type Rows interface {
	// Get returns a subject's row.
	Get(ctx context.Context, subject string) (Row, error)
	// PutAll stores each write, or fails it, alone. After ErrConflict it was not stored, though
	// the row may be unchanged. After another error it may have been, or may be later.
	PutAll(ctx context.Context, writes []Write) []PutResult
	// Watch follows a row without reading it. latest returns a version that was stored, which
	// may be out of date, or no row.
	Watch(subject string) (latest func() Row, stop func())
	// MaxBytes is the size of the largest write, with its subject and headers.
	MaxBytes() int
	// Close releases what writing took. The rows stay.
	Close()
}

// Row is a stored message. Seq is 0 if there is none, and grows with each write.
type Row struct {
	Subject string `json:"subject"`
	Seq     uint64 `json:"seq"`
	Data    []byte `json:"data"`
}

// AnySeq makes a write replace whatever is there.
const AnySeq = math.MaxUint64

// Write replaces the row at sequence Replaces, or 0 for none, with one that lives for TTL, or for ever if that is 0.
type Write struct {
	Subject  string
	Data     []byte
	Replaces uint64
	TTL      time.Duration
}

// seconds is the lifetime as the server takes it: in whole seconds, and at least one.
func (w Write) seconds() int64 { return int64(max(w.TTL, 0)/time.Second) + 1 }

// PutResult is a stored write's sequence, or why it failed.
type PutResult struct {
	Seq uint64
	Err error
}

// Put stores one write and returns its sequence.
func Put(ctx context.Context, rows Rows, w Write) (uint64, error) {
	result := rows.PutAll(ctx, []Write{w})[0]
	return result.Seq, result.Err
}

// GetAll returns the subjects' rows, in their order.
func GetAll(ctx context.Context, rows Rows, subjects []string) ([]Row, error) {
	found := make([]Row, len(subjects))
	return found, InParallel(ctx, len(subjects), func(ctx context.Context, i int) (err error) {
		found[i], err = rows.Get(ctx, subjects[i])
		return err
	})
}

// InParallel calls do for each index, a bounded number at a time, until one fails.
func InParallel(ctx context.Context, count int, do func(context.Context, int) error) error {
	if count == 1 {
		return do(ctx, 0)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i := range count {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

// Load returns a subject's value and its sequence, which is 0 if there is none.
func Load[T any](ctx context.Context, rows Rows, subject string) (value T, seq uint64, err error) {
	r, err := rows.Get(ctx, subject)
	if err == nil && r.Seq != 0 {
		value, err = Decode[T](r.Data)
	}
	return value, r.Seq, err
}

// Update writes what change makes of a row, unless it returns a nil value. A write whose
// acknowledgement was lost is tried again, so change must recognise its own work.
func Update[T any](ctx context.Context, rows Rows, subject string, change func(old *T) (*T, time.Duration, error)) error {
	return Retry(ctx, func(ctx context.Context) error {
		stored, seq, err := Load[T](ctx, rows, subject)
		if err != nil {
			return err
		}
		var old *T
		if seq != 0 {
			old = &stored
		}
		value, ttl, err := change(old)
		if err != nil || value == nil {
			return err
		}
		data, err := Encode(value)
		if err == nil {
			_, err = Put(ctx, rows, Write{Subject: subject, Data: data, Replaces: seq, TTL: ttl})
		}
		return err
	})
}
