package console

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/unstable/report"
)

const (
	// A count takes memory in the process that serves calls, so there are few at once, and each has a limit.
	maxCounts = 2
	maxGroups = 250_000

	reportPage = 200
)

var periods = map[string]report.Period{
	"5m": {Step: 5 * time.Second, Steps: 60}, "1h": {Step: time.Minute, Steps: 60}, "24h": {Step: 15 * time.Minute, Steps: 96},
	"7d": {Step: 2 * time.Hour, Steps: 84}, "30d": {Step: 12 * time.Hour, Steps: 60},
}

func readPeriod(name string) (report.Period, error) {
	period, known := periods[name]
	if !known {
		return period, invalidf("range must be 5m, 1h, 24h, 7d or 30d")
	}
	return period, nil
}

// inTurn runs a count once there is room for it.
func inTurn[T any](ctx context.Context, c *Console, count func() (*T, error)) (counted *T, err error) {
	if !c.conn.IsConnected() {
		return nil, errNotConnected
	}
	if err = c.counting.Acquire(ctx, 1); err == nil {
		defer c.counting.Release(1)
		counted, err = count()
	}
	switch {
	case errors.Is(err, report.ErrTooManyGroups):
		return nil, invalidf("%w", err)
	case errors.Is(err, audit.ErrNoStream):
		return new(T), nil
	case err != nil && ctx.Err() != nil:
		return nil, errors.New("counting takes too long; choose a shorter period, and check that `hookrail consume` keeps the index")
	}
	return counted, err
}

func (c *Console) charts(ctx context.Context, r request) (*report.Charts, error) {
	period, err := readPeriod(r.URL.Query().Get("range"))
	if err != nil {
		return nil, err
	}
	return inTurn(ctx, c, func() (*report.Charts, error) {
		return c.source.Charts(ctx, period, time.Now(), r.operator.Identity.Tenants)
	})
}

// count takes the filters of decisions, and `range` in place of `since`.
func (c *Console) count(ctx context.Context, r request, by []string) (_ *report.Report, err error) {
	values, query := r.URL.Query(), report.Query{By: by}
	if query.Filter, err = readFilter(values); err != nil {
		return nil, err
	}
	if query.Tenants, err = r.operator.Identity.Narrow(r.askedTenants()); err != nil {
		return nil, err
	}
	if values.Has("range") && query.Since.IsZero() {
		period, err := readPeriod(values.Get("range"))
		if err != nil {
			return nil, err
		}
		query.Since = period.Start(time.Now())
	}
	if err := query.Check(); err != nil {
		return nil, invalidf("%w", err)
	}
	return inTurn(ctx, c, func() (*report.Report, error) { return c.source.Report(ctx, query) })
}

type reportRows struct {
	list[report.Row]
	// Sum covers all pages.
	Sum report.Totals `json:"sum"`
}

func (c *Console) report(ctx context.Context, r request) (reportRows, error) {
	part, err := readRange(r.URL.Query(), reportPage)
	if err != nil {
		return reportRows{}, err
	}
	found, err := c.count(ctx, r, strings.FieldsFunc(r.URL.Query().Get("by"), func(r rune) bool { return r == ',' || r == ' ' }))
	if err != nil {
		return reportRows{}, err
	}
	rows := reportRows{pageOf(found.Rows, part), found.Total}
	rows.Unreadable = found.Unreadable
	return rows, nil
}

type run struct {
	Tenant string   `json:"tenant"`
	ID     string   `json:"id"`
	Agents []string `json:"agents"`
	Users  []string `json:"users"`
	report.Totals
}

// runs lists the runs that have calls in a period, or the tenants' runs of one id, the latest first.
func (c *Console) runs(ctx context.Context, r request) (list[run], error) {
	part, err := readRange(r.URL.Query(), reportPage)
	if err != nil {
		return list[run]{}, err
	}
	found, err := c.count(ctx, r, []string{"tenant", "run", "agent", "user"})
	if err != nil {
		return list[run]{}, err
	}
	slices.SortFunc(found.Rows, func(a, b report.Row) int { return slices.Compare(a.Keys, b.Keys) })
	with := func(names []string, name string) []string {
		if name == "" || slices.Contains(names, name) {
			return names
		}
		return append(names, name)
	}
	var runs []run
	for _, row := range found.Rows {
		tenant, id := row.Keys[0], row.Keys[1]
		if id == "" {
			continue
		}
		if len(runs) == 0 || runs[len(runs)-1].ID != id || runs[len(runs)-1].Tenant != tenant {
			runs = append(runs, run{Tenant: tenant, ID: id})
		}
		last := &runs[len(runs)-1]
		last.Agents, last.Users = with(last.Agents, row.Keys[2]), with(last.Users, row.Keys[3])
		last.Add(row.Totals)
	}
	slices.SortFunc(runs, func(a, b run) int { return cmp.Or(b.LastSeen.Compare(a.LastSeen), cmp.Compare(a.ID, b.ID)) })
	return pageOf(runs, part), nil
}
