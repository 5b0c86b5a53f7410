package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nuid"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/store/control"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

const (
	maxRunBytes = 1024
	maxStops    = 10_000
	// A lifted stop stays until every connected worker has read it. The others load all stops again.
	liftedLife = time.Hour
)

// Scope is what a stop covers: a tenant, narrowed by an agent, a run or both.
type Scope struct {
	Tenant string `json:"tenant"`
	Agent  string `json:"agent,omitzero"`
	Run    string `json:"run,omitzero"`
}

// Stop is a scope whose before events are denied.
type Stop struct {
	Scope
	By     string    `json:"by"`
	Reason string    `json:"reason,omitzero"`
	Since  time.Time `json:"since"`
}

func (c Scope) action(verb string, by Operator) (bus.Action, error) {
	if c.Tenant == "" || len(c.Run) > maxRunBytes {
		return bus.Action{}, fmt.Errorf("%w: name a tenant; a run's id may have %d bytes", ErrInvalid, maxRunBytes)
	}
	action := by.action(bus.Action{Action: verb, Tenant: c.Tenant, Agent: c.Agent, Run: c.Run})
	return action, cmp.Or(checkNames(c.Tenant, c.Agent), by.check(), by.mayAct(c.Tenant))
}

// Stop makes every worker deny the scope's before events until Resume. It takes
// effect even if it cannot be recorded, and the error then says so.
func (s *Store) Stop(ctx context.Context, scope Scope, by Operator) error {
	ctx, cancel := context.WithTimeout(ctx, table.OperatorTimeout)
	defer cancel()
	action, err := scope.action("stop", by)
	if err != nil {
		return err
	}
	// A whole tenant or agent can always be stopped.
	if scope.Run != "" {
		if info, err := s.control.Info(ctx); err == nil && info.State.Msgs >= maxStops {
			return fmt.Errorf("%w: %d stops are in force or were lifted in the last hour; resume some, or stop the agent", ErrInvalid, maxStops)
		}
	}
	stop := control.Stop{Scope: control.Scope(scope), By: action.By, Reason: action.Reason, Since: s.now().UTC()}
	if err := stop.Put(ctx, s.control, 0); err != nil {
		return err
	}
	if err := s.record(ctx, nuid.Next(), action); err != nil {
		return fmt.Errorf("the stop is in force, but it is not in the audit stream: %w", err)
	}
	return nil
}

// Resume lifts the stop with exactly this scope, or returns ErrNotFound.
func (s *Store) Resume(ctx context.Context, scope Scope, by Operator) error {
	ctx, cancel := context.WithTimeout(ctx, table.OperatorTimeout)
	defer cancel()
	action, err := scope.action("resume", by)
	if err != nil {
		return err
	}
	err = table.Update(ctx, s.control, control.Scope(scope).Subject(), func(old *control.Stop) (*control.Stop, time.Duration, error) {
		if old == nil || old.Lifted {
			return nil, 0, fmt.Errorf("%w: no stop has exactly this tenant, agent and run", ErrNotFound)
		}
		return nil, 0, nil
	})
	// Workers take a stop that cannot be read to be in force.
	if err != nil && !errors.Is(err, table.ErrFormat) {
		return err
	}
	lifted := control.Stop{Scope: control.Scope(scope), Lifted: true}
	return s.recordThen(ctx, nuid.Next(), action, func() error { return lifted.Put(ctx, s.control, liftedLife) })
}

// Stops lists the stops in force, oldest first.
func (s *Store) Stops(ctx context.Context) ([]Stop, error) {
	rows, err := table.List[control.Stop](ctx, s.control, table.StopPrefix+"*")
	stops := []Stop{}
	for _, r := range rows {
		if !r.Lifted {
			stops = append(stops, Stop{Scope(r.Scope), r.By, r.Reason, r.Since})
		}
	}
	slices.SortStableFunc(stops, func(a, b Stop) int { return a.Since.Compare(b.Since) })
	return stops, err
}

// Senders lists the agents that the audit stream has records of, as scopes with no run, sorted. No tenants means all.
func (s *Store) Senders(ctx context.Context, tenants ...string) (senders []Scope, _ error) {
	if err := checkTenants(tenants); err != nil {
		return nil, err
	}
	if len(tenants) == 0 {
		tenants = []string{"*"}
	}
	for _, tenant := range slices.Sorted(slices.Values(tenants)) {
		subjects, err := s.audit.Subjects(ctx, bus.AuditSubject(tenant, "*", "*"))
		if err != nil {
			return nil, err
		}
		for _, subject := range subjects {
			parts := strings.Split(subject, ".")
			senders = append(senders, Scope{Tenant: parts[len(parts)-3], Agent: parts[len(parts)-2]})
		}
	}
	return slices.Compact(senders), nil
}
