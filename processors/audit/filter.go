package audit

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/consume/index"
)

// Filter selects entries. Each member that is set must match; the zero value selects every record.
type Filter struct {
	Tenant string
	Agent  string
	Point  bus.Point
	// User and Run are the run's user and id.
	User string
	Run  string
	// Call is a call's id, or the id of an event that has none.
	Call string
	// Tool and Model are globs, in which * matches any characters.
	Tool    string
	Model   string
	Verdict bus.Verdict
	Code    bus.Code
	// Hook is the hook that settled the call.
	Hook string
	// Acted is a hook that settled the call, changed it or failed, in shadow mode too.
	Acted string
	// Since is inclusive and Until exclusive. They are held against Entry.Time.
	Since time.Time
	Until time.Time

	// Ops adds operators' actions and counts of unrecorded calls. One is left
	// out if the filter asks for something that it does not name, such as a tool.
	Ops bool
}

// clockSkew is how far a worker's clock may run ahead of the server's before Since misses its records.
const clockSkew = time.Minute

// Check returns an error if the filter could match nothing because a value is not valid.
func (f *Filter) Check() error {
	for _, name := range []string{f.Tenant, f.Agent} {
		if err := bus.CheckName(cmp.Or(name, "any")); err != nil {
			return err
		}
	}
	switch {
	case f.Point != "" && !f.Point.IsValid():
		return fmt.Errorf("the point %q is not one of %v", f.Point, bus.Points())
	case !slices.Contains([]bus.Verdict{"", bus.Continue, bus.Handled, bus.Deny}, f.Verdict):
		return fmt.Errorf("the verdict %q is not continue, handled or deny", f.Verdict)
	case !f.Until.IsZero() && f.Until.Before(f.Since):
		return fmt.Errorf("until (%s) is before since (%s)", f.Until.Format(time.RFC3339), f.Since.Format(time.RFC3339))
	}
	return nil
}

// subjects lets the server do what filtering it can. None means all.
func (f *Filter) subjects() []string {
	if f.Tenant == "" && f.Agent == "" && f.Point == "" {
		return nil
	}
	records := bus.AuditSubject(cmp.Or(f.Tenant, "*"), cmp.Or(f.Agent, "*"), cmp.Or(f.Point, "*"))
	if f.Ops {
		return []string{records, opsPrefix + bus.OpAction, opsPrefix + bus.OpAction + ".*", opsPrefix + bus.OpUnrecorded}
	}
	return []string{records}
}

// isNarrowed reports whether the index can rule out more than the start of the stream.
func (f *Filter) isNarrowed() bool { return *f != Filter{Since: f.Since, Ops: f.Ops} }

// sieve is a filter made ready for many messages.
type sieve struct {
	*index.Matcher
	fact index.Fact
	// needles are texts that every matching record holds. Looking for them is far cheaper than decoding.
	needles [][]byte
}

func newSieve(f Filter) *sieve {
	s := &sieve{Matcher: index.NewMatcher(index.Filter(f))}
	mayBeEscaped := func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`*"\/<>&`, r) }
	for _, value := range []string{f.Call, f.Run, f.User, f.Tool, f.Model, f.Hook, f.Acted, string(f.Code), string(f.Verdict), f.Agent, f.Tenant, string(f.Point)} {
		for _, part := range strings.FieldsFunc(value, mayBeEscaped) {
			s.needles = append(s.needles, []byte(part))
		}
	}
	return s
}

// pick decodes a message if it is selected. An error means that it might be, but cannot be read.
func (s *sieve) pick(m *message) (Entry, bool, error) {
	if m.isOp() && (!s.Ops || m.subject == checkpointSubject) {
		return Entry{}, false, nil
	}
	for _, needle := range s.needles {
		if !bytes.Contains(m.data, needle) {
			return Entry{}, false, nil
		}
	}
	entry, known, err := m.decode()
	if !known {
		return Entry{}, false, err
	}
	if at := entry.Time(); at.Before(s.Since) || (!s.Until.IsZero() && !at.Before(s.Until)) {
		return Entry{}, false, nil
	}
	if entry.Record != nil {
		return entry, s.selectsRecord(entry.Record), nil
	}
	return entry, s.selectsOp(&entry), nil
}

func (s *sieve) selectsRecord(r *bus.Record) bool {
	s.fact.SetRecord(r)
	return s.MatchesCaller(&s.fact) && s.MatchesDecision(&s.fact)
}

func (s *sieve) selectsOp(entry *Entry) bool {
	if s.Point != "" || s.Call != "" || s.Tool != "" || s.Model != "" || s.Verdict != "" || s.Code != "" {
		return false
	}
	if a := entry.Action(); a != nil {
		return allows(s.Tenant, a.Tenant) && allows(s.Agent, a.Agent) && allows(s.Run, a.Run) && allows(s.User, index.UserOf(a)) &&
			allows(s.Hook, a.Hook) && allows(s.Acted, a.Hook)
	}
	u := entry.Unrecorded()
	return u != nil && s.Agent == "" && s.Run == "" && s.User == "" && s.Hook == "" && s.Acted == "" &&
		(!u.UncleanSince.IsZero() || slices.ContainsFunc(u.Counts, func(c bus.UnrecordedCount) bool { return allows(s.Tenant, c.Tenant) }))
}

func allows[T ~string](wanted, got T) bool { return wanted == "" || wanted == got }
