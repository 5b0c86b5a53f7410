package console

import (
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/state"
)

const hour, day = 1, 2 // Indexes of periods.

func TestHistoryCountsNewestFirstOnceAndNoFurtherThanAsked(t *testing.T) {
	f := serve(t, "hooks: []")
	now := time.Now()
	const old, recent = chunk + 2000, chunk + 500
	f.store(old+recent, func(i int, r *bus.Record) {
		if r.Time = now; i < old {
			r.Time = now.Add(-3 * time.Hour)
		}
	})
	// With no time allowed, each view counts one chunk.
	look := func(period int) *view {
		v, err := f.console.histories.of(&state.Identity{}).view(t.Context(), period, now, 0)
		require.NoError(t, err)
		return v
	}
	first := look(hour)
	assert.True(t, first.Loading)
	assert.EqualValues(t, chunk, first.Total.Continued)

	f.store(7, func(_ int, r *bus.Record) { r.Verdict, r.Code = bus.Deny, bus.CodePolicy })
	assert.EqualValues(t, 7, look(hour).Total.Denied, "new records come before old ones")
	whole := look(hour)
	assert.False(t, whole.Loading)
	assert.EqualValues(t, recent, whole.Total.Continued)
	assert.Len(t, f.console.histories.of(&state.Identity{}).uncounted, 1, "what is older than the hour is left")

	assert.EqualValues(t, old+recent, look(day).Total.Continued)
	assert.EqualValues(t, old+recent, look(day).Total.Continued)
	assert.Empty(t, f.console.histories.of(&state.Identity{}).uncounted)

	require.NoError(t, f.console.js.DeleteStream(t.Context(), bus.AuditStream))
	assert.Zero(t, look(day).Total.Continued)
	require.NoError(t, audit.EnsureStream(t.Context(), f.console.js))
	f.store(3, func(int, *bus.Record) {})
	assert.EqualValues(t, 3, look(day).Total.Continued)
}

func TestTotals(t *testing.T) {
	now, totals := time.Now(), newTally(nil)
	shadow := []bus.HookRun{{Name: "new", Shadow: true, Outcome: bus.OutcomeDeny, DurationUS: 4}}
	usage := &bus.RecordedResult{Usage: &bus.Usage{InputTokens: 30, OutputTokens: 5}}
	for i, r := range []bus.Record{
		{Verdict: bus.Deny, Code: bus.CodePolicy, Hook: "rule"},
		{Verdict: bus.Deny, Code: bus.CodeHookTimeout},
		{Verdict: bus.Handled, Interrupt: &bus.Interrupt{}},
		{Verdict: bus.Handled},
		{Verdict: bus.Continue, Point: bus.AfterModel, Name: "m", Result: usage, Hooks: shadow},
	} {
		r.Time = now
		totals.add(&audit.Entry{Sequence: uint64(i), Record: &r}, now)
	}
	totals.add(&audit.Entry{Op: &bus.Op{Kind: bus.OpUnrecorded, Time: now, Data: bus.JSON(`{"counts":[{"count":9}]}`)}}, now)

	v := totals.view(hour, now)
	want := counts{Continued: 1, Handled: 1, Paused: 1, Denied: 1, Faults: 1, Unrecorded: 9, Input: 30, Output: 5}
	assert.Equal(t, want, v.Total.counts)
	assert.Equal(t, want, v.Points[len(v.Points)-1].counts)
	assert.Equal(t, []ranked{{"hook_timeout", 1}, {"rule", 1}}, v.DeniedBy)
	assert.Equal(t, []ranked{{"m", 35}}, v.Models)
	require.Len(t, v.Hooks, 1)
	assert.Equal(t, hookCounts{Runs: 1, Denied: 1, DurationUS: 4}, v.Hooks[0].hookCounts)
	assert.EqualValues(t, 4, v.Hooks[0].Examples[0].Sequence)
	assert.Zero(t, totals.view(hour, now.Add(2*time.Hour)).Total.counts)
}

func TestTotalsStayBounded(t *testing.T) {
	now, totals := time.Now(), newTally(nil)
	for i := range 5000 {
		now = now.Add(time.Duration(i/1000) * time.Minute)
		name := strconv.Itoa(i)
		hooks := []bus.HookRun{{Name: name, Shadow: true, Outcome: bus.OutcomeDeny}, {Name: "same", Shadow: true, Outcome: bus.OutcomeDeny}}
		totals.add(&audit.Entry{Sequence: uint64(i), Record: &bus.Record{Time: now, Verdict: bus.Deny, Name: name, Hooks: hooks}}, now)
	}
	for i, p := range periods {
		assert.LessOrEqual(t, len(totals.buckets[i]), int(p.buckets))
		for _, b := range totals.buckets[i] {
			assert.LessOrEqual(t, len(b.deniedCalls), maxNames+1)
			assert.LessOrEqual(t, len(b.hooks), maxHooks)
		}
	}
	assert.Len(t, totals.examples, maxHooks)
	require.Len(t, totals.examples["same"], maxExamples)
	assert.EqualValues(t, 4999, totals.examples["same"][0].Sequence)
}

func TestQuantilesAreWithinFivePercent(t *testing.T) {
	var h histogram
	assert.Zero(t, h.quantile(0.5))
	for microseconds := range int64(10_000) {
		h[binOf(microseconds)]++
	}
	h[binOf(math.MaxInt64)]++
	assert.InEpsilon(t, 5000, h.quantile(0.5), 0.05)
	assert.InEpsilon(t, 9900, h.quantile(0.99), 0.05)
}
