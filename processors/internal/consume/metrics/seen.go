package metrics

import (
	"hash/maphash"
	"maps"
	"slices"
	"sort"
)

const (
	maxWorkers        = 4096
	maxSpansPerWorker = 128
)

// seenRecords knows which records were counted, by worker. A worker numbers its
// records, so a few spans describe them all, however long ago they were stored.
type seenRecords map[string]*seenSpans

type seenSpans struct {
	// Spans are sorted and apart, and include both ends.
	Spans [][2]int64 `json:"spans"`
	// Latest orders the workers by their last record.
	Latest int64 `json:"latest"`
}

// add reports whether the record is new. Past a limit the oldest knowledge goes,
// so that a new record is never taken for a repeat.
func (s seenRecords) add(worker string, seq, now int64) bool {
	w := s[worker]
	if w == nil {
		if len(s) >= maxWorkers {
			s.forgetQuietest()
		}
		w = new(seenSpans)
		s[worker] = w
	}
	w.Latest = now
	at := sort.Search(len(w.Spans), func(i int) bool { return w.Spans[i][1] >= seq })
	hasNext := at < len(w.Spans)
	if hasNext && w.Spans[at][0] <= seq {
		return false
	}
	joinsPrevious, joinsNext := at > 0 && w.Spans[at-1][1] == seq-1, hasNext && w.Spans[at][0] == seq+1
	switch {
	case joinsPrevious && joinsNext:
		w.Spans[at-1][1] = w.Spans[at][1]
		w.Spans = slices.Delete(w.Spans, at, at+1)
	case joinsPrevious:
		w.Spans[at-1][1] = seq
	case joinsNext:
		w.Spans[at][0] = seq
	default:
		if w.Spans = slices.Insert(w.Spans, at, [2]int64{seq, seq}); len(w.Spans) > maxSpansPerWorker {
			w.Spans = slices.Delete(w.Spans, 0, 1)
		}
	}
	return true
}

func (s seenRecords) forgetQuietest() {
	var quietest string
	var oldest *seenSpans
	for name, w := range s {
		if oldest == nil || w.Latest < oldest.Latest || (w.Latest == oldest.Latest && name < quietest) {
			quietest, oldest = name, w
		}
	}
	delete(s, quietest)
}

// window remembers the identities in the stream's last messages. It depends on
// nothing older, so it is not saved: a new process reads those messages again.
type window struct {
	size    uint64
	seed    maphash.Seed
	lastAt  map[uint64]uint64
	sweptAt uint64
}

// identity is an event's. An op has only an id.
type identity struct{ tenant, agent, source, id, call string }

func newWindow(size int) *window {
	return &window{size: uint64(size), seed: maphash.MakeSeed(), lastAt: map[uint64]uint64{}}
}

// add notes an identity at a sequence of the stream, and reports whether it is new to the window.
func (w *window) add(id identity, seq uint64) bool {
	if seq-w.sweptAt > w.size/4 {
		w.sweptAt = seq
		maps.DeleteFunc(w.lastAt, func(_, at uint64) bool { return seq-at > w.size })
	}
	hash := maphash.Comparable(w.seed, id)
	at, known := w.lastAt[hash]
	w.lastAt[hash] = seq
	return !known || seq-at > w.size
}

// start returns the first sequence that matters to the message after seq.
func (w *window) start(seq uint64) uint64 { return seq + 1 - min(seq, w.size) }
