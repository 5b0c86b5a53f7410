package state

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nuid"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

const (
	maxNameBytes   = 256
	maxReasonBytes = 1024
)

// Operator says who acts and why, for the audit stream. Name is required, and is the
// operator's own claim. Reason is scrubbed, and agents see it after a decline or a stop.
type Operator struct {
	Name   string
	Reason string
}

func (o Operator) check() error {
	if strings.TrimSpace(o.Name) == "" || len(o.Name) > maxNameBytes || len(o.Reason) > maxReasonBytes {
		return fmt.Errorf("%w: an action needs the operator's name, of at most %d bytes, and its reason may have %d",
			ErrInvalid, maxNameBytes, maxReasonBytes)
	}
	return nil
}

func (o Operator) action(a bus.Action) bus.Action {
	a.By, a.Reason = o.Name, detect.ScrubText(o.Reason)
	return a
}

// checkNames lets an empty name pass.
func checkNames(names ...string) error {
	for _, name := range names {
		if err := bus.CheckName(name); name != "" && err != nil {
			return fmt.Errorf("%w: %w", ErrInvalid, err)
		}
	}
	return nil
}

func checkTenants(tenants []string) error {
	if slices.Contains(tenants, "") {
		return fmt.Errorf("%w: a tenant's name is empty", ErrInvalid)
	}
	return checkNames(tenants...)
}

func oneOrAll(tenant string) []string {
	if tenant == "" {
		return nil
	}
	return []string{tenant}
}

// record stores an action in the audit stream, once per id.
func (s *Store) record(ctx context.Context, id string, action bus.Action) error {
	data, err := json.Marshal(action, table.AnyText)
	if err != nil {
		return err
	}
	op := bus.Op{Kind: bus.OpAction, ID: id, Time: s.now(), Data: data}
	return table.Retry(ctx, func(ctx context.Context) error {
		_, err := s.audit.Put(ctx, op.Encode())
		return err
	})
}

// recordThen records first, so that nothing is granted unseen. If the change then fails, it tries to record that too.
func (s *Store) recordThen(ctx context.Context, id string, action bus.Action, change func() error) error {
	if err := s.record(ctx, id, action); err != nil {
		return fmt.Errorf("nothing was changed, as the action cannot be recorded: %w", err)
	}
	err := change()
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), table.TryTimeout)
		defer cancel()
		action.Action += "_unconfirmed"
		_ = s.record(ctx, nuid.Next(), action)
	}
	return err
}
