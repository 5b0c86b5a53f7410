// Package replay runs a candidate chain over recorded decisions, and reports which verdicts would change.
package replay

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/config"
	"github.com/hookrail/hookrail/processors/internal/policy/loader"
)

// Reason says why a record was not judged.
type Reason string

// The reasons. Explain puts each in words.
const (
	NoPayload   Reason = "no_payload"
	Scrubbed    Reason = "scrubbed"
	RunContext  Reason = "run_context"
	NeverStored Reason = "never_stored"
	HookNotRun  Reason = "hook_not_run"
	ByWorker    Reason = "denied_by_worker"
	TimedOut    Reason = "timed_out"
	Superseded  Reason = "superseded"
)

// Explain returns the reason in words.
func (r Reason) Explain() string {
	return map[Reason]string{
		NoPayload:   "no payload is stored (see audit.payloads)",
		Scrubbed:    "the content was scrubbed or changed before it was stored",
		RunContext:  "run.context is never stored",
		NeverStored: "extra, model.run_usage and handoff.from are never stored",
		HookNotRun:  "remote and stateful hooks are not run",
		ByWorker:    "the worker denied the call, not the chain",
		TimedOut:    "a hook timed out when the call was made",
		Superseded:  "the recorded decision was never sent",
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
	// Progress, if set, is told now and then how far the replay has come.
	Progress func(records int, reached time.Time)
}

// Run judges each record among entries, which come from [audit.Read] or [audit.ReadExport].
// It writes nothing, and runs no remote or stateful hook.
func Run(ctx context.Context, entries iter.Seq2[audit.Entry, error], options Options) (*Report, error) {
	candidate, err := loader.Open(options.ConfigFile, options.ConfigText, loader.Options{Types: options.Types})
	if err != nil {
		return nil, err
	}
	rehearsal, err := candidate.Rehearse()
	if err != nil {
		return nil, fmt.Errorf("preparing the chain: %w", err)
	}
	totals := newTally(candidate.Version)
	recent := newWindow(totals.add)
	read := 0
	for entry, err := range entries {
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return nil, err
		}
		if entry.Record == nil {
			continue
		}
		recent.add(judge(ctx, rehearsal, &entry), entry.Record.Supersedes)
		if read++; read%progressEvery == 0 && options.Progress != nil {
			options.Progress(read, entry.Record.Time)
		}
	}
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

// workerCodes are denials that come from the event's form, its timing or an operator, whatever the chain.
var workerCodes = []bus.Code{
	bus.CodeInvalidEvent, bus.CodeTooLarge, bus.CodeExpired, bus.CodeStopped, bus.CodeOverloaded, bus.CodeAuditUnavailable,
}

func judge(ctx context.Context, rehearsal *loader.Rehearsal, entry *audit.Entry) finding {
	r := entry.Record
	f := finding{id: r.ID()}
	if slices.Contains(workerCodes, r.Code) || !r.Point.IsValid() {
		f.reason = ByWorker
		return f
	}
	b := rebuild(r)
	decision, doubt := rehearsal.Run(ctx, b.event, b.unknown)
	was, now := verdictOf(r.Verdict, r.Interrupt), verdictOf(decision.Verdict, decision.Interrupt)
	switch {
	case doubt != nil && doubt.Needs != nil:
		f.reason, f.hook = Reason(doubt.Needs.Cause), doubt.Hook
	case doubt != nil:
		f.reason, f.hook = HookNotRun, doubt.Hook
	case was == now:
	case timedOut(r, decision.Hook):
		f.reason = TimedOut
	default:
		f.change = newChange(entry, was, now, &decision)
	}
	return f
}

// timedOut reports whether a difference may be due to the load of the day and not to the chain.
func timedOut(r *bus.Record, settlesNow string) bool {
	return r.Code == bus.CodeHookTimeout ||
		slices.ContainsFunc(r.Hooks, func(run bus.HookRun) bool {
			return run.Name == settlesNow && run.Outcome == bus.OutcomeTimeout && !run.Shadow
		})
}

func verdictOf(verdict bus.Verdict, interrupt *bus.Interrupt) bus.Verdict {
	if interrupt != nil {
		return Paused
	}
	return verdict
}
