package control

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// rowSubjects are the stops and the declarations.
const rowSubjects = table.ControlPrefix + "*.*"

// view is the control stream up to one sequence. It is never written to once it is shared.
type view struct {
	created  time.Time
	seq      uint64
	stops    map[Scope]Stop
	declared map[string]ledger.Declaration
	// unreadable holds the subjects of the rows that are damaged, or of a later version.
	unreadable map[string]bool
}

// stopped takes a stop that cannot be read to be in force. Its subject tells which scope it is for.
func (v *view) stopped(event *bus.Event) (Stop, bool) {
	tenant, agent, run := event.Tenant, event.Agent, event.Run.ID
	for _, scope := range [...]Scope{
		{Tenant: tenant}, {Tenant: tenant, Agent: agent}, {Tenant: tenant, Run: run}, {Tenant: tenant, Agent: agent, Run: run},
	} {
		if stop, found := v.stops[scope]; found {
			return stop, true
		}
		if len(v.unreadable) > 0 && v.unreadable[scope.Subject()] {
			return Stop{Scope: scope, Reason: "The stored stop cannot be read."}, true
		}
	}
	return Stop{}, false
}

// maySettle takes a declaration that cannot be read to cover every call.
func (v *view) maySettle(event *bus.Event) bool {
	for _, d := range v.declared {
		if d.Covers(event, time.Now().Unix()) {
			return true
		}
	}
	for subject := range v.unreadable {
		if strings.HasPrefix(subject, table.DeclaredPrefix) {
			return true
		}
	}
	return false
}

// caughtUp returns a view that has what the stream has gained since old, which may be nil.
func caughtUp(ctx context.Context, control table.Table, old *view) (*view, error) {
	info, err := control.Info(ctx)
	if err != nil {
		return nil, err
	}
	v := &view{created: info.Created, stops: map[Scope]Stop{}, declared: map[string]ledger.Declaration{}, unreadable: map[string]bool{}}
	if old != nil && old.created.Equal(info.Created) {
		v.seq, v.stops, v.declared = old.seq, maps.Clone(old.stops), maps.Clone(old.declared)
		// Nothing announces that such a row was deleted.
		for r, err := range control.Rows(ctx, slices.Collect(maps.Keys(old.unreadable))) {
			if err != nil {
				return nil, err
			}
			if r.Seq != 0 {
				v.apply(r)
			}
		}
	}
	// Only the leader's "no more" is believed: the info may be a replica's.
	for r, err := range control.Since(ctx, v.seq, rowSubjects) {
		if err != nil {
			return nil, err
		}
		v.apply(r)
		v.seq = r.Seq
	}
	return v, nil
}

func (v *view) apply(r table.Row) {
	var err error
	switch {
	case strings.HasPrefix(r.Subject, table.StopPrefix):
		var stop Stop
		if stop, err = table.Decode[Stop](r.Data); err == nil && stop.Lifted {
			delete(v.stops, stop.Scope)
		} else if err == nil {
			v.stops[stop.Scope] = stop
		}
	case strings.HasPrefix(r.Subject, table.DeclaredPrefix):
		var d ledger.Declaration
		if d, err = table.Decode[ledger.Declaration](r.Data); err == nil {
			v.declared[d.Hook] = d
		}
	}
	if delete(v.unreadable, r.Subject); err != nil {
		v.unreadable[r.Subject] = true
	}
}
