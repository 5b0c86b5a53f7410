// Package restore is the hook that puts back the values that redact has tokenized.
package restore

import (
	"context"
	"slices"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
	"github.com/hookrail/hookrail/processors/internal/store/vault"
)

// Config is the hook's settings.
type Config struct {
	Unknown string `yaml:"unknown" enum:"keep,deny" doc:"What to do with a placeholder that has expired, is another session's or was made up. Default: keep."`
}

type hook struct {
	store        *vault.Vault
	placeholders *detect.Literals
	denyUnknown  bool
}

// New returns the hook. It restores a tool's arguments, or a model's reply but for its tool calls.
// Whatever it runs for gets the real values, so its step must select those calls narrowly.
func New(config Config, store *vault.Vault) (processors.Hook, error) {
	placeholders, err := detect.NewLiterals(`\[[A-Z][A-Z0-9_]{0,63}_[a-z0-9]{12}\]`)
	if err != nil {
		return nil, err
	}
	h := &hook{store, placeholders, config.Unknown == "deny"}
	return processors.Func(h.run, bus.BeforeTool, bus.AfterModel), nil
}

func (h *hook) run(ctx context.Context, event *bus.Event) (processors.Outcome, error) {
	matches, carry, err := h.find(event)
	if err != nil {
		return processors.Outcome{}, err
	}
	values, err := h.lookUp(ctx, event, matches.Found)
	if err != nil {
		return hooktype.Failed(err)
	}
	size := len(event.Tool.Args) + len(event.Result.Output)
	for _, placeholder := range matches.Found {
		if value, known := values[placeholder]; known {
			size += len(value) - len(placeholder)
		} else if h.denyUnknown {
			return processors.Deny("The call holds a placeholder that this session does not know. Ask for the value again."), nil
		}
	}
	var changes processors.Changes
	switch {
	case size > bus.MaxEventBytes:
		return processors.Outcome{Verdict: bus.Deny, Code: bus.CodeTooLarge, Reason: "With its values put back, the call is over 32 MiB."}, nil
	case event.Piece != nil:
		changes.Piece = &bus.Piece{Text: string(matches.Replace(values)), Carry: carry, Last: event.Piece.Last}
	case len(values) == 0:
	case event.Point == bus.AfterModel:
		changes.Output = matches.Replace(values)
	default:
		changes.Args = matches.Replace(values)
	}
	return processors.Outcome{Changes: changes}, nil
}

func (h *hook) find(event *bus.Event) (matches *detect.Matches, carry string, err error) {
	switch {
	case event.Piece != nil:
		return h.placeholders.InPiece(*event.Piece)
	case event.Point == bus.AfterModel:
		return h.placeholders.InReply(event.Result.Output), "", nil
	}
	return h.placeholders.InJSON(event.Tool.Args), "", nil
}

// lookUp returns the values that the event's session has for placeholders. Without any, it needs no session.
func (h *hook) lookUp(ctx context.Context, event *bus.Event, placeholders []string) (map[string]string, error) {
	if len(placeholders) == 0 {
		return map[string]string{}, nil
	}
	session, err := h.store.Session(event)
	if err != nil {
		return nil, err
	}
	return session.Values(ctx, slices.Compact(slices.Sorted(slices.Values(placeholders))))
}
