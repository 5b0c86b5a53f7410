// Package restore is the hook that puts back the values that redact has tokenized.
package restore

import (
	"context"
	"maps"
	"regexp"
	"slices"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
	"github.com/hookrail/hookrail/processors/internal/stateful"
	"github.com/hookrail/hookrail/processors/internal/store/vault"
)

// Config is the hook's settings.
type Config struct {
	Unknown string `yaml:"unknown" enum:"keep,deny" doc:"What to do with a placeholder that has expired, is another session's or was made up. Default: keep."`
}

type hook struct {
	store       *vault.Vault
	placeholder *regexp.Regexp
	denyUnknown bool
}

// New returns the hook. It restores a tool's arguments, or a model's reply. Whatever it
// runs for gets the real values, so its step must select those calls narrowly.
func New(config Config, store *vault.Vault) (processors.Hook, error) {
	h := &hook{store, regexp.MustCompile(`\[[A-Z][A-Z0-9_]{0,63}_[a-z0-9]{12}\]`), config.Unknown == "deny"}
	return processors.Func(h.run, bus.BeforeTool, bus.AfterModel), nil
}

func (h *hook) run(ctx context.Context, event *bus.Event) (outcome processors.Outcome, _ error) {
	value, changed := event.Tool.Args, &outcome.Changes.Args
	if event.Point == bus.AfterModel {
		value, changed = event.Result.Output, &outcome.Changes.Output
	}
	counts := map[string]int{}
	if len(value) > 0 {
		detect.ReplaceLiterals(value, h.placeholder, func(found string) (string, bool) {
			if len(counts) <= vault.MaxPlaceholders {
				counts[found]++
			}
			return "", false
		})
	}
	if len(counts) == 0 {
		return outcome, nil
	}
	session, err := h.store.Session(event)
	if err != nil {
		return stateful.Failed(err)
	}
	values, err := session.Values(ctx, slices.Collect(maps.Keys(counts)))
	if err != nil {
		return stateful.Failed(err)
	}
	if h.denyUnknown && len(values) < len(counts) {
		return processors.Deny("The call holds a placeholder that this session does not know. Ask for the value again."), nil
	}
	size := len(value)
	for placeholder, text := range values {
		size += counts[placeholder] * (len(text) - len(placeholder))
	}
	if size > bus.MaxEventBytes {
		return processors.Outcome{Verdict: bus.Deny, Code: bus.CodeTooLarge, Reason: "With its values put back, the call is over 32 MiB."}, nil
	}
	if len(values) > 0 {
		*changed, _ = detect.ReplaceLiterals(value, h.placeholder, func(found string) (string, bool) {
			text, known := values[found]
			return text, known
		})
	}
	return outcome, nil
}
