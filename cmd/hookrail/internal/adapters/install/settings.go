package install

import (
	"fmt"
	"slices"
	"time"

	"github.com/tailscale/hujson"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/adapters/hosts"
)

// margin lets a slow machine start the hook, and the hook print its own denial.
const margin = 5 * time.Second

// settings is a host's file, being edited.
type settings struct {
	*document
	format   hosts.Settings
	hook     Hook
	warnings []string
}

type group struct {
	Matcher string          `json:"matcher"`
	Hooks   []hosts.Handler `json:"hooks"`
}

func (s *settings) add() error {
	entry, err := s.entry()
	if err != nil {
		return err
	}
	root := node{value: &s.root}
	if s.format.Versioned {
		if _, err := s.ensure(root, "version", "1"); err != nil {
			return err
		}
	}
	hooks, err := s.ensure(root, "hooks", "{}")
	if err != nil {
		return err
	}
	for _, event := range s.hook.Host.Events {
		list, err := s.ensure(hooks, event, "[]")
		if err != nil {
			return err
		}
		// The entry keeps its place, as Codex ties its trust in each hook to a position.
		own := slices.IndexFunc(list.children(), s.isOnlyOurs)
		s.removeOurs(list, own)
		if own < 0 {
			s.append(list, "", entry)
		} else {
			s.set(list.children()[own], entry)
		}
	}
	s.warn()
	return nil
}

func (s *settings) entry() ([]byte, error) {
	command, err := s.hook.Command()
	if err != nil {
		return nil, err
	}
	h, unit := s.format.Handler, s.format.TimeoutUnit
	h.Command, h.Timeout = command, int64((s.hook.Deadline+margin+unit-1)/unit)
	if s.format.Matcher == "" {
		return marshal(h)
	}
	return marshal(group{Matcher: s.format.Matcher, Hooks: []hosts.Handler{h}})
}

func (s *settings) remove() error {
	root := node{value: &s.root}
	at, err := root.find("hooks")
	if at < 0 {
		return err
	}
	hooks := root.children()[at]
	removed := false
	for i, list := range slices.Backward(hooks.children()) {
		if s.removeOurs(list, -1) && list.isBare() {
			hooks.delete(i)
			removed = true
		}
	}
	// A host that asks for a version asks for "hooks" too.
	if removed && hooks.isBare() && !s.format.Versioned {
		root.delete(at)
	}
	return nil
}

// removeOurs takes the hook out of an event's list, all but the entry at keep.
func (s *settings) removeOurs(list node, keep int) (removed bool) {
	if list.value.Value.Kind() != '[' {
		return false
	}
	for i, entry := range slices.Backward(list.children()) {
		if i == keep {
			continue
		}
		if s.isOnlyOurs(entry) {
			list.delete(i)
			removed = true
		} else if handlers := entry.value.Find("/hooks"); handlers != nil {
			s.removeOurs(node{value: handlers}, -1)
		}
	}
	return removed
}

// isOnlyOurs reports whether entry is the hook, or a group that holds nothing else.
func (s *settings) isOnlyOurs(entry node) bool {
	if handlers := entry.value.Find("/hooks"); handlers != nil {
		children := node{value: handlers}.children()
		return len(children) > 0 && !slices.ContainsFunc(children, func(n node) bool { return !s.isOnlyOurs(n) })
	}
	return s.hook.isOurs(literal(entry.value.Find("/command")))
}

func (s *settings) warn() {
	if f := s.format; f.OffSwitch != "" && literal(s.root.Find(f.OffSwitch)) == f.OffValue {
		s.warnings = append(s.warnings, fmt.Sprintf("%s is %s in this file, so no hook runs", f.OffSwitch[1:], f.OffValue))
	}
	if s.mark != "" || !s.format.ReadsComments && !s.root.IsStandard() || s.hasTrailingComma() {
		s.warnings = append(s.warnings, "the file has a byte-order mark, a comment or a trailing comma that "+s.hook.Host.Name+
			" may not accept; if it cannot read the file, no hook runs")
	}
}

func literal(value *hujson.Value) string {
	if value != nil {
		if text, ok := value.Value.(hujson.Literal); ok {
			return text.String()
		}
	}
	return ""
}
