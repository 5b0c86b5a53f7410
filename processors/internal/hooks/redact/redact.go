// Package redact is the hook that masks secrets and personal data, or denies a call that holds them.
package redact

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
)

// Config is the hook's settings.
type Config struct {
	Detect      []string      `yaml:"detect" doc:"The kinds to find, or the groups pii and secrets. Default: all, unless patterns are given."`
	Patterns    []string      `yaml:"patterns" doc:"Regular expressions of your own. Given alone, they replace the built-in kinds."`
	Allow       []string      `yaml:"allow" doc:"Values to leave alone. * matches any characters."`
	Replacement *string       `yaml:"replacement" doc:"What stands in for a value; {kind} is filled in. Default: [REDACTED]."`
	Action      string        `yaml:"action" enum:"mask,deny,tokenize" doc:"What to do with a value that is found. Default: mask."`
	KeepFor     time.Duration `yaml:"keep_for" doc:"With tokenize: how long a value is kept after it was last seen. Default: 24h."`
}

const maxReplacementBytes = 256

// New returns the hook. It reads what a hook may change at each point: the prompt,
// the arguments, a handoff's reason and context, or a result's output and error.
func New(config Config) (processors.Hook, error) {
	replacement := "[REDACTED]"
	if config.Replacement != nil {
		replacement = *config.Replacement
	}
	switch {
	case len(replacement) > maxReplacementBytes:
		return nil, errors.New("replacement is over 256 bytes")
	case config.Action == "tokenize":
		return nil, errors.New("action: tokenize needs a store; use NewTokenizing")
	case config.KeepFor != 0:
		return nil, errors.New("keep_for counts only with action: tokenize")
	}
	detector, err := config.detector(replacement)
	if err != nil {
		return nil, err
	}
	if config.Action == "deny" {
		return denying(detector), nil
	}
	mask := func(kind detect.Kind, _ string) string {
		return strings.ReplaceAll(replacement, "{kind}", string(kind))
	}
	return processors.Func(func(_ context.Context, event *bus.Event) (processors.Outcome, error) {
		changes, err := rewrite(detector, event, mask)
		return processors.Outcome{Changes: changes}, err
	}), nil
}

func (c *Config) detector(replacement string) (*detect.Detector, error) {
	if c.Detect != nil && len(c.Detect)+len(c.Patterns) == 0 {
		return nil, errors.New("detect is an empty list, so nothing would be found")
	}
	return detect.New(detect.Options{Detect: c.Detect, Patterns: c.Patterns, Allow: c.Allow, Placeholders: []string{replacement}})
}

func denying(detector *detect.Detector) processors.Hook {
	return processors.Func(func(_ context.Context, event *bus.Event) (processors.Outcome, error) {
		var kinds []string
		_, err := rewrite(detector, event, func(kind detect.Kind, _ string) string {
			if !slices.Contains(kinds, string(kind)) {
				kinds = append(kinds, string(kind))
			}
			return "-"
		})
		if len(kinds) == 0 {
			return processors.Outcome{}, err
		}
		slices.Sort(kinds)
		return processors.Deny("The call holds data that may not pass (" + strings.Join(kinds, ", ") + ")."), nil
	})
}

// rewrite returns the changes that put replace's text in place of each value found.
func rewrite(detector *detect.Detector, event *bus.Event, replace detect.Replace) (changes processors.Changes, _ error) {
	if event.Piece != nil {
		released, err := detector.Piece(*event.Piece, replace)
		return processors.Changes{Piece: &released}, err
	}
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
		if out, changed := detector.Prompt(event.Model.Prompt, replace); changed {
			changes.Prompt = out
		}
	case bus.BeforeTool:
		changes.Args = value(event.Tool.Args)
	case bus.BeforeHandoff:
		changes.HandoffReason, changes.HandoffContext = text(event.Handoff.Reason), value(event.Handoff.Context)
	case bus.AfterModel, bus.AfterTool:
		changes.Output, changes.Error = value(event.Result.Output), text(event.Result.Error)
	}
	return changes, nil
}
