package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/internal/consume/index"
	"github.com/hookrail/hookrail/processors/internal/stream/streamtest"
)

const segment = index.SegmentLength

func read(t testing.TB, js jetstream.JetStream, filter audit.Filter) (sequences []uint64) {
	for entry, err := range audit.Read(t.Context(), js, audit.Query{Filter: filter}) {
		require.NoError(t, err)
		sequences = append(sequences, entry.Sequence)
	}
	return sequences
}

func readPages(t testing.TB, js jetstream.JetStream, filter audit.Filter) (sequences []uint64) {
	for query := (audit.PageQuery{Filter: filter, Limit: 70}); ; {
		page, err := audit.ReadPage(t.Context(), js, query)
		require.NoError(t, err)
		for _, entry := range page.Entries {
			sequences = append(sequences, entry.Sequence)
		}
		if query.Before = page.Next; page.Next == 0 {
			slices.Reverse(sequences)
			return sequences
		}
	}
}

func indexStream(t testing.TB, js jetstream.JetStream) jetstream.Stream {
	stream, err := js.Stream(t.Context(), index.StreamConfig().Name)
	require.NoError(t, err)
	return stream
}

// received counts the messages that reach a connection while use runs.
func received(js jetstream.JetStream, use func()) uint64 {
	before := js.Conn().Stats().InMsgs
	use()
	return js.Conn().Stats().InMsgs - before
}

func TestTheIndexFindsWhatAScanFindsAndReadsLittle(t *testing.T) {
	t.Parallel()
	s := streamtest.Start(t, 0)
	action := bus.Op{Kind: bus.OpAction, ID: "a", Time: time.Now(), Data: bus.JSON(`{"action":"top_up","by":"ada","tenant":"tenant-0","key":"old"}`)}
	s.StoreText(action.Encode().Subject, string(action.Encode().Data))
	const length = 17*segment + 50
	s.StoreHistory(length)
	require.NoError(t, index.Update(t.Context(), s.JS))

	at := func(place int) time.Time { return streamtest.History(place, length).Time }
	since, until := at(segment-30), at(segment+30)
	for name, c := range map[string]struct {
		filter  audit.Filter
		selects func(*bus.Record) bool
	}{
		"an absent run":         {audit.Filter{Run: "none"}, func(*bus.Record) bool { return false }},
		"a run across segments": {audit.Filter{Run: "run-204"}, func(r *bus.Record) bool { return r.Run.ID == "run-204" }},
		"a run across the end":  {audit.Filter{Run: "run-3481"}, func(r *bus.Record) bool { return r.Run.ID == "run-3481" }},
		"a call":                {audit.Filter{Call: "call-30000"}, func(r *bus.Record) bool { return r.CallID == "call-30000" }},
		"a user in a tenant":    {audit.Filter{User: "user-9", Tenant: "tenant-0"}, func(r *bus.Record) bool { return r.Run.User == "user-9" && r.Tenant == "tenant-0" }},
		"a hook that acted":     {audit.Filter{Acted: "rules", Tool: "*l-7"}, func(r *bus.Record) bool { return r.Verdict == bus.Deny && r.Name == "tool-7" }},
	} {
		var want []uint64
		for place := range length {
			if c.selects(streamtest.History(place, length)) {
				want = append(want, uint64(place+2))
			}
		}
		assert.Less(t, received(s.JS, func() { assert.Equal(t, want, read(t, s.JS, c.filter), name) }), uint64(200), name)
		assert.Less(t, received(s.JS, func() { assert.Equal(t, want, readPages(t, s.JS, c.filter), name) }), uint64(300), name)
	}
	old := read(t, s.JS, audit.Filter{User: "old", Ops: true})
	assert.Len(t, old, 5*streamtest.RunLength+1, "with the operator's action")
	assert.Equal(t, old, readPages(t, s.JS, audit.Filter{User: "old", Ops: true}))
	during := read(t, s.JS, audit.Filter{Since: since, Until: until})
	assert.InDelta(t, 60, len(during), 2)
	assert.Equal(t, during, readPages(t, s.JS, audit.Filter{Since: since, Until: until}))
	many := audit.Filter{Model: "model-1", Until: at(2 * segment)}
	assert.Greater(t, len(read(t, s.JS, many)), 1000)
	assert.Equal(t, read(t, s.JS, many), readPages(t, s.JS, many))

	var indexed *Report
	query := Query{By: []string{"user", "model", "day"}}
	assert.Less(t, received(s.JS, func() { indexed = reportOf(t, s, query) }), uint64(200))
	assert.EqualValues(t, length/2, indexed.Total.Calls)
	require.NoError(t, s.JS.DeleteStream(t.Context(), index.StreamConfig().Name))
	assert.Equal(t, reportOf(t, s, query), indexed)
}

func TestNoStateOfTheIndexShortensAnAnswer(t *testing.T) {
	t.Parallel()
	s := streamtest.Start(t, 0)
	store := func(user string, count int) {
		records := make([]*bus.Record, count)
		for i := range records {
			records[i] = &bus.Record{Time: time.Now(), Tenant: "acme", Agent: "bot", Point: bus.BeforeTool, Verdict: bus.Continue}
			if i%512 == 0 {
				records[i].Run.User = user
			}
		}
		s.Store(records...)
	}
	check := func(state, user string, want int) {
		t.Helper()
		filter := audit.Filter{User: user}
		assert.Len(t, read(t, s.JS, filter), want, state)
		assert.Len(t, readPages(t, s.JS, filter), want, state)
		assert.EqualValues(t, want, reportOf(t, s, Query{Filter: filter}).Total.Calls, state)
	}
	update := func() { require.NoError(t, index.Update(t.Context(), s.JS)) }
	store("ada", 2*segment)
	check("not made", "ada", 16)
	update()
	store("ada", segment+1)
	check("behind", "ada", 25)
	update()
	require.NoError(t, indexStream(t, s.JS).Purge(t.Context(), jetstream.WithPurgeSubject("hookrail.index.v1.facts.1")))
	s.StoreText("hookrail.index.v1.facts.0", "damaged")
	check("with a hole and damage", "ada", 25)

	require.NoError(t, s.JS.DeleteStream(t.Context(), index.StreamConfig().Name))
	update()
	s.Recreate()
	store("bo", 3*segment+1)
	check("of another stream", "bo", 25)
	update()
	assert.Less(t, received(s.JS, func() { check("built again", "bo", 25) }), uint64(300))

	stream, err := s.JS.Stream(t.Context(), bus.AuditStream)
	require.NoError(t, err)
	config := stream.CachedInfo().Config
	config.Discard, config.MaxMsgs = jetstream.DiscardOld, 2*segment-10
	_, err = s.JS.UpdateStream(t.Context(), config)
	require.NoError(t, err)
	check("ahead of retention", "bo", 16)
	update()
	assert.EqualValues(t, 1, indexStream(t, s.JS).CachedInfo().State.Msgs, "what has begun to expire is dropped")
	check("after retention", "bo", 16)
	s.Recreate()
	update()
	assert.Zero(t, indexStream(t, s.JS).CachedInfo().State.Msgs)
}

func TestASegmentTooLargeToStoreIsReadFromTheStreamOnce(t *testing.T) {
	t.Parallel()
	s := streamtest.Start(t, 8<<10)
	s.StoreHistory(segment + 2)
	require.NoError(t, index.Update(t.Context(), s.JS))
	assert.Len(t, read(t, s.JS, audit.Filter{Run: "run-1"}), streamtest.RunLength)
	source := NewSource(s.JS, 100, true)
	count := func() {
		found, err := source.Report(t.Context(), Query{})
		require.NoError(t, err)
		assert.EqualValues(t, segment/2+1, found.Total.Calls)
	}
	assert.Greater(t, received(s.JS, count), uint64(segment))
	assert.Less(t, received(s.JS, count), uint64(50))
	_, err := source.Report(t.Context(), Query{By: []string{"run"}})
	assert.ErrorIs(t, err, ErrTooManyGroups)
}

// BenchmarkIndex uses two lengths that end alike within a span of the index, so that they differ in length alone.
func BenchmarkIndex(b *testing.B) {
	for _, length := range []int{100_000, 100_000 + 14*16*segment} {
		b.Run(fmt.Sprint(length), func(b *testing.B) {
			s := streamtest.Start(b, 0)
			s.StoreHistory(length)
			run := func(state string, names ...string) {
				for _, name := range names {
					filter := map[string]audit.Filter{"old run": {Run: "run-1"}, "absent run": {Run: "none"}, "old user": {User: "old"}, "absent user": {User: "none"}}[name]
					b.Run(state+"/"+name, func(b *testing.B) {
						for b.Loop() {
							if name == "report" {
								month := audit.Filter{Since: time.Now().AddDate(0, 0, -30)}
								require.EqualValues(b, length/2, reportOf(b, s, Query{Filter: month, By: []string{"user"}}).Total.Calls)
							} else {
								require.Equal(b, strings.HasPrefix(name, "old"), len(read(b, s.JS, filter)) > 0)
							}
						}
					})
				}
			}
			run("scan", "absent run", "report")
			began := time.Now()
			require.NoError(b, index.Update(b.Context(), s.JS))
			b.Logf("the index took %v a record to build, and has %d bytes a record",
				time.Since(began)/time.Duration(length), indexStream(b, s.JS).CachedInfo().State.Bytes/uint64(length))
			run("indexed", "old run", "absent run", "old user", "absent user", "report")
		})
	}
}
