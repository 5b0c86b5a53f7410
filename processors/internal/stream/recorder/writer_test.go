package recorder

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/audit"
)

var (
	async  = Policy{Backlog: 100}
	strict = Policy{Backlog: 100, Strict: true}
)

// fixture is a Writer on a real server. The server has no port, so that it runs on synctest's clock.
type fixture struct {
	*Writer
	t  *testing.T
	js jetstream.JetStream
	// sent sees each message that the writer publishes.
	sent *nats.Subscription
}

func withWriter(t *testing.T, storage func() error, test func(*testing.T, *fixture)) {
	// NATS keeps timers in a sync.Pool, which two collections empty. No timer may outlive its bubble.
	runtime.GC()
	runtime.GC()
	synctest.Test(t, func(t *testing.T) {
		s, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), MaxPayload: 1 << 16})
		require.NoError(t, err)
		s.Start()
		// Some of the server's goroutines end only at their next tick.
		defer func() { s.Shutdown(); s.WaitForShutdown(); time.Sleep(time.Hour) }()
		require.True(t, s.ReadyForConnections(time.Minute))
		conn, err := bus.Connection{}.Connect(nats.InProcessServer(s))
		require.NoError(t, err)
		defer conn.Close()
		f := &fixture{t: t}
		f.js, err = bus.JetStream(conn)
		require.NoError(t, err)
		require.NoError(t, audit.EnsureStream(t.Context(), f.js))
		f.sent, err = conn.SubscribeSync(bus.AuditSubjects)
		require.NoError(t, err)
		f.Writer, err = NewWriter(conn, "w", storage, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		defer func() { _ = f.closeWithin(0) }()
		test(t, f)
	})
}

func (f *fixture) closeWithin(timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(f.t.Context(), timeout)
	defer cancel()
	return f.Close(ctx)
}

func full(config *jetstream.StreamConfig)   { config.MaxBytes = 1 }
func silent(config *jetstream.StreamConfig) { config.NoAck = true }
func working(*jetstream.StreamConfig)       {}

func (f *fixture) setStream(change func(*jetstream.StreamConfig)) {
	config := audit.StreamConfig()
	change(&config)
	_, err := f.js.UpdateStream(f.t.Context(), config)
	require.NoError(f.t, err)
}

func newRecord(verdict bus.Verdict) *bus.Record {
	return &bus.Record{Time: time.Now(), Tenant: "acme", Agent: "bot", Point: bus.BeforeTool, Verdict: verdict}
}

func (f *fixture) write(policy Policy) *Receipt {
	receipt, err := f.Write(newRecord(bus.Continue), policy)
	require.NoError(f.t, err)
	return receipt
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (f *fixture) sends() int {
	count, _, err := f.sent.Pending()
	require.NoError(f.t, err)
	return count
}

func (f *fixture) stored() (records []*bus.Record, counts []bus.UnrecordedCount) {
	for entry, err := range audit.Read(f.t.Context(), f.js, audit.Query{Filter: audit.Filter{Ops: true}}) {
		require.NoError(f.t, err)
		if entry.Record != nil {
			records = append(records, entry.Record)
		} else {
			counts = append(counts, entry.Unrecorded().Counts...)
		}
	}
	return records, counts
}

func TestAnUnansweredRecordIsSentEachSecondAndStoredOnce(t *testing.T) {
	withWriter(t, nil, func(t *testing.T, f *fixture) {
		f.setStream(silent)
		f.write(async)
		pass(950 * time.Millisecond)
		assert.Equal(t, 1, f.sends(), "the server may still be working on it")
		pass(1200 * time.Millisecond)
		assert.Equal(t, 3, f.sends())

		f.setStream(working)
		pass(time.Minute)
		assert.Equal(t, 4, f.sends(), "an acknowledged record is not sent again")
		assert.Zero(t, f.Backlog())
		records, _ := f.stored()
		assert.Len(t, records, 1)
	})
}

func TestAFullStreamIsOnlyProbedAndThenGetsEveryRecord(t *testing.T) {
	withWriter(t, nil, func(t *testing.T, f *fixture) {
		f.setStream(full)
		for range async.Backlog {
			require.NoError(t, f.Refusal(async))
			f.write(async)
		}
		_, err := f.Write(newRecord(bus.Continue), async)
		require.ErrorIs(t, err, errBacklogFull)
		require.ErrorIs(t, f.Refusal(async), errBacklogFull)
		pass(time.Second)
		assert.Greater(t, f.sends(), async.Backlog)
		assert.LessOrEqual(t, f.sends(), async.Backlog+10*probeRecords)

		f.setStream(working)
		pass(400 * time.Millisecond)
		require.NoError(t, f.Refusal(async))
		f.write(async)
		require.NoError(t, f.closeWithin(time.Second))
		numbers := map[int64]bool{}
		records, _ := f.stored()
		for _, record := range records {
			numbers[record.Seq] = true
		}
		assert.Len(t, numbers, async.Backlog+1)
		assert.EqualValues(t, async.Backlog+1, records[async.Backlog].Seq, "a refused call uses no number")
	})
}

func TestAnOverruledRecordIsReplacedOnlyIfItCannotHaveBeenStored(t *testing.T) {
	for _, c := range []struct {
		fault    func(*jetstream.StreamConfig)
		standing []bus.Verdict
		replaces string
	}{{full, []bus.Verdict{bus.Deny}, ""}, {silent, []bus.Verdict{bus.Continue, bus.Deny}, "w-1"}} {
		withWriter(t, nil, func(t *testing.T, f *fixture) {
			require.NoError(t, f.sent.Unsubscribe())
			f.setStream(c.fault)
			receipt, started := f.write(strict), time.Now()
			require.False(t, receipt.Await(t.Context(), 5050*time.Millisecond))
			assert.Equal(t, 5050*time.Millisecond, time.Since(started))
			f.Overrule(receipt, newRecord(bus.Deny))

			f.setStream(working)
			require.NoError(t, f.closeWithin(time.Minute))
			var verdicts []bus.Verdict
			records, _ := f.stored()
			for _, record := range records {
				verdicts = append(verdicts, record.Verdict)
			}
			require.Equal(t, c.standing, verdicts)
			assert.Equal(t, c.replaces, records[len(records)-1].Supersedes)
		})
	}
}

func TestCountsGatherWhileTheStreamIsFullAndNoneIsLost(t *testing.T) {
	withWriter(t, nil, func(t *testing.T, f *fixture) {
		f.setStream(full)
		drop := Policy{Backlog: 1, DropWhenFull: true}
		f.write(drop)
		for range 10 {
			require.NoError(t, f.Refusal(drop))
			assert.Nil(t, f.write(drop))
			f.Count("acme", bus.CodeOverloaded, 2)
			pass(time.Second)
		}
		assert.Equal(t, 2, f.Backlog(), "one record, and one count at a time")
		assert.Equal(t, []bus.UnrecordedCount{{Cause: "dropped", Count: 10}, {Cause: "lost", Count: 1}, {Cause: "overloaded", Count: 20}}, f.Unstored())

		f.setStream(working)
		pass(time.Second)
		assert.Empty(t, f.Unstored())
		f.write(drop)
		f.Count("acme", bus.CodeOverloaded, 1)
		require.NoError(t, f.closeWithin(time.Millisecond))
		records, counts := f.stored()
		assert.EqualValues(t, 12, records[1].Seq, "dropped records leave a gap")
		sums := map[string]int64{}
		for _, count := range counts {
			sums[count.Tenant+" "+count.Cause] += count.Count
		}
		assert.Equal(t, map[string]int64{"acme dropped": 10, "acme overloaded": 21}, sums)
	})
}

func TestAMissingStreamIsMadeAgain(t *testing.T) {
	withWriter(t, nil, func(t *testing.T, f *fixture) {
		require.NoError(t, f.sent.Unsubscribe())
		require.NoError(t, f.js.DeleteStream(t.Context(), bus.AuditStream))
		assert.True(t, f.write(strict).Await(t.Context(), time.Second))
	})
}

func TestCloseSaysWhatWasNotAcknowledged(t *testing.T) {
	withWriter(t, nil, func(t *testing.T, f *fixture) {
		f.setStream(silent)
		f.write(async)
		f.write(async)
		require.ErrorContains(t, f.closeWithin(time.Minute), "did not acknowledge 2 records")
	})
}

func TestAServerInTheProcessThatCannotStoreEndsEveryWait(t *testing.T) {
	var failed atomic.Bool
	errDisk := errors.New("the disk has failed")
	storage := func() error {
		if failed.Load() {
			return errDisk
		}
		return nil
	}
	withWriter(t, storage, func(t *testing.T, f *fixture) {
		f.setStream(silent)
		receipt, started := f.write(strict), time.Now()
		failed.Store(true)
		assert.False(t, receipt.Await(t.Context(), time.Minute))
		assert.LessOrEqual(t, time.Since(started), resendTick)
		require.ErrorIs(t, f.Refusal(async), errDisk)
		require.NoError(t, f.Refusal(Policy{Backlog: 100, DropWhenFull: true}))

		failed.Store(false)
		f.setStream(full)
		f.write(async)
		synctest.Wait()
		require.ErrorIs(t, f.Refusal(async), errStreamFull)
		f.setStream(working)
		pass(2 * time.Second)
		require.NoError(t, f.Refusal(async))
		assert.Zero(t, f.Backlog())
	})
}

func TestAStreamThatIsFullAtTheStartRefusesCallsUntilItHasRoom(t *testing.T) {
	healthy := func() error { return nil }
	withWriter(t, healthy, func(t *testing.T, f *fixture) {
		f.setStream(func(config *jetstream.StreamConfig) { config.MaxBytes = 10 << 10 })
		for f.Refusal(async) == nil {
			f.write(async)
			pass(time.Millisecond)
		}
		require.Error(t, f.closeWithin(0))
		var err error
		f.Writer, err = NewWriter(f.conn, "next", healthy, f.logger)
		require.NoError(t, err)
		require.ErrorIs(t, f.Refusal(async), errStreamFull)
		f.Count("acme", bus.CodeAuditUnavailable, 1)
		pass(3 * time.Second)
		require.ErrorIs(t, f.Refusal(async), errStreamFull)

		f.setStream(working)
		pass(2 * time.Second)
		require.NoError(t, f.Refusal(async))
	})
}
