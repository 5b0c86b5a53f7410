// Package recorder makes the record of each decision and gets it into the audit stream.
package recorder

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
)

const (
	defaultBacklog  = 20_000
	maxFields       = 64
	maxFieldBytes   = 4096
	maxErrorBytes   = 2048
	maxPayloadBytes = 4 << 20
	redacted        = "[REDACTED]"
)

// Recorder is the audit section of one configuration, compiled.
type Recorder struct {
	Policy   Policy
	payloads bool
	fields   map[string]*expr.Program
	// everything scrubs content. secrets scrubs what a configuration chose to keep.
	everything, secrets *detect.Detector
	scoped              []scopedDetector
}

type scopedDetector struct {
	processors.Selector
	*detect.Detector
}

// scrubbers are the detectors of one call's content, to be run in order.
type scrubbers []*detect.Detector

func (r *Recorder) scrubbersFor(e *bus.Event) scrubbers {
	all := scrubbers{r.everything}
	for i := range r.scoped {
		if s := &r.scoped[i]; s.Excludes(e.Tenant, e.Agent, e.Point, e.Name()) == "" {
			all = append(all, s.Detector)
		}
	}
	return all
}

func (all scrubbers) text(text string) string {
	for _, detector := range all {
		text = detector.Text(text, mask)
	}
	return text
}

func (all scrubbers) json(value bus.JSON) bus.JSON {
	for _, detector := range all {
		value, _ = detector.JSON(value, mask)
	}
	return value
}

// Policy says how a Writer treats a record.
type Policy struct {
	Strict       bool
	Backlog      int
	DropWhenFull bool
}

// New compiles settings.
func New(settings Settings) (*Recorder, error) {
	r := &Recorder{
		Policy:   Policy{settings.Mode == "strict", cmp.Or(settings.Backlog, defaultBacklog), settings.OnFull == "drop"},
		payloads: settings.Payloads,
		fields:   map[string]*expr.Program{},
	}
	switch {
	case settings.Backlog < 0:
		return nil, errors.New("backlog must be above 0")
	case r.Policy.Strict && r.Policy.DropWhenFull:
		return nil, errors.New("on_full: drop cannot go with mode: strict, which answers no call without its record")
	case len(settings.Fields) > maxFields:
		return nil, fmt.Errorf("there can be at most %d fields", maxFields)
	}
	var err error
	for name, source := range settings.Fields {
		if r.fields[name], err = expr.Compile(source); err != nil {
			return nil, fmt.Errorf("field %s: %w", name, err)
		}
	}
	for _, scoped := range settings.Scoped {
		detector, err := detect.New(detect.Options{Patterns: scoped.Patterns, Placeholders: []string{redacted}})
		if err != nil {
			return nil, err
		}
		r.scoped = append(r.scoped, scopedDetector{scoped.Selector, detector})
	}
	if r.secrets, err = detect.New(detect.Options{Detect: []string{"secrets"}}); err != nil {
		return nil, err
	}
	r.everything, err = detect.New(detect.Options{Detect: []string{"pii", "secrets"}, Patterns: settings.Patterns})
	return r, err
}

func mask(detect.Kind, string) string { return redacted }

// Record describes a decision. sent is the event as it arrived. The Writer numbers the record.
func (r *Recorder) Record(ctx context.Context, sent *bus.Event, result *processors.Result) *bus.Record {
	e, d := result.Event, &result.Decision
	record := &bus.Record{
		Time: time.Now(), Tenant: e.Tenant, Agent: e.Agent, Point: e.Point,
		Event: bus.EventRef{ID: e.ID, Source: e.Source}, CallID: e.CallID, Run: e.Run,
		Name: e.Name(), HandoffFrom: e.Handoff.From, Annotations: e.Tool.Annotations,
		Iteration: e.Model.Iteration, ContextTokens: e.Model.ContextTokens, MaxOutputTokens: e.Model.MaxOutputTokens,
		Verdict: d.Verdict, Hook: d.Hook, Code: d.Code, Reason: r.secrets.Text(d.Reason, mask),
		Replayed: d.Replayed, EditedBy: result.EditedBy, Config: d.Config, Hooks: slices.Clone(result.Hooks),
	}
	record.Run.Context = nil
	if e.Handoff.Target != sent.Handoff.Target {
		record.ReroutedFrom = sent.Handoff.Target
	}
	for i := range record.Hooks {
		record.Hooks[i].Reason = r.secrets.Text(record.Hooks[i].Reason, mask)
	}
	if d.Interrupt != nil {
		interrupt := *d.Interrupt
		interrupt.Message, interrupt.URL = r.secrets.Text(interrupt.Message, mask), r.secrets.Text(interrupt.URL, mask)
		record.Interrupt = &interrupt
	}
	// What a bad event holds was never checked, and may be half read.
	if d.Hook == "" && (d.Code == bus.CodeInvalidEvent || d.Code == bus.CodeTooLarge) {
		return record
	}
	if e.Point.IsAfter() {
		record.Result = &bus.RecordedResult{
			OK: sent.Result.Error == "", Error: r.scrubError(e, cmp.Or(e.Result.Error, sent.Result.Error)),
			DurationMS: e.Result.DurationMS, Usage: e.Result.Usage, HandledBy: e.Result.HandledBy,
		}
	}
	record.Fields = r.pickFields(ctx, e)
	if r.payloads {
		record.Payload = r.payload(sent, e)
	}
	return record
}

// scrubError scrubs before it cuts, as half a secret would not be found.
func (r *Recorder) scrubError(e *bus.Event, text string) string {
	if text == "" {
		return ""
	}
	if text = r.scrubbersFor(e).text(text); len(text) > maxErrorBytes {
		return strings.ToValidUTF8(text[:maxErrorBytes], "") + "…(truncated)"
	}
	return text
}

func (r *Recorder) pickFields(ctx context.Context, e *bus.Event) map[string]bus.JSON {
	if len(r.fields) == 0 {
		return nil
	}
	picked := make(map[string]bus.JSON, len(r.fields))
	for name, program := range r.fields {
		value, err := program.JSON(ctx, e)
		if err != nil || string(value) == "null" || program.IsAbsent(ctx, e) {
			continue
		}
		if len(value) > maxFieldBytes {
			picked[name] = bus.String("(over 4 KiB)")
			continue
		}
		// The field's name is the only sign that a bare value such as a password is one.
		named, _ := bus.WithMember(nil, name, value)
		if scrubbed, changed := r.secrets.JSON(named, mask); changed {
			value = scrubbed[len(named)-len(value)-1 : len(scrubbed)-1]
		}
		picked[name] = bus.Compact(value)
	}
	return picked
}

func (r *Recorder) payload(sent, e *bus.Event) *bus.Payload {
	if len(e.Tool.Args)+len(e.Model.Prompt)+len(e.Result.Output)+len(e.Handoff.Context)+len(e.Handoff.Reason) > maxPayloadBytes {
		return &bus.Payload{Omitted: true}
	}
	p, scrubbers := new(bus.Payload), r.scrubbersFor(e)
	note := func(path string, altered bool) {
		if altered && !slices.Contains(p.Altered, path) {
			p.Altered = append(p.Altered, path)
		}
	}
	scrub := func(path string, value, asSent bus.JSON) bus.JSON {
		if value == nil {
			return nil
		}
		value = scrubbers.json(value)
		note(path, !bytes.Equal(value, asSent))
		return bus.Compact(value)
	}
	p.Args = scrub("tool.args", e.Tool.Args, sent.Tool.Args)
	p.Prompt = scrub("model.prompt", e.Model.Prompt, sent.Model.Prompt)
	p.Output = scrub("result.output", e.Result.Output, sent.Result.Output)
	p.Context = scrub("handoff.context", e.Handoff.Context, sent.Handoff.Context)
	p.Reason = scrubbers.text(e.Handoff.Reason)
	note("handoff.reason", p.Reason != sent.Handoff.Reason)
	note("result.error", r.scrubError(e, e.Result.Error) != sent.Result.Error)
	for _, path := range e.Tool.Paths {
		p.Paths = append(p.Paths, scrubbers.text(path))
	}
	note("tool.paths", !slices.Equal(p.Paths, e.Tool.Paths))
	return p
}
