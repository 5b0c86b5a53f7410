// Package replay runs a candidate chain over recorded decisions, and reports which verdicts would change.
package replay

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/config"
	"github.com/hookrail/hookrail/processors/internal/policy/loader"
	"github.com/hookrail/hookrail/processors/internal/policy/trial"
)

// Reason says why a record was not judged.
type Reason string

// The reasons. Explain puts each in words.
const (
	NoPayload    Reason = "no_payload"
	Scrubbed     Reason = "scrubbed"
	RunContext   Reason = "run_context"
	NeverStored  Reason = "never_stored"
	HookNotRun   Reason = "hook_not_run"
	ByWorker     Reason = "denied_by_worker"
	TimedOut     Reason = "timed_out"
	Superseded   Reason = "superseded"
	UnknownState Reason = loader.UnknownState
)

// Explain returns the reason in words.
func (r Reason) Explain() string {
	return map[Reason]string{
		NoPayload:    "no payload is stored (see audit.payloads)",
		Scrubbed:     "the content was scrubbed or changed before it was stored",
		RunContext:   "run.context is never stored",
		NeverStored:  "extra and model.run_usage are never stored, and older records lack handoff.from",
		HookNotRun:   "remote hooks, new approvals and reversible masking are not run",
		UnknownState: "a budget or memory rests on calls that were not judged, or are not in the history",
		ByWorker:     "the worker denied the call, not the chain",
		TimedOut:     "a hook timed out, or JetStream was unavailable, when the call was made",
		Superseded:   "the recorded decision was never sent",
	}[r]
}

// Paused is what a report calls a handled verdict with an interrupt, as that is no answer.
const Paused bus.Verdict = "paused"

// progressEvery is how many records pass between two calls of the progress function.
const progressEvery = 1024

// Options name the candidate.
type Options struct {
	// ConfigFile is the candidate configuration. ConfigText stands in for a file.
	ConfigFile string
	ConfigText string
	// Types holds the hook types of one's own that it names. Their hooks are not run.
	Types map[string]config.Type
	// Filtered says that the entries are a selection from each tenant's, so that the state that they build is not whole.
	Filtered bool
	// Progress, if set, is told now and then how far the replay has come.
	Progress func(records int, reached time.Time)
}

// Run judges each record among entries, which come from [audit.Read] or [audit.ReadExport].
// It writes nothing, and runs no remote hook. Budgets, memory and handoff limits run on state in
// memory, which follows the operators' actions among the entries.
func Run(ctx context.Context, entries iter.Seq2[audit.Entry, error], options Options) (*Report, error) {
	s := &simulation{fleet: trial.NewFleet(), filtered: options.Filtered, stopped: map[callKey]bool{}}
	defer s.fleet.Close()
	var err error
	if s.candidate, err = loader.Open(options.ConfigFile, options.ConfigText, loader.Options{Types: options.Types, State: s.fleet.State}); err != nil {
		return nil, err
	}
	if s.rehearsal, err = s.candidate.Rehearse(); err != nil {
		return nil, fmt.Errorf("preparing the chain: %w", err)
	}
	totals := newTally(s.candidate.Version)
	recent, judged := newWindow(totals.add), 0
	s.found = func(f finding, r *bus.Record) {
		recent.add(f, r.Supersedes)
		if judged++; judged%progressEvery == 0 && options.Progress != nil {
			options.Progress(judged, r.Time)
		}
	}
	first := true
	for entry, err := range entries {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if first {
			s.cutShort, first = entry.Sequence > 1, false
		}
		if entry.Record != nil || entry.Op != nil {
			s.add(ctx, entry)
		}
	}
	s.flush(ctx)
	recent.flush()
	return totals.finish(), nil
}

// finding is what became of one record.
type finding struct {
	id string
	// change is nil unless the verdict would be another.
	change *Change
	// reason is set if the record was not judged, with the hook that stood in the way, if one did.
	reason Reason
	hook   string
}
