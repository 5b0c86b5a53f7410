package cases

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
	"github.com/hookrail/hookrail/processors/internal/lang/suggest"
	"github.com/hookrail/hookrail/processors/internal/policy/trial"
)

type expectation struct {
	Verdict bus.Verdict         `yaml:"verdict" enum:"continue,handled,deny"`
	Code    bus.Code            `yaml:"code" enum:"policy,token_limit,budget,approval_declined,invalid_event,too_large,hook_error,hook_timeout"`
	Hook    string              `yaml:"hook"`
	Reason  string              `yaml:"reason"`
	Paused  *bool               `yaml:"paused"`
	Output  bus.JSON            `yaml:"output"`
	Changes map[string]bus.JSON `yaml:"changes"`
	Hooks   map[string]string   `yaml:"hooks"`
}

var (
	changeable = []string{"tool.args", "model.prompt", "handoff.target", "handoff.reason", "handoff.context", "result.output", "result.error", "extra"}
	outcomes   = []string{"continue", "deny", "handled", "paused", "error", "timeout", "skipped"}
)

func keysOf(path string) []string {
	return strings.Split(strings.NewReplacer("[", ".", "]", "").Replace(path), ".")
}

func (e *expectation) parse(hooks []string) error {
	if e.Reason = strings.TrimSpace(e.Reason); len(e.Hooks) == 0 {
		e.Hooks = nil
	}
	if err := checkHookName(e.Hook, hooks); e.Hook != "" && err != nil {
		return err
	}
	for name, outcome := range e.Hooks {
		if err := checkHookName(name, hooks); err != nil {
			return err
		}
		if e.Hooks[name] = strings.ToLower(outcome); !slices.Contains(outcomes, e.Hooks[name]) {
			return fmt.Errorf("a hook's outcome must be one of %s", strings.Join(outcomes, ", "))
		}
	}
	// {tool: {args: …}} is how a decision writes it.
	for _, member := range []string{"tool", "model", "handoff", "result"} {
		for child := range rawjson.Children(e.Changes[member]) {
			e.Changes[member+"."+child.Name] = child.Value
			delete(e.Changes, member)
		}
	}
	for path := range e.Changes {
		keys := keysOf(path)
		if keys[0] != "extra" && (len(keys) < 2 || membersOf(reflect.TypeFor[bus.Data]())[keys[0]] == nil) {
			return fmt.Errorf("%q is not a path in an event; %s", path, suggest.Nearest(path, changeable))
		}
	}
	return nil
}

// differences collects how a decision is not the one expected.
type differences []string

func (d *differences) add(what, want, got string) {
	*d = append(*d, fmt.Sprintf("%s: expected %s, got %s", what, want, got))
}

func (d *differences) text(what, want, got string) {
	if want != "" && want != got {
		d.add(what, want, orNone(got))
	}
}

// value names the innermost places at which two values differ.
func (d *differences) value(path string, want, got bus.JSON) {
	switch kind := rawjson.Kind(want); {
	case rawjson.Equal(want, got):
	case kind == rawjson.Kind(got) && (kind == '{' || kind == '['):
		wanted, found := rawjson.ByName(want), rawjson.ByName(got)
		all := maps.Clone(wanted)
		maps.Copy(all, found)
		for _, name := range slices.Sorted(maps.Keys(all)) {
			d.value(path+"."+name, wanted[name], found[name])
		}
	default:
		d.add(path, excerpt(want, got), excerpt(got, want))
	}
}

func orNone(text string) string { return cmp.Or(text, "none") }

// excerpt shows a value, or, of a long one, the place where it parts from other.
func excerpt(value, other bus.JSON) string {
	const before, width = 40, 200
	if len(value) <= width {
		return orNone(string(value))
	}
	same := 0
	for same < min(len(value), len(other)) && value[same] == other[same] {
		same++
	}
	start := max(0, same-before)
	text := strings.ToValidUTF8(string(value[start:min(start+width, len(value))]), "")
	if start > 0 {
		text = "…" + text
	}
	if start+width < len(value) {
		text += "…"
	}
	return text
}

func (e *expectation) compare(ran *trial.Result, stubs map[string]processors.Hook) []string {
	var found differences
	d := &ran.Decision
	found.text("verdict", string(e.Verdict), string(d.Verdict))
	found.text("code", string(e.Code), string(d.Code))
	found.text("hook", e.Hook, d.Hook)
	if !strings.Contains(d.Reason, e.Reason) {
		found.add("reason", fmt.Sprintf("it to hold %q", e.Reason), fmt.Sprintf("%q", d.Reason))
	}
	if e.Paused != nil {
		found.text("paused", fmt.Sprint(*e.Paused), fmt.Sprint(d.Interrupt != nil))
	}
	if e.Output != nil {
		found.value("output", e.Output, cmp.Or(d.Result, &bus.Answer{}).Output)
	}
	if e.Changes != nil {
		e.compareChanges(&found, ran)
	}
	for _, run := range d.Explain {
		found.text("hook "+run.Name, e.Hooks[run.Name], string(run.Outcome))
	}
	// A broken rule denies too, and must not pass for one that works.
	_, isStubbed := stubs[d.Hook]
	if (d.Code == bus.CodeHookError || d.Code == bus.CodeHookTimeout || d.Code == bus.CodeInvalidEvent) && e.Code == "" && e.Hooks[d.Hook] == "" && !isStubbed {
		found = append(found, d.Reason+" Mend the hook, give it a stub, or expect the code "+string(d.Code)+".")
	}
	return found
}

// compareChanges checks the listed paths, and that no part without one has changed.
func (e *expectation) compareChanges(found *differences, ran *trial.Result) {
	d := &ran.Decision
	if d.Verdict == bus.Deny || d.Interrupt != nil {
		if len(e.Changes) > 0 || (e.Verdict == "" && e.Code == "" && e.Hook == "" && e.Paused == nil) {
			found.add("changes", "a call that goes on", "a denial or a pause")
		}
		return
	}
	// Both events came through the codec, so they can be encoded.
	before, _ := ran.Before.EncodeData()
	after, _ := ran.After.EncodeData()
	listed := slices.Sorted(maps.Keys(e.Changes))
	for _, path := range listed {
		found.value(path, e.Changes[path], rawjson.Get(after, keysOf(path)...))
	}
	for _, part := range changeable {
		keys := keysOf(part)
		if !slices.ContainsFunc(listed, func(path string) bool { return expr.Overlap(keys, keysOf(path)) }) {
			found.value("unexpected change of "+part, rawjson.Get(before, keys...), rawjson.Get(after, keys...))
		}
	}
}
