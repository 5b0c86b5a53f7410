package observers

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/internal/lang/match"
	"github.com/hookrail/hookrail/processors/internal/stream/tail"
)

const (
	// Many HTTP servers refuse more by default. A larger record goes alone.
	maxBatchBytes = 1<<20 - 2
	firstRetry    = 200 * time.Millisecond
	longestRetry  = 30 * time.Second
	// A delivery under way may finish during a stop, or it would be made twice.
	stopGrace = 3 * time.Second
)

// batch is selected records, each beside the message that acknowledges it.
type batch struct {
	entries  []Entry
	messages []tail.Message
	bytes    int
}

func (r *runner) deliverPage(ctx context.Context, page []tail.Message) error {
	var b batch
	for _, msg := range page {
		entry, selected := r.pick(msg)
		if !selected {
			continue
		}
		size := len(entry.JSON) + 1
		if len(b.entries) >= r.Sink.BatchSize() || b.bytes+size > maxBatchBytes {
			if err := r.deliver(ctx, b.entries, b.messages); err != nil {
				return err
			}
			b = batch{}
		}
		b = batch{append(b.entries, entry), append(b.messages, msg), b.bytes + size}
	}
	if err := r.deliver(ctx, b.entries, b.messages); err != nil || len(page) == 0 {
		return err
	}
	if last := page[len(page)-1]; len(b.messages) == 0 || b.messages[len(b.messages)-1].Seq != last.Seq {
		return r.acknowledge(ctx, last)
	}
	return nil
}

func (r *runner) pick(msg tail.Message) (Entry, bool) {
	pick := r.pickRecord
	if strings.HasPrefix(msg.Subject, strings.TrimSuffix(bus.OpsSubjects, ">")) {
		pick = r.pickAction
	}
	id, selected := pick(msg)
	text := msg.Data
	if selected && bytes.ContainsAny(text, "\r\n") {
		text = bus.Compact(text)
	}
	return Entry{ID: id, JSON: text}, selected
}

func (r *runner) pickRecord(msg tail.Message) (id string, selected bool) {
	if r.NoRecords || r.excludesSubject(msg.Subject) {
		return "", false
	}
	record, err := bus.DecodeRecord(msg.Data)
	if err != nil {
		if !errors.Is(err, bus.ErrNotRecord) {
			r.counters.unreadable.Inc()
			r.logPassedOver(msg, err)
		}
		return "", false
	}
	if selected, err = r.selects(record); err != nil {
		r.counters.whenFailed.Inc()
		r.logPassedOver(msg, err)
	}
	return record.ID(), selected && (!r.FirstPauseOnly || r.pauses.isNew(record))
}

func (r *runner) selects(record *bus.Record) (bool, error) {
	selected := r.Selector.Excludes(record.Tenant, record.Agent, record.Point, record.Name) == ""
	if !selected || r.When == nil {
		return selected, nil
	}
	selected, err := r.When(record)
	return selected && err == nil, err
}

func (r *runner) pickAction(msg tail.Message) (id string, selected bool) {
	op, _ := bus.DecodeOp(msg.Data) // What cannot be read is no action.
	action := (&audit.Entry{Op: op}).Action()
	if action == nil {
		return "", false
	}
	// An action on a whole tenant concerns each of its agents.
	whose := processors.Selector{Tenants: r.Selector.Tenants}
	if action.Agent != "" {
		whose.Agents = r.Selector.Agents
	}
	return op.ID, whose.Excludes(action.Tenant, action.Agent, "", "") == "" &&
		slices.ContainsFunc(r.Actions, func(glob string) bool { return match.Glob(glob, action.Action) })
}

// excludesSubject spares the decoding of records that the subject alone rules out.
func (r *runner) excludesSubject(subject string) bool {
	tenant, rest, _ := strings.Cut(strings.TrimPrefix(subject, strings.TrimSuffix(bus.AuditSubjects, ">")), ".")
	agent, point, _ := strings.Cut(rest, ".")
	coarse := processors.Selector{Points: r.Selector.Points, Tenants: r.Selector.Tenants, Agents: r.Selector.Agents}
	return coarse.Excludes(tenant, agent, bus.Point(point), "") != ""
}

// logPassedOver writes once a minute at most, since a bad condition fails on every record.
func (r *runner) logPassedOver(msg tail.Message, err error) {
	if time.Since(r.passedOverAt) >= time.Minute {
		r.passedOverAt = time.Now()
		r.log.Warn("an observer passed over a record that it could not judge", "sequence", msg.Seq, "error", err)
	}
}

// deliver tries until the entries are delivered and acknowledged, or the context ends.
func (r *runner) deliver(ctx context.Context, entries []Entry, messages []tail.Message) error {
	if len(entries) == 0 {
		return nil
	}
	waits := backoff.ExponentialBackOff{InitialInterval: firstRetry, MaxInterval: longestRetry, Multiplier: 2, RandomizationFactor: 0.25}
	for ctx.Err() == nil {
		err := r.attempt(ctx, entries)
		if err == nil {
			r.counters.delivered.Add(float64(len(entries)))
			r.clearProblem()
			return r.acknowledge(ctx, messages[len(messages)-1])
		}
		r.counters.failures.Inc()
		rejected := errors.Is(err, ErrRejected)
		if half := len(entries) / 2; rejected && half > 0 {
			if err := r.deliver(ctx, entries[:half], messages[:half]); err != nil {
				return err
			}
			return r.deliver(ctx, entries[half:], messages[half:])
		}
		if rejected && r.SkipRejected {
			r.counters.rejected.Inc()
			r.clearProblem()
			r.log.Error("an observer skipped a rejected record, which stays in the audit stream",
				"record", entries[0].ID, "sequence", messages[0].Seq, "error", err)
			return r.acknowledge(ctx, messages[0])
		}
		r.fail(err, "record", entries[0].ID)
		wait := waits.NextBackOff()
		if asked, ok := errors.AsType[*retryAfterError](err); ok {
			wait = max(wait, asked.wait)
		}
		_ = tail.Sleep(ctx, wait)
	}
	return ctx.Err()
}

func (r *runner) attempt(ctx context.Context, entries []Entry) error {
	graced, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		_ = tail.Sleep(graced, stopGrace)
		cancel()
	})()
	return r.Sink.Deliver(graced, entries)
}
