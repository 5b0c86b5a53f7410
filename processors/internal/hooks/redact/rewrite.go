package redact

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
)

// rewriter finds the values in an event, with the detector and any services.
type rewriter struct {
	detector *detect.Detector
	services []*service
}

func newRewriter(config Config, replacement string) (r *rewriter, err error) {
	if config.Detect != nil && len(config.Detect)+len(config.Patterns)+len(config.Fields)+len(config.Detectors) == 0 {
		return nil, errors.New("detect is an empty list, so nothing would be found")
	}
	r = new(rewriter)
	options := detect.Options{Detect: config.Detect, Patterns: config.Patterns, Fields: config.Fields, Allow: config.Allow, Placeholders: []string{replacement}}
	for i, settings := range config.Detectors {
		s, err := newService(settings, i+1)
		if err != nil {
			return nil, fmt.Errorf("detector %d: %w", i+1, err)
		}
		r.services, options.OtherKinds = append(r.services, s), append(options.OtherKinds, s.analyzer.kinds()...)
	}
	r.detector, err = detect.New(options)
	return r, err
}

func (r *rewriter) streams() bool { return r.detector.Streams() && len(r.services) == 0 }

// rewrite returns the changes that put replace's text in place of each value found.
func (r *rewriter) rewrite(ctx context.Context, event *bus.Event, replace detect.Replace) (processors.Changes, error) {
	detector, err := r.askServices(ctx, event)
	switch {
	case err != nil:
		return processors.Changes{}, err
	case event.Piece != nil:
		released, err := detector.Piece(*event.Piece, replace)
		return processors.Changes{Piece: &released}, err
	case detector.Streams():
		return rewriteContent(detector, event, replace), nil
	}
	// A labelled value may also stand elsewhere, even earlier, so finding one takes a second pass.
	var known detect.Known
	changes := rewriteContent(detector, event, func(kind detect.Kind, value string) string {
		known.Add(kind, value)
		return replace(kind, value)
	})
	if !known.Empty() {
		changes = rewriteContent(detector.WithKnown(&known), event, replace)
	}
	return changes, nil
}

// askServices returns a detector that knows what the services find in the event's texts.
func (r *rewriter) askServices(ctx context.Context, event *bus.Event) (*detect.Detector, error) {
	if len(r.services) == 0 {
		return r.detector, nil
	}
	found := map[string][]detect.Span{}
	var texts []string
	rewriteContent(r.detector.WithOther(func(text string) []detect.Span {
		if _, seen := found[text]; !seen {
			text = strings.Clone(text)
			found[text], texts = nil, append(texts, text)
		}
		return nil
	}), event, func(_ detect.Kind, value string) string { return value })
	for _, s := range r.services {
		spans, err := s.find(ctx, event.Tenant, texts)
		if err != nil {
			return nil, err
		}
		for i, text := range texts {
			found[text] = append(found[text], spans[i]...)
		}
	}
	return r.detector.WithOther(func(text string) []detect.Span { return found[text] }), nil
}

// rewriteContent reads what a hook may change at each point: the prompt, the arguments,
// a handoff's reason and context, or a result's output and error.
func rewriteContent(detector *detect.Detector, event *bus.Event, replace detect.Replace) (changes processors.Changes) {
	value := func(raw bus.JSON) bus.JSON {
		if len(raw) > 0 {
			if out, changed := detector.JSON(raw, replace); changed {
				return out
			}
		}
		return nil
	}
	text := func(text string) *string {
		if out := detector.Text(text, replace); out != text {
			return &out
		}
		return nil
	}
	switch event.Point {
	case bus.BeforeModel:
		if out, changed := detector.Prompt(event.Tenant, event.Model.Prompt, replace); changed {
			changes.Prompt = out
		}
	case bus.BeforeTool:
		changes.Args = value(event.Tool.Args)
	case bus.BeforeHandoff:
		changes.HandoffReason, changes.HandoffContext = text(event.Handoff.Reason), value(event.Handoff.Context)
	case bus.AfterModel, bus.AfterTool:
		changes.Output, changes.Error = value(event.Result.Output), text(event.Result.Error)
	}
	return changes
}
