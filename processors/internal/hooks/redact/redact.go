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
	Detect      []string        `yaml:"detect" doc:"The kinds to find, or the groups pii, secrets and people. Default: pii and secrets, unless patterns are given."`
	Patterns    []string        `yaml:"patterns" doc:"Regular expressions of your own. Given alone, they replace the built-in kinds."`
	Fields      []string        `yaml:"fields" doc:"Names of members, columns and labels of your own, whose values are found too."`
	Detectors   []ServiceConfig `yaml:"detectors" doc:"Services that find more with a model, such as names in prose."`
	Allow       []string        `yaml:"allow" doc:"Values to leave alone. * matches any characters."`
	Replacement *string         `yaml:"replacement" doc:"What stands in for a value; {kind} is filled in. Default: [REDACTED]."`
	Action      string          `yaml:"action" enum:"mask,deny,tokenize" doc:"What to do with a value that is found. Default: mask."`
	KeepFor     time.Duration   `yaml:"keep_for" doc:"With tokenize: how long a value is kept after it was last seen. Default: 24h."`
}

const maxReplacementBytes = 256

// replacement is what masks a value. A tokenizing hook has none of its own.
func (c *Config) replacement() (string, error) {
	switch {
	case c.Action != "tokenize" && c.KeepFor != 0:
		return "", errors.New("keep_for counts only with action: tokenize")
	case c.Replacement == nil:
		return detect.Redacted, nil
	case c.Action == "tokenize":
		return "", errors.New("replacement does not go with action: tokenize, which makes its own placeholders")
	case len(*c.Replacement) > maxReplacementBytes:
		return "", errors.New("replacement is over 256 bytes")
	}
	return *c.Replacement, nil
}

func masking(r *rewriter, replacement string) processors.Hook {
	mask := func(kind detect.Kind, _ string) string {
		return strings.ReplaceAll(replacement, "{kind}", string(kind))
	}
	return processors.Func(func(ctx context.Context, event *bus.Event) (processors.Outcome, error) {
		changes, err := r.rewrite(ctx, event, mask)
		return processors.Outcome{Changes: changes}, err
	})
}

func denying(r *rewriter) processors.Hook {
	return processors.Func(func(ctx context.Context, event *bus.Event) (processors.Outcome, error) {
		var kinds []string
		_, err := r.rewrite(ctx, event, func(kind detect.Kind, _ string) string {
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
