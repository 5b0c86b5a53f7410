package console

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/state"
)

const (
	// A bucket counts this many tools, models or agents by name, and the rest as otherName.
	maxNames     = 64
	maxNameRunes = 128
	otherName    = "(others)"
	maxHooks     = 256
	maxExamples  = 5
)

// period is a range that the charts can show, in buckets of one step.
type period struct {
	name    string
	step    time.Duration
	buckets int64
}

var periods = [...]period{{"5m", 5 * time.Second, 60}, {"1h", time.Minute, 60}, {"24h", 15 * time.Minute, 96}, {"7d", 2 * time.Hour, 84}}

// index numbers the bucket that holds a time.
func (p period) index(at time.Time) int64 { return at.Unix() / int64(p.step/time.Second) }

func (p period) time(index int64) time.Time {
	return time.Unix(index*int64(p.step/time.Second), 0).UTC()
}

func (p period) start(now time.Time) time.Time { return p.time(p.index(now) - p.buckets + 1) }

// counts are floats so that no claimed usage can overflow them.
type counts struct {
	Continued  float64 `json:"continued"`
	Handled    float64 `json:"handled"`
	Paused     float64 `json:"paused"`
	Denied     float64 `json:"denied"`
	Faults     float64 `json:"faults"`
	Unrecorded float64 `json:"unrecorded"`
	Input      float64 `json:"input_tokens"`
	Output     float64 `json:"output_tokens"`
}

func (c *counts) add(other counts) {
	c.Continued += other.Continued
	c.Handled += other.Handled
	c.Paused += other.Paused
	c.Denied += other.Denied
	c.Faults += other.Faults
	c.Unrecorded += other.Unrecorded
	c.Input += other.Input
	c.Output += other.Output
}

// countsOf tells a denial that the configuration meant from one that a fault caused.
func countsOf(r *bus.Record) (c counts) {
	meant := []bus.Code{bus.CodePolicy, bus.CodeTokenLimit, bus.CodeBudget, bus.CodeApprovalDeclined, bus.CodeStopped}
	switch {
	case r.Verdict == bus.Deny && slices.Contains(meant, r.Code):
		c.Denied = 1
	case r.Verdict == bus.Deny:
		c.Faults = 1
	case r.Interrupt != nil:
		c.Paused = 1
	case r.Verdict == bus.Handled:
		c.Handled = 1
	default:
		c.Continued = 1
	}
	if r.Point == bus.AfterModel && r.Result != nil && r.Result.Usage != nil {
		c.Input, c.Output = float64(max(r.Result.Usage.InputTokens, 0)), float64(max(r.Result.Usage.OutputTokens, 0))
	}
	return c
}

// histogram counts microseconds in bins that are about 9% wide.
type histogram [32 * binsPerDoubling]int64

const binsPerDoubling = 8

func binOf(microseconds int64) int {
	return min(int(math.Round(binsPerDoubling*math.Log2(float64(max(microseconds, 1))))), len(histogram{})-1)
}

// quantile returns 0 if nothing was counted.
func (h *histogram) quantile(q float64) float64 {
	var total, seen int64
	for _, count := range h {
		total += count
	}
	for bin, count := range h {
		if seen += count; count > 0 && float64(seen) >= q*float64(total) {
			return math.Round(math.Exp2(float64(bin) / binsPerDoubling))
		}
	}
	return 0
}

// hookKey keeps a hook's runs in shadow mode apart from those that counted.
type hookKey struct {
	name   string
	shadow bool
}

type hookCounts struct {
	Runs       int64 `json:"runs"`
	Denied     int64 `json:"denied"`
	Handled    int64 `json:"handled"`
	Paused     int64 `json:"paused"`
	Changed    int64 `json:"changed"`
	Failed     int64 `json:"failed"`
	DurationUS int64 `json:"duration_us"`
}

func (c *hookCounts) add(other hookCounts) {
	c.Runs += other.Runs
	c.Denied += other.Denied
	c.Handled += other.Handled
	c.Paused += other.Paused
	c.Changed += other.Changed
	c.Failed += other.Failed
	c.DurationUS += other.DurationUS
}

func hookCountsOf(run *bus.HookRun) (c hookCounts, acted bool) {
	c = hookCounts{Runs: 1, DurationUS: run.DurationUS}
	switch {
	case run.Outcome == bus.OutcomeDeny:
		c.Denied = 1
	case run.Outcome == bus.OutcomeHandled:
		c.Handled = 1
	case run.Outcome == bus.OutcomePaused:
		c.Paused = 1
	case run.Outcome == bus.OutcomeError, run.Outcome == bus.OutcomeTimeout:
		c.Failed = 1
	case len(run.Changed) > 0:
		c.Changed = 1
	default:
		return c, false
	}
	return c, true
}

// ranking sums by name, for names that agents choose.
type ranking map[string]float64

func (r ranking) add(name string, amount float64) {
	if _, known := r[name]; !known && len(r) >= maxNames {
		name = otherName
	}
	r[name] += amount
}

func clip(text string) string { return fmt.Sprintf("%.*s", maxNameRunes, text) }

type bucket struct {
	counts
	latency                                  histogram
	hooks                                    map[hookKey]*hookCounts
	deniedBy, deniedCalls, models, consumers ranking
}

// example is a call on which a shadow hook would have acted.
type example struct {
	Sequence uint64          `json:"sequence"`
	Time     time.Time       `json:"time"`
	Tenant   string          `json:"tenant"`
	Agent    string          `json:"agent"`
	Name     string          `json:"name"`
	Outcome  bus.HookOutcome `json:"outcome"`
	Reason   string          `json:"reason"`
}

// tally holds totals whose size does not depend on the number of records.
type tally struct {
	// who says which tenants are counted.
	who     *state.Identity
	buckets [len(periods)]map[int64]*bucket
	// examples are newest first, by hook.
	examples map[string][]example
}

func newTally(who *state.Identity) *tally {
	t := &tally{who: who, examples: map[string][]example{}}
	for i := range t.buckets {
		t.buckets[i] = map[int64]*bucket{}
	}
	return t
}

// bucket returns nil for a time before the period. A time ahead of this clock counts as now.
func (t *tally) bucket(period int, at, now time.Time) *bucket {
	p, buckets := periods[period], t.buckets[period]
	newest := p.index(now)
	index := min(p.index(at), newest)
	if index <= newest-p.buckets {
		return nil
	}
	b := buckets[index]
	if b == nil {
		for old := range buckets {
			if old <= newest-p.buckets {
				delete(buckets, old)
			}
		}
		b = &bucket{hooks: map[hookKey]*hookCounts{}, deniedBy: ranking{}, deniedCalls: ranking{}, models: ranking{}, consumers: ranking{}}
		buckets[index] = b
	}
	return b
}

func (t *tally) add(entry *audit.Entry, now time.Time) {
	if entry.Record != nil && !t.who.Sees(entry.Record.Tenant) {
		return
	}
	unrecorded := entry.Unrecorded()
	for period := range periods {
		switch b := t.bucket(period, entry.Time(), now); {
		case b == nil:
		case entry.Record != nil:
			b.addRecord(entry.Record)
		case unrecorded != nil:
			for _, count := range unrecorded.Counts {
				if t.who.Sees(count.Tenant) {
					b.Unrecorded += float64(count.Count)
				}
			}
		}
	}
	if entry.Record != nil {
		t.keepExamples(entry.Sequence, entry.Record)
	}
}

func (b *bucket) addRecord(r *bus.Record) {
	c := countsOf(r)
	b.add(c)
	b.latency[binOf(r.DurationUS)]++
	if r.Verdict == bus.Deny {
		b.deniedBy.add(cmp.Or(r.Hook, string(r.Code)), 1)
		b.deniedCalls.add(clip(r.Name), 1)
	}
	if tokens := c.Input + c.Output; tokens > 0 {
		b.models.add(clip(r.Name), tokens)
		b.consumers.add(r.Tenant+"/"+r.Agent, tokens)
	}
	for i := range r.Hooks {
		key := hookKey{r.Hooks[i].Name, r.Hooks[i].Shadow}
		sum := b.hooks[key]
		if sum == nil {
			if len(b.hooks) >= maxHooks {
				continue
			}
			sum = new(hookCounts)
			b.hooks[key] = sum
		}
		run, _ := hookCountsOf(&r.Hooks[i])
		sum.add(run)
	}
}

func (t *tally) keepExamples(sequence uint64, r *bus.Record) {
	for i := range r.Hooks {
		run := &r.Hooks[i]
		if _, acted := hookCountsOf(run); !run.Shadow || !acted {
			continue
		}
		kept, known := t.examples[run.Name]
		place, _ := slices.BinarySearchFunc(kept, sequence, func(e example, s uint64) int { return cmp.Compare(s, e.Sequence) })
		if place == maxExamples || (!known && len(t.examples) >= maxHooks) {
			continue
		}
		kept = slices.Insert(kept, place, example{sequence, r.Time, r.Tenant, r.Agent, clip(r.Name), run.Outcome, clip(run.Reason)})
		t.examples[run.Name] = kept[:min(len(kept), maxExamples)]
	}
}
