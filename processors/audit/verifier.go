package audit

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hookrail/hookrail/bus"
)

// verifier checks three things: the stream's sequences, each message's digest, and each worker's numbers.
type verifier struct {
	VerifyOptions
	extent *extent
	report *Report

	chain     chain
	sequences numbering
	workers   map[string]*workerNumbers
	// uncoveredBy is the checkpoint that came next after the last run of messages that none covers.
	uncoveredBy   *checkpoint
	firstUnsealed *message
}

type workerNumbers struct {
	numbering
	// dropped is what the worker itself counted, last at the sequence droppedAt.
	dropped   int64
	droppedAt uint64
}

// reached returns the highest sequence so far.
func (v *verifier) reached() uint64 { return max(v.sequences.highest, v.extent.First-1) }

func (v *verifier) check(m *message) error {
	if v.report.Begins.IsZero() {
		v.report.Begins = m.stored
	}
	entry, _, _ := m.decode()
	problem := func(kind ProblemKind, detail string) {
		p := Problem{Kind: kind, Sequence: m.sequence, Line: m.line, Detail: detail}
		if entry.Record != nil {
			p.Record = entry.Record.ID()
		}
		v.report.add(p)
	}
	v.checkNumber(m, &entry)
	if m.sequence < v.extent.First || m.sequence > v.extent.Last {
		problem(OutOfOrder, "it is outside the range that the export's header gives")
		return nil
	}
	reached := v.reached()
	v.sequences.highest = reached
	if !v.sequences.add(m.sequence, time.Time{}, m) {
		problem(OutOfOrder, "its sequence comes twice")
		return nil
	}
	if m.sequence < reached {
		problem(OutOfOrder, fmt.Sprintf("it comes after sequence %d", reached))
		return nil
	}
	if err := v.chain.advanceTo(m.sequence); err != nil {
		return err
	}
	v.checkDigest(m, entry.Record != nil, problem)
	return nil
}

func (v *verifier) checkDigest(m *message, isRecord bool, problem func(ProblemKind, string)) {
	digest, covering := m.digest(), v.chain.current
	switch {
	case covering == nil || covering.Last < m.sequence:
		if isRecord {
			v.report.Unsealed++
			v.firstUnsealed = cmp.Or(v.firstUnsealed, m)
		}
	case m.sequence < covering.First:
		if v.uncoveredBy != covering {
			problem(NotSealed, "no sound checkpoint covers "+span("sequence", m.sequence, covering.First-1))
		}
		v.uncoveredBy = covering
	case !bytes.Equal(covering.digestAt(m.sequence), digest):
		if place := v.chain.placeOf(digest); place != 0 {
			problem(OutOfOrder, fmt.Sprintf("it was sealed at sequence %d", place))
		} else {
			problem(Changed, "it is not as it was sealed, byte for byte")
		}
		return
	}
	if m.line != 0 && !bytes.Equal(m.listed, digest) {
		problem(Changed, "it is not as it was exported, byte for byte")
	}
}

func (v *verifier) checkNumber(m *message, entry *Entry) {
	if r := entry.Record; r != nil {
		v.report.Records++
		if r.Seq > 0 && !v.worker(r.Worker).add(uint64(r.Seq), r.Time, m) {
			v.report.Duplicates++
		}
	}
	if u := entry.Unrecorded(); u != nil {
		v.checkUnrecorded(m, u, entry.Time())
	}
}

func (v *verifier) checkUnrecorded(m *message, u *bus.Unrecorded, reported time.Time) {
	for _, count := range u.Counts {
		switch count.Cause {
		case "dropped":
			w := v.worker(u.Worker)
			w.dropped, w.droppedAt = w.dropped+count.Count, m.sequence
		case "lost":
			v.report.add(Problem{Kind: Lost, Sequence: m.sequence, Line: m.line, Detail: fmt.Sprintf("worker %s ended with %d records that it could not store", u.Worker, count.Count)})
		}
	}
	if u.UncleanSince.IsZero() {
		return
	}
	// The stream has a worker's records up to some number, so the doubt begins with the last that is there.
	from := u.UncleanSince
	if w := v.workers[u.Worker]; w != nil && w.highest > 0 {
		from = w.highestMade
	}
	v.report.add(Problem{Kind: Unproven, Sequence: m.sequence, Line: m.line, Detail: fmt.Sprintf(
		"serve ended uncleanly, so calls from %s to %s may have no record",
		from.UTC().Format(time.RFC3339), reported.Truncate(time.Second).Add(time.Second).UTC().Format(time.RFC3339))})
}

func (v *verifier) worker(id string) *workerNumbers {
	if v.workers[id] == nil {
		v.workers[id] = new(workerNumbers)
	}
	return v.workers[id]
}

// predates reports whether a hole's records may lie before the first message. Those
// are a worker's lowest numbers, and the ones next to a record that was stored late.
func (v *verifier) predates(h hole) bool {
	return v.extent.First > 1 && h.lowerMade.Before(v.report.Begins)
}

// timeLeft returns how much longer a worker had to fill a hole when the messages ended.
func (v *verifier) timeLeft(h hole) time.Duration {
	return min(v.Settle, h.shownAt.Add(v.Settle).Sub(v.extent.Taken))
}

func (v *verifier) timeToSettle() (longest time.Duration) {
	for _, w := range v.workers {
		for _, h := range w.holes {
			if !v.predates(h) {
				longest = max(longest, v.timeLeft(h))
			}
		}
	}
	return longest
}

// finish reports what shows only at the end. An export cannot be waited on, so its fresh holes are excused.
func (v *verifier) finish(excuseFresh bool) *Report {
	r, missing := v.report, v.sequences.holes
	if v.reached() < v.extent.Last {
		missing = append(missing, hole{first: v.reached() + 1, last: v.extent.Last})
	}
	for _, h := range missing {
		r.add(Problem{Kind: Missing, Sequence: h.first, Detail: "nothing is there for " + span("sequence", h.first, h.last)})
	}
	// Where messages are missing, a hole is far more likely one of them than a late record.
	excuseFresh = excuseFresh && len(missing) == 0
	for _, id := range slices.Sorted(maps.Keys(v.workers)) {
		v.reportLosses(id, excuseFresh)
	}
	if m := v.firstUnsealed; m != nil && v.MaxUnsealed > 0 && v.extent.Taken.Sub(m.stored) > v.MaxUnsealed {
		r.add(Problem{Kind: NotSealed, Sequence: m.sequence, Line: m.line, Detail: fmt.Sprintf("it has had no checkpoint for over %s", v.MaxUnsealed)})
	}
	r.OK, r.First, r.Last, r.Workers = r.ProblemCount == 0, v.extent.First, v.extent.Last, len(v.workers)
	return r
}

func (v *verifier) reportLosses(id string, excuseFresh bool) {
	w := v.workers[id]
	for _, h := range w.holes {
		switch {
		case v.predates(h):
		case excuseFresh && v.timeLeft(h) > 0:
			v.report.Awaited += h.last - h.first + 1
		default:
			v.report.add(Problem{
				Kind: Lost, Sequence: h.shownBy, Record: fmt.Sprintf("%s-%d", id, h.first),
				Detail: "there is a gap in the worker's numbers: " + span("number", h.first, h.last) + " missing",
			})
		}
	}
	if w.dropped > 0 {
		v.report.add(Problem{Kind: Lost, Sequence: w.droppedAt, Detail: fmt.Sprintf("worker %s dropped %d records, as audit.on_full allows", id, w.dropped)})
	}
}
