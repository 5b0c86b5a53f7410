package report

import (
	"maps"
	"math"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/consume/index"
)

// repeatWindow is for how many messages of the stream an event is remembered. It is the metrics' default.
const repeatWindow = 1_000_000

// Totals are the figures of a group of calls.
type Totals struct {
	Calls int64 `json:"calls"`
	// Denied counts the calls that ended in a denial, before or after they were made.
	Denied       int64   `json:"denied"`
	InputTokens  int64   `json:"input_tokens"`
	OutputTokens int64   `json:"output_tokens"`
	CostUSD      bus.USD `json:"cost_usd"`
	// UnpricedCalls used tokens of a model with no price, so CostUSD lacks them.
	UnpricedCalls int64     `json:"unpriced_calls"`
	LastSeen      time.Time `json:"last_seen,omitzero"`
}

// Add adds other's figures. Sums stop at the largest number, as agents may claim any usage.
func (t *Totals) Add(other Totals) {
	t.Calls += other.Calls
	t.Denied += other.Denied
	t.InputTokens, t.OutputTokens = plus(t.InputTokens, other.InputTokens), plus(t.OutputTokens, other.OutputTokens)
	t.CostUSD = t.CostUSD.Plus(other.CostUSD)
	t.UnpricedCalls += other.UnpricedCalls
	if other.LastSeen.After(t.LastSeen) {
		t.LastSeen = other.LastSeen
	}
}

func plus(a, b int64) int64 { return min(a, math.MaxInt64-b) + b }

// outcome is how an event's latest decision ended.
type outcome uint8

const (
	undecided outcome = iota
	continued
	handled
	paused
	denied
	// faulted is a denial that the configuration did not mean.
	faulted
	outcomeCount
)

func outcomeOf(f *index.Fact) outcome {
	switch {
	case f.Verdict == bus.Deny:
		switch f.Code {
		case bus.CodePolicy, bus.CodeTokenLimit, bus.CodeBudget, bus.CodeApprovalDeclined, bus.CodeStopped:
			return denied
		}
		return faulted
	case f.Paused:
		return paused
	case f.Verdict == bus.Handled && !f.Point.IsAfter():
		return handled
	}
	return continued
}

// cell holds the sums of one group.
type cell struct {
	sums     Totals
	outcomes [outcomeCount]int64
	lastSeen int64
}

func (c *cell) totals() Totals {
	t := c.sums
	t.Denied, t.LastSeen = c.outcomes[denied]+c.outcomes[faulted], time.UnixMicro(c.lastSeen).UTC()
	return t
}

// noCell stands for a record that is not counted, but may be the first of an event's repeats.
const noCell = -1

type event struct {
	// seq has the low bits of the sequence at which it was last seen.
	seq uint32
	// cell is where outcome is counted.
	cell              int32
	outcome           outcome
	hasResult, wentOn bool
}

type openCalls struct{ seq, count uint32 }

// counter turns records into calls. Every figure of reports and charts comes from it.
//
// A call is a before event with all its repeats and its after event, or an after event that has no before event.
// Of an after event's repeats the first brings the tokens and the cost, as in the metrics.
type counter struct {
	cells   []cell
	events  map[uint64]event
	open    map[uint64]openCalls
	sweptAt uint64
}

// recall returns what is known of a fact's event. The caller stores it again.
func (c *counter) recall(f *index.Fact) (e event, known bool) {
	seq := uint32(f.Seq)
	if c.events == nil {
		c.events, c.open, c.sweptAt = map[uint64]event{}, map[uint64]openCalls{}, f.Seq+repeatWindow
	} else if f.Seq > c.sweptAt+repeatWindow/4 {
		c.sweptAt = f.Seq
		maps.DeleteFunc(c.events, func(_ uint64, e event) bool { return seq-e.seq > repeatWindow })
		maps.DeleteFunc(c.open, func(_ uint64, o openCalls) bool { return seq-o.seq > repeatWindow })
	}
	if e, known = c.events[f.Event]; !known || seq-e.seq > repeatWindow {
		return event{seq: seq, cell: noCell}, false
	}
	e.seq = seq
	return e, true
}

// add counts a record in a cell, and reports whether it changed its event's outcome. One that is not
// selected can only be the first to bring a result.
func (c *counter) add(f *index.Fact, selected bool, at int32) (changed bool) {
	e, _ := c.recall(f)
	var uncounted cell
	to := &uncounted
	if at != noCell {
		to = &c.cells[at]
	}
	to.lastSeen = max(to.lastSeen, f.Time)
	if f.HasResult && !e.hasResult {
		e.hasResult = true
		to.sums.Add(Totals{InputTokens: f.InputTokens, OutputTokens: f.OutputTokens, CostUSD: f.Cost})
		if f.Unpriced {
			to.sums.UnpricedCalls++
		}
	}
	// A late copy of a call that went on may be denied, as expired for one, and nobody hears of it.
	now := outcomeOf(f)
	if e.wentOn && !f.Supersedes {
		selected = false
	} else {
		e.wentOn = now == continued || now == handled
	}
	if selected && e.outcome == undecided && c.startsCall(f) {
		to.sums.Calls++
	}
	if selected && now != e.outcome {
		if e.cell != noCell {
			c.cells[e.cell].outcomes[e.outcome]--
		}
		to.outcomes[now]++
		e.outcome, e.cell, changed = now, at, true
	}
	c.events[f.Event] = e
	return changed
}

// startsCall takes each event once. Providers use a call's id again, so the open calls of an id are counted.
func (c *counter) startsCall(f *index.Fact) bool {
	open := c.open[f.Pair]
	switch {
	case !f.Point.IsAfter():
		c.open[f.Pair] = openCalls{uint32(f.Seq), open.count + 1}
	case open.count == 1:
		delete(c.open, f.Pair)
	case open.count > 1:
		c.open[f.Pair] = openCalls{open.seq, open.count - 1}
	}
	return !f.Point.IsAfter() || open.count == 0
}
