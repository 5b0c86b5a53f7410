package table_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/stream/streamtest"
)

func TestTheServerKeepsTheContract(t *testing.T) {
	js := streamtest.Start(t, 1<<20).JS
	require.NoError(t, table.EnsureStreams(t.Context(), js))
	contract(t, table.New(js, table.LedgerStream))
}

func TestMemoryKeepsTheContract(t *testing.T) { contract(t, table.NewMemory(time.Now)) }

// contract is what the ledger's simulation takes for granted of a server.
func contract(t *testing.T, rows table.Rows) {
	t.Parallel()
	t.Cleanup(rows.Close)
	for name, test := range map[string]func(store){
		"compare-and-set": compareAndSet, "writes-fail-alone": writesFailAlone, "one-racer-wins": oneRacerWins,
		"lifetimes": lifetimes, "watch": watch,
	} {
		t.Run(name, func(t *testing.T) { test(store{t, rows, table.AccountPrefix + name + "."}) })
	}
	assert.Equal(t, 1<<20, rows.MaxBytes())
}

type store struct {
	*testing.T
	rows   table.Rows
	prefix string
}

func (s store) write(key, data string, replaces uint64, ttl time.Duration) table.Write {
	return table.Write{Subject: s.prefix + key, Data: []byte(data), Replaces: replaces, TTL: ttl}
}

func (s store) put(key, data string, replaces uint64, ttl time.Duration) uint64 {
	s.Helper()
	seq, err := table.Put(s.Context(), s.rows, s.write(key, data, replaces, ttl))
	require.NoError(s, err)
	return seq
}

func (s store) conflicts(key string, replaces uint64) {
	s.Helper()
	_, err := table.Put(s.Context(), s.rows, s.write(key, "lost", replaces, 0))
	assert.ErrorIs(s, err, table.ErrConflict)
}

func (s store) get(key string) table.Row {
	s.Helper()
	r, err := s.rows.Get(s.Context(), s.prefix+key)
	assert.NoError(s, err)
	return r
}

func compareAndSet(s store) {
	assert.Zero(s, s.get("a"))
	s.conflicts("a", 1)
	first := s.put("a", "one", 0, 0)
	other := s.put("b", "other", 0, 0)
	s.conflicts("a", 0)
	s.conflicts("a", other)
	second := s.put("a", "two", first, 0)
	s.conflicts("a", first)
	assert.Equal(s, table.Row{Subject: s.prefix + "a", Seq: second, Data: []byte("two")}, s.get("a"))
	third := s.put("a", "three", table.AnySeq, 0)
	assert.IsIncreasing(s, []uint64{0, first, other, second, third})
}

func writesFailAlone(s store) {
	s.put("b", "old", 0, 0)
	results := s.rows.PutAll(s.Context(), []table.Write{s.write("a", "1", 0, time.Hour), s.write("b", "2", 0, 0), s.write("c", "3", table.AnySeq, 0)})
	assert.Equal(s, []table.PutResult{{Seq: s.get("a").Seq}, {Err: table.ErrConflict}, {Seq: s.get("c").Seq}}, results)
	assert.Equal(s, "old", string(s.get("b").Data))
	assert.Empty(s, s.rows.PutAll(s.Context(), nil))
}

func oneRacerWins(s store) {
	seq := s.put("a", "old", 0, 0)
	var winners atomic.Int64
	var racers sync.WaitGroup
	for i := range 16 {
		racers.Go(func() {
			if _, err := table.Put(s.Context(), s.rows, s.write("a", strconv.Itoa(i), seq, 0)); !errors.Is(err, table.ErrConflict) {
				assert.NoError(s, err)
				assert.Equal(s, strconv.Itoa(i), string(s.get("a").Data))
				winners.Add(1)
			}
		})
	}
	racers.Wait()
	assert.EqualValues(s, 1, winners.Load())
}

func lifetimes(s store) {
	s.put("kept", "for ever", s.put("kept", "briefly", 0, time.Millisecond), 0)
	s.put("renewed", "for long", s.put("renewed", "briefly", 0, time.Millisecond), time.Hour)
	start := time.Now()
	seq := s.put("brief", "briefly", 0, time.Millisecond)
	require.Eventually(s, func() bool { return s.get("brief").Seq == 0 }, streamtest.Deadline, 20*time.Millisecond)
	assert.GreaterOrEqual(s, time.Since(start), time.Second, "a lifetime is rounded up to whole seconds")
	assert.NotZero(s, s.get("kept"))
	assert.NotZero(s, s.get("renewed"))
	s.conflicts("brief", seq)
	assert.Greater(s, s.put("brief", "again", 0, 0), seq)
}

func watch(s store) {
	latest, stop := s.rows.Watch(s.prefix + "a")
	defer stop()
	assert.Zero(s, latest())
	seq := s.put("a", "two", s.put("a", "one", 0, 0), 0)
	s.put("b", "other", 0, 0)
	var last table.Row
	require.Eventually(s, func() bool { last = latest(); return last.Seq == seq }, streamtest.Deadline, time.Millisecond)
	assert.Equal(s, s.get("a"), last)
}

func TestMemoryExpiresRowsByItsOwnClock(t *testing.T) {
	now := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
	rows := table.NewMemory(func() time.Time { return now })
	count := func() (n int) {
		require.NoError(t, table.Update(context.Background(), rows, "a", func(old *int) (*int, time.Duration, error) {
			if old != nil {
				n = *old
			}
			n++
			return &n, 24 * time.Hour, nil
		}))
		return n
	}
	assert.Equal(t, 1, count())
	now = now.Add(24 * time.Hour)
	assert.Equal(t, 2, count())
	now = now.Add(24*time.Hour + time.Second)
	assert.Equal(t, 1, count())
}
