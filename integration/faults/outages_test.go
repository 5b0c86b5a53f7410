//go:build e2e

package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/assert"
)

// outage is the calls that failed by one fault: how many, and when the first and the last of them were made.
type outage struct {
	failed int
	// seconds counts those in which a call that failed was made.
	seconds     int
	first, last time.Time
}

// blame returns the episode that a failed call is counted for: of those under way, the one in the first lane,
// which is the gravest; or else the last to have ended. A call that is made just before a fault can fail by it.
func blame(episodes []episode, c exchange) int {
	last := -1
	for i, e := range episodes {
		switch {
		case e.began.After(c.ended()):
		case e.recovered.After(c.started):
			return i
		case last < 0 || e.recovered.After(episodes[last].recovered):
			last = i
		}
	}
	return last
}

func overlaps(episodes []episode, e episode, lanes func(int) bool) bool {
	return slices.ContainsFunc(episodes, func(other episode) bool {
		return lanes(other.lane) && other.began.Before(e.recovered) && e.began.Before(other.recovered)
	})
}

// reportOutages prints, for each kind of fault, the longest time for which calls failed.
func reportOutages(t *testing.T, episodes []episode, calls []exchange) {
	outages, reasons := make([]outage, len(episodes)), map[string]int{}
	for _, c := range slices.SortedFunc(failures(calls), func(a, b exchange) int { return a.started.Compare(b.started) }) {
		reasons[string(c.code)+": "+c.reason]++
		if at := blame(episodes, c); at >= 0 {
			o := &outages[at]
			if o.failed++; o.failed == 1 {
				o.first = c.started
			}
			if c.started.Unix() != o.last.Unix() {
				o.seconds++
			}
			o.last = c.started
		}
	}
	var text strings.Builder
	table, allOverlapped := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0), 0
	_, _ = fmt.Fprintln(table, "fault\ttimes\toverlapped\tcluster well\tfailed calls\tlongest failing\tlongest after repair\tmost seconds with a failure")
	for _, kind := range slices.Concat(clusterFaults, workerFaults, otherFaults) {
		var times, overlapped, clusterWell, failed, seconds int
		var longest, afterRepair time.Duration
		for i, e := range episodes {
			if e.name != kind.name {
				continue
			}
			o := outages[i]
			times, failed, seconds = times+1, failed+o.failed, max(seconds, o.seconds)
			longest, afterRepair = max(longest, o.last.Sub(o.first)), max(afterRepair, o.last.Sub(e.repaired))
			if overlaps(episodes, e, func(lane int) bool { return lane != e.lane }) {
				overlapped++
			}
			if !overlaps(episodes, e, func(lane int) bool { return lane == 0 }) {
				clusterWell++
			}
		}
		if allOverlapped += overlapped; times > 0 {
			_, _ = fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%.1f s\t%.1f s\t%d\n", kind.name, times, overlapped, clusterWell, failed, longest.Seconds(), afterRepair.Seconds(), seconds)
		}
	}
	assert.NoError(t, table.Flush())
	for _, reason := range slices.Sorted(maps.Keys(reasons)) {
		fmt.Fprintf(&text, "%7d %s\n", reasons[reason], reason)
	}
	t.Logf("outages:\n%s", text.String())
	assert.Greater(t, allOverlapped, len(episodes)/2, "most faults overlap another")
}

func failures(calls []exchange) func(func(exchange) bool) {
	return slices.Values(slices.DeleteFunc(slices.Clone(calls), func(c exchange) bool { return !c.code.Transient() }))
}
