package state

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nuid"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
	"github.com/hookrail/hookrail/processors/internal/lang/match"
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
	// Identity is what the operator's token vouches for. With none, the operator has no
	// limits, and cannot decide an approval that names its approvers.
	Identity *Identity
}

// Identity is who an operator is, and what they are limited to. The program that checks
// their token sets it. Its methods take nil for no limits.
type Identity struct {
	// Tenants are the only ones that the operator may see and act on. None means all.
	Tenants []string `json:"tenants,omitempty"`
	// Groups are matched with an approval's approvers.
	Groups []string `json:"groups,omitempty"`
	// User is the operator's id as run.user. They cannot decide the calls that are made for it.
	User     string `json:"user,omitzero"`
	ReadOnly bool   `json:"read_only,omitzero"`
}

// SeesAll reports whether the operator may see every tenant.
func (i *Identity) SeesAll() bool { return i == nil || len(i.Tenants) == 0 }

// Sees reports whether the operator may see a tenant. What belongs to no tenant is only for those who see all.
func (i *Identity) Sees(tenant string) bool { return i.SeesAll() || slices.Contains(i.Tenants, tenant) }

// SeesAny reports whether something that is for some tenants, given as globs, concerns the operator. No globs means all.
func (i *Identity) SeesAny(globs []string) bool {
	return i.SeesAll() || len(globs) == 0 || slices.ContainsFunc(globs, func(glob string) bool {
		return slices.ContainsFunc(i.Tenants, func(tenant string) bool { return match.Glob(glob, tenant) })
	})
}

// checkTenant returns ErrForbidden unless the operator may see the tenant. The error does not name it.
func (i *Identity) checkTenant(tenant string) error {
	if !i.Sees(tenant) {
		return fmt.Errorf("%w: your token is for %s only", ErrForbidden, strings.Join(i.Tenants, ", "))
	}
	return nil
}

// Narrow returns the tenants that a list must keep to, given those asked for. None means all.
func (i *Identity) Narrow(asked []string) ([]string, error) {
	if len(asked) == 0 && i != nil {
		return i.Tenants, nil
	}
	for _, tenant := range asked {
		if err := i.checkTenant(tenant); err != nil {
			return nil, err
		}
	}
	return asked, nil
}

func (o Operator) mayAct(tenant string) error {
	if o.Identity != nil && o.Identity.ReadOnly {
		return fmt.Errorf("%w: your token is read-only", ErrForbidden)
	}
	return o.Identity.checkTenant(tenant)
}

var secrets = sync.OnceValues(func() (*detect.Detector, error) { return detect.New(detect.Options{Detect: []string{"secrets"}}) })

func scrubSecrets(text string) string {
	detector, err := secrets()
	if err != nil {
		return detect.ScrubText(text)
	}
	return detector.Text(text, func(detect.Kind, string) string { return detect.Redacted })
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
