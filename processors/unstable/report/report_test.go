package report

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/internal/consume/index"
	"github.com/hookrail/hookrail/processors/internal/stream/streamtest"
)

func reportOf(t testing.TB, s *streamtest.Server, q Query) *Report {
	t.Helper()
	found, err := NewSource(s.JS, math.MaxInt, false).Report(t.Context(), q)
	require.NoError(t, err)
	return found
}

type edit = func(*bus.Record)

func record(point bus.Point, id, call string, edits ...edit) *bus.Record {
	r := &bus.Record{
		Time: time.Now(), Tenant: "acme", Agent: "bot", Point: point, Event: bus.EventRef{ID: id, Source: "/bot"}, CallID: call, Name: "m", Verdict: bus.Continue,
	}
	if point == bus.AfterModel {
		r.Result = &bus.RecordedResult{Usage: &bus.Usage{InputTokens: 30, OutputTokens: 5}, CostUSD: new(bus.USD(7))}
	}
	for _, edit := range edits {
		edit(r)
	}
	return r
}

func before(id string, edits ...edit) *bus.Record { return record(bus.BeforeModel, id, "c", edits...) }
func after(id string, edits ...edit) *bus.Record  { return record(bus.AfterModel, id, "c", edits...) }

func deny(code bus.Code) edit { return func(r *bus.Record) { r.Verdict, r.Code = bus.Deny, code } }
func pause(r *bus.Record)     { r.Verdict, r.Interrupt = bus.Handled, &bus.Interrupt{ID: "i"} }
func noCallID(r *bus.Record)  { r.CallID = "" }

func TestWhatCountsAsOneCall(t *testing.T) {
	s := streamtest.Start(t, 0)
	paid := func(calls, denied, results int64) Totals {
		return Totals{Calls: calls, Denied: denied, InputTokens: 30 * results, OutputTokens: 5 * results, CostUSD: bus.USD(7 * results)}
	}
	twice := record(bus.BeforeTool, "", "", deny(bus.CodeInvalidEvent))
	huge := func(r *bus.Record) { r.Result.Usage.InputTokens, *r.Result.CostUSD = math.MaxInt64, math.MaxInt64 }
	for name, c := range map[string]struct {
		records []*bus.Record
		want    Totals
	}{
		"before and after":        {[]*bus.Record{before("1"), after("2")}, paid(1, 0, 1)},
		"both with one id":        {[]*bus.Record{before("1"), after("1")}, paid(1, 0, 1)},
		"with no call id":         {[]*bus.Record{before("1", noCallID), after("2", noCallID)}, paid(1, 0, 1)},
		"only after events":       {[]*bus.Record{after("1"), after("2")}, paid(2, 0, 2)},
		"a call id used again":    {[]*bus.Record{before("1"), before("2"), after("3"), after("4")}, paid(2, 0, 2)},
		"an event id used again":  {[]*bus.Record{record(bus.AfterModel, "7", "a"), record(bus.AfterModel, "7", "b")}, paid(2, 0, 2)},
		"both sent twice":         {[]*bus.Record{before("1"), before("1"), after("2"), after("2")}, paid(1, 0, 1)},
		"approved after a wait":   {[]*bus.Record{before("1", pause), before("1", pause), before("1"), after("2")}, paid(1, 0, 1)},
		"declined after a wait":   {[]*bus.Record{before("1", pause), before("1", deny(bus.CodeApprovalDeclined)), before("1", deny(bus.CodeApprovalDeclined))}, paid(1, 1, 0)},
		"failed, then went on":    {[]*bus.Record{before("1", deny(bus.CodeHookTimeout)), before("1")}, paid(1, 0, 0)},
		"a late copy expired":     {[]*bus.Record{before("1"), after("2"), before("1", deny(bus.CodeExpired))}, paid(1, 0, 1)},
		"superseded by a denial":  {[]*bus.Record{before("1"), before("1", deny(bus.CodeAuditUnavailable), func(r *bus.Record) { r.Supersedes = "w-1" })}, paid(1, 1, 0)},
		"its result was withheld": {[]*bus.Record{before("1"), after("2", deny(bus.CodePolicy))}, paid(1, 1, 1)},
		"stored twice with no id": {[]*bus.Record{twice, twice}, paid(1, 1, 0)},
		"with no price": {
			[]*bus.Record{after("1", func(r *bus.Record) { r.Result.CostUSD = nil }), after("1")},
			Totals{Calls: 1, InputTokens: 30, OutputTokens: 5, UnpricedCalls: 1},
		},
		"absurd usage": {[]*bus.Record{after("1", huge), after("2", huge)}, Totals{Calls: 2, InputTokens: math.MaxInt64, OutputTokens: 10, CostUSD: math.MaxInt64}},
	} {
		tenant := strings.NewReplacer(" ", "-", ",", "").Replace(name)
		for _, r := range c.records {
			r.Tenant = tenant
		}
		s.Store(c.records...)
		total := reportOf(t, s, Query{Tenants: []string{tenant}}).Total
		assert.Equal(t, total, chartsOf(t, s, tenant).Total.Totals, name)
		total.LastSeen = time.Time{}
		assert.Equal(t, c.want, total, name)
	}
}

func TestReportsOfPartsAddUp(t *testing.T) {
	s := streamtest.Start(t, 0)
	cut := time.Now().Add(-time.Minute)
	early := func(r *bus.Record) { r.Time = cut.Add(-time.Second) }
	s.Store(before("1", early), after("2", early), after("2", deny(bus.CodeExpired)), before("3", early), after("4"))
	for _, halves := range [][2]audit.Filter{{{Until: cut}, {Since: cut}}, {{Verdict: bus.Continue}, {Verdict: bus.Deny}}} {
		total := reportOf(t, s, Query{Filter: halves[0]}).Total
		total.Add(reportOf(t, s, Query{Filter: halves[1]}).Total)
		assert.Equal(t, []int64{2, 14}, []int64{total.Calls, int64(total.CostUSD)})
	}
}

func TestGroupings(t *testing.T) {
	s := streamtest.Start(t, 0)
	at := time.Date(2026, 3, 1, 23, 59, 59, 0, time.UTC)
	s.Store(
		record(bus.BeforeTool, "1", "", func(r *bus.Record) { r.Time, r.Name, r.Tenant = at.Add(time.Second), "search", "globex" }),
		after("2", func(r *bus.Record) {
			r.Time, r.Run, r.Fields = at, bus.Run{ID: "r", User: "u"}, map[string]bus.JSON{"team": bus.String(`a"b`), "n": bus.JSON("12")}
		}))
	s.StoreText(bus.AuditSubject("acme", "bot", bus.BeforeTool), "not JSON")
	query := Query{By: []string{"tenant", "agent", "user", "run", "model", "tool", "day", "fields.team", "fields.n"}}
	found := reportOf(t, s, query)
	assert.Equal(t, []Row{
		{[]string{"acme", "bot", "u", "r", "m", "", "2026-03-01", `a"b`, "12"}, Totals{Calls: 1, InputTokens: 30, OutputTokens: 5, CostUSD: 7, LastSeen: at}},
		{[]string{"globex", "bot", "", "", "", "search", "2026-03-02", "", ""}, Totals{Calls: 1, LastSeen: at.Add(time.Second)}},
	}, found.Rows)
	assert.Equal(t, 1, found.Unreadable)
	query.Tenants = []string{"globex", "initech"}
	assert.Equal(t, found.Rows[1:], reportOf(t, s, query).Rows)
	for _, by := range [][]string{{"colour"}, {"fields."}, {"user", "user"}} {
		assert.Error(t, (&Query{By: by}).Check())
	}
}

func TestAnEventIsForgottenAfterTheWindow(t *testing.T) {
	c := counter{cells: make([]cell, 1)}
	for _, seq := range []uint64{1, repeatWindow + 1, 2*repeatWindow + 2} {
		c.add(&index.Fact{Seq: seq, Event: 1, Point: bus.AfterModel, HasResult: true, Cost: 1}, true, 0)
	}
	assert.EqualValues(t, 2, c.cells[0].sums.CostUSD)
	c.add(&index.Fact{Seq: 4 * repeatWindow, Event: 2}, true, 0)
	assert.Len(t, c.events, 1)
}

func chartsOf(t *testing.T, s *streamtest.Server, tenants ...string) *Charts {
	charts, err := NewSource(s.JS, math.MaxInt, false).Charts(t.Context(), Period{time.Minute, 60}, time.Now(), tenants)
	require.NoError(t, err)
	return charts
}

func TestCharts(t *testing.T) {
	s := streamtest.Start(t, 0)
	named := func(name string) edit { return func(r *bus.Record) { r.Name = name } }
	shadowed := func(config string) edit {
		return func(r *bus.Record) {
			r.Config, r.Hooks = config, []bus.HookRun{{Name: "new", Shadow: true, Outcome: bus.OutcomeDeny, DurationUS: 4, Reason: config}}
		}
	}
	for i := range 100 {
		s.Store(before(fmt.Sprint("early-", i), named(fmt.Sprint("tool-", i)), deny(bus.CodePolicy)))
	}
	s.Store(before("a", named("late"), deny(bus.CodePolicy)), before("b", named("late"), deny(bus.CodeHookTimeout)),
		before("c", pause, shadowed("v1")), before("c", pause, shadowed("v1")), before("d", shadowed("v2")), after("e", shadowed("v2")),
		before("f", func(r *bus.Record) { r.Time = r.Time.Add(-2 * time.Hour) }))
	unrecorded := (&bus.Op{Kind: bus.OpUnrecorded, ID: "u", Time: time.Now(), Data: bus.JSON(`{"counts":[{"count":9}]}`)}).Encode()
	s.StoreText(unrecorded.Subject, string(unrecorded.Data))
	s.StoreText(unrecorded.Subject, string(unrecorded.Data))

	charts := chartsOf(t, s)
	total := charts.Total
	assert.Equal(t, []int64{104, 102, 1, 1, 9}, []int64{total.Calls, total.Denied, total.Faults, total.Paused, total.Unrecorded})
	assert.EqualValues(t, 104, charts.Points[58].Calls+charts.Points[59].Calls)
	assert.Equal(t, Rank{"late", 2}, charts.DeniedCalls[0])
	assert.Equal(t, []Rank{{"policy", 101}, {"hook_timeout", 1}}, charts.DeniedBy)
	assert.Equal(t, []Rank{{"acme/bot", 35}}, charts.Consumers)
	require.Len(t, charts.Hooks, 2)
	for i, config := range []string{"v1", "v2"} {
		hook := charts.Hooks[i]
		assert.Equal(t, []any{config, int64(i + 1), i + 1, config}, []any{hook.Config, hook.Denied, len(hook.Examples), hook.Examples[0].Reason})
	}
}

func TestQuantilesAreWithinFivePercent(t *testing.T) {
	var h histogram
	assert.Zero(t, h.quantile(0.5))
	for microseconds := range int64(10_000) {
		h[binOf(microseconds)]++
	}
	h[binOf(math.MaxInt64)]++
	assert.InEpsilon(t, 5000, h.quantile(0.5), 0.05)
	assert.InEpsilon(t, 9900, h.quantile(0.99), 0.05)
}
