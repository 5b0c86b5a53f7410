package table

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// memoryMaxBytes is the default max_payload of a server.
const memoryMaxBytes = 1 << 20

// Memory is Rows with no server, for running the stateful hooks on a clock of the caller's.
// Subjects differ between streams, so one can stand for all of them.
type Memory struct {
	now func() time.Time

	mu   sync.Mutex
	rows map[string]memoryRow
	seq  uint64
	// sweepAt is the number of rows at which the expired ones are dropped.
	sweepAt int
}

type memoryRow struct {
	Row
	expires time.Time
}

func (r memoryRow) isExpired(now time.Time) bool {
	return !r.expires.IsZero() && !now.Before(r.expires)
}

// NewMemory returns an empty store whose rows expire by now.
func NewMemory(now func() time.Time) *Memory {
	return &Memory{now: now, rows: map[string]memoryRow{}}
}

// Clear removes every row.
func (m *Memory) Clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.rows)
}

// Get never fails.
func (m *Memory) Get(_ context.Context, subject string) (Row, error) { return m.get(subject), nil }

func (m *Memory) get(subject string) Row {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.live(subject, m.now())
	r.Data = slices.Clone(r.Data)
	return r
}

func (m *Memory) live(subject string, now time.Time) Row {
	r := m.rows[subject]
	if r.isExpired(now) {
		delete(m.rows, subject)
		return Row{}
	}
	return r.Row
}

// PutAll fails a write only with ErrConflict.
func (m *Memory) PutAll(_ context.Context, writes []Write) []PutResult {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, results := m.now(), make([]PutResult, len(writes))
	for i, w := range writes {
		if w.Replaces != AnySeq && w.Replaces != m.live(w.Subject, now).Seq {
			results[i].Err = ErrConflict
			continue
		}
		m.seq++
		r := memoryRow{Row: Row{w.Subject, m.seq, slices.Clone(w.Data)}}
		if w.TTL != 0 {
			r.expires = now.Add(time.Duration(w.seconds()) * time.Second)
		}
		m.rows[w.Subject], results[i].Seq = r, m.seq
	}
	if len(m.rows) > m.sweepAt {
		maps.DeleteFunc(m.rows, func(_ string, r memoryRow) bool { return r.isExpired(now) })
		m.sweepAt = 2 * len(m.rows)
	}
	return results
}

// Watch is never out of date.
func (m *Memory) Watch(subject string) (latest func() Row, stop func()) {
	return func() Row { return m.get(subject) }, func() {}
}

// MaxBytes is as on a server with default settings. It is not enforced.
func (m *Memory) MaxBytes() int { return memoryMaxBytes }

// Close does nothing.
func (m *Memory) Close() {}
