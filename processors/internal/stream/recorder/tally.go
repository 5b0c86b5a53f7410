package recorder

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/hookrail/hookrail/bus"
)

const (
	tallyEvery      = time.Second
	maxTallyEntries = 256
)

// tally counts calls that get no record of their own, as writing one for each
// would add to the very load or backlog that caused it.
type tally struct {
	counts  map[bus.UnrecordedCount]int64
	sentAt  time.Time
	lastKey int64
}

func (t *tally) add(tenant, cause string, count int64) {
	key := bus.UnrecordedCount{Tenant: tenant, Cause: cause}
	if _, known := t.counts[key]; !known && len(t.counts) >= maxTallyEntries {
		key.Tenant = ""
	}
	if t.counts == nil {
		t.counts = map[bus.UnrecordedCount]int64{}
	}
	t.counts[key] += count
}

func (t *tally) due(now time.Time) bool { return now.Sub(t.sentAt) >= tallyEvery }

// Count notes calls that were denied with code and get no record.
func (w *Writer) Count(tenant string, code bus.Code, calls int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unrecorded.add(tenant, string(code), calls)
}

// Unstored counts, by cause, what the stream would never learn of if the writer ended now.
func (w *Writer) Unstored() (counts []bus.UnrecordedCount) {
	w.mu.Lock()
	defer w.mu.Unlock()
	byCause := map[string]int64{}
	for entry, count := range w.unrecorded.counts {
		byCause[entry.Cause] += count
	}
	for _, r := range w.backlog {
		if r.counts == nil {
			byCause["lost"]++
		}
		for _, entry := range r.counts {
			byCause[entry.Cause] += entry.Count
		}
	}
	for _, cause := range slices.Sorted(maps.Keys(byCause)) {
		counts = append(counts, bus.UnrecordedCount{Cause: cause, Count: byCause[cause]})
	}
	return counts
}

func (w *Writer) sendTally(now time.Time) {
	t := &w.unrecorded
	if len(t.counts) == 0 {
		return
	}
	data := bus.Unrecorded{Worker: w.worker}
	for entry, count := range t.counts {
		entry.Count = count
		data.Counts = append(data.Counts, entry)
	}
	text, err := json.Marshal(data)
	if err != nil {
		return
	}
	t.counts, t.sentAt = nil, now
	t.lastKey--
	op := bus.Op{Kind: bus.OpUnrecorded, ID: w.worker + "-unrecorded" + strconv.FormatInt(t.lastKey, 10), Time: now, Data: text}
	w.hold(&Receipt{key: t.lastKey, msg: *op.Encode(), counts: data.Counts}, now)
}
