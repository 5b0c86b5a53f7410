package vault

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

const (
	// MaxPlaceholders bounds the distinct placeholders that one event may store or look up.
	MaxPlaceholders = 10_000
	maxValueBytes   = 64 << 10
)

var (
	// ErrNoSession means that an event has nothing to tie its placeholders to.
	ErrNoSession  = errors.New("placeholders need run.session, run.thread or run.id")
	errManyValues = fmt.Errorf("the event has over %d distinct values or placeholders", MaxPlaceholders)
	errLargeValue = errors.New("a value to tokenize is over 64 KiB")
)

// Session makes and resolves the placeholders of one session of one tenant.
type Session struct {
	vault *Vault
	scope string
}

// Session returns an event's session: its run.session, else its thread, else its run.
// The agent is no part of it, so placeholders survive a handoff.
func (v *Vault) Session(event *bus.Event) (Session, error) {
	if err := v.CheckKey(); err != nil {
		return Session{}, err
	}
	for i, id := range [...]string{event.Run.Session, event.Run.Thread, event.Run.ID} {
		if id != "" {
			return Session{v, identity.Digest(event.Tenant, "str"[i:i+1], id)}, nil
		}
	}
	return Session{}, ErrNoSession
}

// Placeholder returns what stands for a value, such as [EMAIL_k3j5x2m4q7ab]. It stores nothing.
func (s Session) Placeholder(kind, value string) string {
	return "[" + strings.ToUpper(kind) + "_" + s.vault.keys.name(s.scope, kind, value)[:12] + "]"
}

func (s Session) subject(placeholder string) string {
	return table.VaultPrefix + "value." + identity.Digest(s.scope, placeholder)
}

// Keep stores the values of placeholders, encrypted, for life from now.
func (s Session) Keep(ctx context.Context, values map[string]string, life time.Duration) error {
	if len(values) > MaxPlaceholders {
		return errManyValues
	}
	ctx, cancel := table.HookContext(ctx)
	defer cancel()
	placeholders := slices.Collect(maps.Keys(values))
	return table.InParallel(ctx, len(placeholders), func(ctx context.Context, i int) error {
		value := values[placeholders[i]]
		if len(value) > maxValueBytes {
			return errLargeValue
		}
		return s.vault.putSealed(ctx, s.subject(placeholders[i]), []byte(value), life)
	})
}

// Values returns the values of those placeholders that the session has.
func (s Session) Values(ctx context.Context, placeholders []string) (map[string]string, error) {
	if len(placeholders) > MaxPlaceholders {
		return nil, errManyValues
	}
	ctx, cancel := table.HookContext(ctx)
	defer cancel()
	subjects := make([]string, len(placeholders))
	for i, placeholder := range placeholders {
		subjects[i] = s.subject(placeholder)
	}
	var rows []table.Row
	err := table.Retry(ctx, func(ctx context.Context) (err error) {
		rows, err = table.GetAll(ctx, s.vault.rows, subjects)
		return err
	})
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	for i, r := range rows {
		if r.Seq != 0 {
			plain, err := s.vault.keys.open(subjects[i], r.Data)
			if err != nil {
				return nil, err
			}
			values[placeholders[i]] = string(plain)
		}
	}
	return values, nil
}
