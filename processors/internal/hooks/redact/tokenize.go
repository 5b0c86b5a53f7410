package redact

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
	"github.com/hookrail/hookrail/processors/internal/store/vault"
)

const defaultKeepFor = 24 * time.Hour

// NewTokenizing returns the hook for `action: tokenize`. Each value becomes a placeholder
// that is the same throughout its session, and that the restore hook can put back.
func NewTokenizing(config Config, store *vault.Vault) (processors.Hook, error) {
	if config.Replacement != nil {
		return nil, errors.New("replacement does not go with action: tokenize, which makes its own placeholders")
	}
	detector, err := config.detector(detect.Redacted)
	if err != nil {
		return nil, err
	}
	return processors.Func(func(ctx context.Context, event *bus.Event) (processors.Outcome, error) {
		// An event with nothing to hide needs no session.
		session, err := store.Session(event)
		values, found := map[string]string{}, false
		changes, failure := rewrite(detector, event, func(kind detect.Kind, value string) string {
			if found = true; err != nil || len(values) > vault.MaxPlaceholders {
				return detect.Redacted
			}
			placeholder := session.Placeholder(string(kind), value)
			values[placeholder] = value
			return placeholder
		})
		if failure != nil || !found {
			return processors.Outcome{Changes: changes}, failure
		}
		if err == nil {
			err = session.Keep(ctx, values, cmp.Or(config.KeepFor, defaultKeepFor))
		}
		if err != nil {
			return hooktype.Failed(err)
		}
		return processors.Outcome{Changes: changes}, nil
	}), nil
}
