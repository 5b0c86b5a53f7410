package report

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/internal/consume/index"
)

const (
	// Groupings names what a report can group by.
	Groupings = "tenant, agent, user, run, model, tool, day or fields.NAME"

	maxGroupings = 16
)

// Query asks for a report.
type Query struct {
	audit.Filter
	// Tenants, unless it is empty, leaves out all others.
	Tenants []string
	// By holds some of Groupings. With none there is one row.
	By []string
}

// Report has its rows by day if it groups so, and else the costliest first.
type Report struct {
	Rows  []Row  `json:"rows"`
	Total Totals `json:"total"`
	// Unreadable counts the messages that could not be decoded.
	Unreadable int `json:"unreadable"`
}

// Row is one group.
type Row struct {
	// Keys has a value for each of Query.By. It is empty where the calls have none.
	Keys []string `json:"keys"`
	Totals
}

// column returns a fact's value for one grouping.
type column func(*index.Fact) string

func columnOf(name string) column {
	nameIf := func(applies bool, f *index.Fact) string {
		if applies {
			return f.Name
		}
		return ""
	}
	if field, isField := strings.CutPrefix(name, "fields."); isField && field != "" {
		return func(f *index.Fact) string {
			if at := slices.IndexFunc(f.Fields, func(held index.Field) bool { return held.Name == field }); at >= 0 {
				return f.Fields[at].Text
			}
			return ""
		}
	}
	return map[string]column{
		"tenant": func(f *index.Fact) string { return f.Tenant },
		"agent":  func(f *index.Fact) string { return f.Agent },
		"user":   func(f *index.Fact) string { return f.User },
		"run":    func(f *index.Fact) string { return f.Run },
		"model":  func(f *index.Fact) string { return nameIf(f.Point.IsModel(), f) },
		"tool":   func(f *index.Fact) string { return nameIf(f.Point.IsTool(), f) },
		"day":    dayColumn(),
	}[name]
}

// dayColumn gives the date in UTC. It keeps the last one, as formatting would take most of a report's time.
func dayColumn() column {
	var day int64
	var text string
	return func(f *index.Fact) string {
		if now := f.Time / (24 * time.Hour).Microseconds(); now != day || text == "" {
			day, text = now, time.UnixMicro(f.Time).UTC().Format(time.DateOnly)
		}
		return text
	}
}

// Check returns an error that names what is wrong with the query.
func (q *Query) Check() error {
	if len(q.By) > maxGroupings {
		return fmt.Errorf("a report can have %d groupings at most", maxGroupings)
	}
	for i, name := range q.By {
		if columnOf(name) == nil {
			return fmt.Errorf("the grouping %q is not one of %s", name, Groupings)
		}
		if slices.Contains(q.By[:i], name) {
			return fmt.Errorf("the grouping %q is given twice", name)
		}
	}
	return q.Filter.Check()
}

// Report counts the calls that the query selects, up to the present end of the stream.
func (s *Source) Report(ctx context.Context, q Query) (*Report, error) {
	if err := q.Check(); err != nil {
		return nil, err
	}
	var t table
	for _, name := range q.By {
		t.columns = append(t.columns, columnOf(name))
	}
	cells, unreadable, err := s.count(ctx, scope{q.Filter, q.Tenants}, &t)
	if err != nil {
		return nil, err
	}
	r := &Report{Rows: t.rows, Unreadable: unreadable}
	for i := range cells {
		r.Rows[i].Totals = cells[i].totals()
		r.Total.Add(r.Rows[i].Totals)
	}
	day := slices.Index(q.By, "day")
	slices.SortFunc(r.Rows, func(a, b Row) int {
		if day >= 0 && a.Keys[day] != b.Keys[day] {
			return cmp.Compare(a.Keys[day], b.Keys[day])
		}
		return cmp.Or(cmp.Compare(b.CostUSD, a.CostUSD), cmp.Compare(b.Calls, a.Calls), slices.Compare(a.Keys, b.Keys))
	})
	return r, nil
}

// table is the grouping of a report.
type table struct {
	columns []column
	rows    []Row
}

func (t *table) appendKey(key []byte, f *index.Fact) []byte {
	for _, valueOf := range t.columns {
		key = appendText(key, valueOf(f))
	}
	return key
}

func appendText(key []byte, text string) []byte {
	return append(binary.AppendUvarint(key, uint64(len(text))), text...)
}

func (t *table) newCell(f *index.Fact) {
	keys := make([]string, len(t.columns))
	for i, valueOf := range t.columns {
		keys[i] = valueOf(f)
	}
	t.rows = append(t.rows, Row{Keys: keys})
}

func (*table) observe(*index.Fact, bool) {}
