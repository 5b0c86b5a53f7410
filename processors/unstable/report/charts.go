package report

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/internal/consume/index"
)

const maxRanked = 6

// Period is a number of steps, of which the last holds the present.
type Period struct {
	Step  time.Duration
	Steps int
}

// Start returns when the first step begins.
func (p Period) Start(now time.Time) time.Time {
	return now.Truncate(p.Step).Add(-time.Duration(p.Steps-1) * p.Step).UTC()
}

// Charts are the figures of a period.
type Charts struct {
	StepSeconds float64     `json:"step_seconds"`
	Points      []Point     `json:"points"`
	Total       Point       `json:"total"`
	Hooks       []HookTotal `json:"hooks"`

	DeniedBy    []Rank `json:"denied_by"`
	DeniedCalls []Rank `json:"denied_calls"`
	// Models and Consumers are ranked by tokens.
	Models    []Rank `json:"models"`
	Consumers []Rank `json:"consumers"`
}

// Point is one step.
type Point struct {
	Time time.Time `json:"time"`
	Totals
	Handled int64 `json:"handled"`
	Paused  int64 `json:"paused"`
	// Faults is the part of Denied that the configuration did not mean.
	Faults     int64 `json:"faults"`
	Unrecorded int64 `json:"unrecorded"`
	// The quantiles are of the time that workers took for each decision, in microseconds.
	P50 float64 `json:"p50_us,omitzero"`
	P99 float64 `json:"p99_us,omitzero"`
}

func (p *Point) addCell(c *cell) {
	p.Add(c.totals())
	p.Handled += c.outcomes[handled]
	p.Paused += c.outcomes[paused]
	p.Faults += c.outcomes[faulted]
}

// Rank is a name with its sum.
type Rank struct {
	Name  string `json:"name"`
	Value int64  `json:"value"`
}

// Charts counts a period for some tenants. No tenants means all. A stream that is not there yet counts as empty.
func (s *Source) Charts(ctx context.Context, period Period, now time.Time, tenants []string) (*Charts, error) {
	start := period.Start(now)
	t := timeline{
		start: start.UnixMicro(), step: period.Step.Microseconds(),
		points: make([]Point, period.Steps), latencies: make([]histogram, period.Steps), hooks: hookTotals{},
	}
	cells, _, err := s.count(ctx, scope{audit.Filter{Since: start}, tenants}, &t)
	if err != nil && !errors.Is(err, audit.ErrNoStream) {
		return nil, err
	}
	c := &Charts{StepSeconds: period.Step.Seconds(), Points: t.points, Total: Point{Time: start}, Hooks: t.hooks.sorted()}
	deniedBy, deniedCalls, models, consumers := ranking{}, ranking{}, ranking{}, ranking{}
	for i, label := range t.labels {
		c.Points[label.step].addCell(&cells[i])
		c.Total.addCell(&cells[i])
		sums := cells[i].totals()
		deniedBy.add(label.deniedBy, sums.Denied)
		deniedCalls.add(label.name, sums.Denied)
		models.add(label.name, plus(sums.InputTokens, sums.OutputTokens))
		consumers.add(label.tenant+"/"+label.agent, plus(sums.InputTokens, sums.OutputTokens))
	}
	c.DeniedBy, c.DeniedCalls, c.Models, c.Consumers = deniedBy.top(), deniedCalls.top(), models.top(), consumers.top()
	var latency histogram
	for i := range c.Points {
		p := &c.Points[i]
		p.Time, p.P50, p.P99 = start.Add(time.Duration(i)*period.Step), t.latencies[i].quantile(0.5), t.latencies[i].quantile(0.99)
		c.Total.Unrecorded += p.Unrecorded
		for bin, count := range t.latencies[i] {
			latency[bin] += count
		}
	}
	c.Total.P50, c.Total.P99 = latency.quantile(0.5), latency.quantile(0.99)
	return c, nil
}

// timeline is the grouping of charts.
type timeline struct {
	start, step int64
	labels      []label
	points      []Point
	latencies   []histogram
	hooks       hookTotals
}

// label names a cell. It has only the names that a ranking needs, which keeps the cells few.
type label struct {
	step                          int64
	tenant, agent, name, deniedBy string
}

// stepOf takes a time ahead of this clock for now.
func (t *timeline) stepOf(f *index.Fact) int64 {
	return min((f.Time-t.start)/t.step, int64(len(t.points)-1))
}

func (t *timeline) labelOf(f *index.Fact) label {
	l := label{step: t.stepOf(f)}
	if f.Verdict == bus.Deny {
		l.name, l.deniedBy = f.Name, cmp.Or(f.Hook, string(f.Code))
	}
	if f.InputTokens > 0 || f.OutputTokens > 0 {
		l.name, l.tenant, l.agent = f.Name, f.Tenant, f.Agent
	}
	return l
}

func (t *timeline) appendKey(key []byte, f *index.Fact) []byte {
	l := t.labelOf(f)
	for _, text := range [...]string{l.tenant, l.agent, l.name, l.deniedBy} {
		key = appendText(key, text)
	}
	return binary.AppendVarint(key, l.step)
}

func (t *timeline) newCell(f *index.Fact) { t.labels = append(t.labels, t.labelOf(f)) }

func (t *timeline) observe(f *index.Fact, isNews bool) {
	step := t.stepOf(f)
	if f.Kind == index.Record {
		t.latencies[step][binOf(f.DurationUS)]++
	}
	// A record that supersedes another repeats its hooks' runs.
	if isNews && !f.Supersedes {
		t.points[step].Unrecorded += f.Count
		t.hooks.add(f)
	}
}

type ranking map[string]int64

func (r ranking) add(name string, amount int64) {
	if amount > 0 {
		r[name] = plus(r[name], amount)
	}
}

func (r ranking) top() (ranks []Rank) {
	for name, value := range r {
		ranks = append(ranks, Rank{name, value})
	}
	slices.SortFunc(ranks, func(a, b Rank) int { return cmp.Or(cmp.Compare(b.Value, a.Value), cmp.Compare(a.Name, b.Name)) })
	return ranks[:min(len(ranks), maxRanked)]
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
