package index

import (
	"math"
	"slices"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/match"
)

// Filter has the members of audit.Filter, which converts to it.
type Filter struct {
	Tenant  string
	Agent   string
	Point   bus.Point
	User    string
	Run     string
	Call    string
	Tool    string
	Model   string
	Verdict bus.Verdict
	Code    bus.Code
	Hook    string
	Acted   string
	Since   time.Time
	Until   time.Time
	Ops     bool
}

// Matcher is a filter made ready for many facts.
type Matcher struct {
	Filter
	call         uint64
	since, until int64
	// key is that of the narrowest id in the filter, or zero.
	key uint64
}

func NewMatcher(f Filter) *Matcher {
	m := &Matcher{Filter: f, call: callKey(f.Call), since: math.MinInt64, until: math.MaxInt64}
	if !f.Since.IsZero() {
		m.since = f.Since.UnixMicro()
	}
	if !f.Until.IsZero() {
		m.until = f.Until.UnixMicro()
	}
	switch {
	case f.Call != "":
		m.key = m.call
	case f.Run != "":
		m.key = runKey(f.Run)
	case f.User != "":
		m.key = userKey(f.User)
	}
	return m
}

// HasKey reports whether the filter names a run, a user or a call.
func (m *Matcher) HasKey() bool { return m.key != 0 }

func (m *Matcher) IsEarly(f *Fact) bool { return f.Time < m.since }
func (m *Matcher) IsLate(f *Fact) bool  { return f.Time >= m.until }

// MatchesCaller holds a record against the part of the filter in which an event's repeats cannot differ.
func (m *Matcher) MatchesCaller(f *Fact) bool {
	return allows(m.Run, f.Run) && allows(m.User, f.User) && (m.Call == "" || m.call == f.Call) && allows(m.Tenant, f.Tenant) && allows(m.Agent, f.Agent)
}

// MatchesDecision holds a record against the rest, but for the times.
func (m *Matcher) MatchesDecision(f *Fact) bool {
	return allows(m.Point, f.Point) && allows(m.Verdict, f.Verdict) && allows(m.Code, f.Code) && allows(m.Hook, f.Hook) &&
		(m.Tool == "" || (f.Point.IsTool() && match.Glob(m.Tool, f.Name))) &&
		(m.Model == "" || (f.Point.IsModel() && match.Glob(m.Model, f.Name))) &&
		(m.Acted == "" || m.Acted == f.Hook || slices.ContainsFunc(f.Hooks, func(h HookRun) bool { return h.Name == m.Acted && h.Acted() }))
}

// mayMatch errs towards yes, as the message itself has the last word. Times in facts are rounded down.
func (m *Matcher) mayMatch(f *Fact) bool {
	switch {
	case m.IsEarly(f) || f.Time > m.until:
		return false
	case f.Kind == Record:
		return m.MatchesCaller(f) && m.MatchesDecision(f)
	}
	return f.Kind == Unreadable || (m.Ops && m.Call == "" && allows(m.Run, f.Run) && allows(m.User, f.User))
}

func allows[T ~string](wanted, got T) bool { return wanted == "" || wanted == got }
