package console

import (
	"cmp"
	"slices"
	"time"
)

const maxRanked = 6

// view is the totals of one period.
type view struct {
	// Loading says that records from before CompleteFrom have yet to be counted.
	Loading      bool      `json:"loading"`
	CompleteFrom time.Time `json:"complete_from,omitzero"`

	StepSeconds float64    `json:"step_seconds"`
	Points      []point    `json:"points"`
	Total       point      `json:"total"`
	Hooks       []hookView `json:"hooks"`

	DeniedBy    []ranked `json:"denied_by"`
	DeniedCalls []ranked `json:"denied_calls"`
	Models      []ranked `json:"models"`
	Consumers   []ranked `json:"consumers"`
}

type point struct {
	Time time.Time `json:"time"`
	counts
	// The quantiles are of the time that workers took to decide, in microseconds.
	P50 float64 `json:"p50_us,omitzero"`
	P99 float64 `json:"p99_us,omitzero"`
}

func (b *bucket) point(at time.Time) point {
	return point{at, b.counts, b.latency.quantile(0.5), b.latency.quantile(0.99)}
}

type hookView struct {
	Name   string `json:"name"`
	Shadow bool   `json:"shadow"`
	hookCounts
	Examples []example `json:"examples"`
}

type ranked struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
}

func (t *tally) view(period int, now time.Time) *view {
	p := periods[period]
	v := &view{StepSeconds: p.step.Seconds()}
	var total bucket
	var held []*bucket
	for index := p.index(p.start(now)); index <= p.index(now); index++ {
		b := t.buckets[period][index]
		if b == nil {
			v.Points = append(v.Points, point{Time: p.time(index)})
			continue
		}
		v.Points, held = append(v.Points, b.point(p.time(index))), append(held, b)
		total.add(b.counts)
		for bin, count := range b.latency {
			total.latency[bin] += count
		}
	}
	v.Total, v.Hooks = total.point(p.start(now)), t.hookViews(held, p.start(now))
	v.DeniedBy = top(held, func(b *bucket) ranking { return b.deniedBy })
	v.DeniedCalls = top(held, func(b *bucket) ranking { return b.deniedCalls })
	v.Models = top(held, func(b *bucket) ranking { return b.models })
	v.Consumers = top(held, func(b *bucket) ranking { return b.consumers })
	return v
}

func (t *tally) hookViews(buckets []*bucket, since time.Time) (views []hookView) {
	sums := map[hookKey]hookCounts{}
	for _, b := range buckets {
		for key, c := range b.hooks {
			sum := sums[key]
			sum.add(*c)
			sums[key] = sum
		}
	}
	for key, sum := range sums {
		v := hookView{Name: key.name, Shadow: key.shadow, hookCounts: sum}
		if key.shadow {
			v.Examples = slices.DeleteFunc(slices.Clone(t.examples[key.name]), func(e example) bool { return e.Time.Before(since) })
		}
		views = append(views, v)
	}
	slices.SortFunc(views, func(a, b hookView) int { return cmp.Compare(a.Name, b.Name) })
	return views
}

func top(buckets []*bucket, of func(*bucket) ranking) (ranks []ranked) {
	sums := map[string]float64{}
	for _, b := range buckets {
		for name, value := range of(b) {
			sums[name] += value
		}
	}
	for name, value := range sums {
		ranks = append(ranks, ranked{name, value})
	}
	slices.SortFunc(ranks, func(a, b ranked) int { return cmp.Or(cmp.Compare(b.Value, a.Value), cmp.Compare(a.Name, b.Name)) })
	return ranks[:min(len(ranks), maxRanked)]
}
