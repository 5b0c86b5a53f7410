package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/consume/index"
)

const maxExamples = 5

// HookKey keeps a hook's runs under one version of the configuration, and those in shadow mode, apart from the others.
type HookKey struct {
	Config string `json:"config"`
	Name   string `json:"name"`
	Shadow bool   `json:"shadow"`
}

// HookTotal is what a hook did in a period.
type HookTotal struct {
	HookKey
	Runs       int64 `json:"runs"`
	Denied     int64 `json:"denied"`
	Handled    int64 `json:"handled"`
	Paused     int64 `json:"paused"`
	Changed    int64 `json:"changed"`
	Failed     int64 `json:"failed"`
	DurationUS int64 `json:"duration_us"`
	// Examples are the latest calls on which a shadow hook would have acted, newest first.
	Examples []Example `json:"examples"`
}

// Example is a call on which a shadow hook would have acted.
type Example struct {
	Sequence uint64          `json:"sequence"`
	Time     time.Time       `json:"time"`
	Tenant   string          `json:"tenant"`
	Agent    string          `json:"agent"`
	Name     string          `json:"name"`
	Outcome  bus.HookOutcome `json:"outcome"`
	Reason   string          `json:"reason"`
}

type hookTotals map[HookKey]*HookTotal

func (all hookTotals) add(f *index.Fact) {
	for i := range f.Hooks {
		run := &f.Hooks[i]
		key := HookKey{f.Config, run.Name, run.Shadow}
		t := all[key]
		if t == nil {
			t = &HookTotal{HookKey: key}
			all[key] = t
		}
		t.Runs++
		t.DurationUS += run.DurationUS
		switch {
		case run.Outcome == bus.OutcomeDeny:
			t.Denied++
		case run.Outcome == bus.OutcomeHandled:
			t.Handled++
		case run.Outcome == bus.OutcomePaused:
			t.Paused++
		case run.Outcome == bus.OutcomeError, run.Outcome == bus.OutcomeTimeout:
			t.Failed++
		case run.Changed:
			t.Changed++
		}
		if run.Shadow && run.Acted() {
			example := Example{f.Seq, time.UnixMicro(f.Time).UTC(), f.Tenant, f.Agent, f.Name, run.Outcome, run.Reason}
			t.Examples = slices.Insert(t.Examples[:min(len(t.Examples), maxExamples-1)], 0, example)
		}
	}
}

func (all hookTotals) sorted() (totals []HookTotal) {
	for _, t := range all {
		totals = append(totals, *t)
	}
	slices.SortFunc(totals, func(a, b HookTotal) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Config, b.Config)) })
	return totals
}
