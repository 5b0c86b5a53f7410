package redact

import (
	"cmp"
	"context"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
	"github.com/hookrail/hookrail/processors/internal/store/vault"
)

const defaultKeepFor = 24 * time.Hour

// tokenizing makes each value a placeholder that is the same throughout its session, and that the restore hook can put back.
func tokenizing(r *rewriter, store *vault.Vault, keepFor time.Duration) processors.Hook {
	return processors.Func(func(ctx context.Context, event *bus.Event) (processors.Outcome, error) {
		// An event with nothing to hide needs no session.
		session, err := store.Session(event)
		values, found := map[string]string{}, false
		changes, failure := r.rewrite(ctx, event, func(kind detect.Kind, value string) string {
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
			err = session.Keep(ctx, values, cmp.Or(keepFor, defaultKeepFor))
		}
		if err != nil {
			return hooktype.Failed(err)
		}
		return processors.Outcome{Changes: changes}, nil
	})
}
