// Package hosts answers the hook events of coding agents. An adapter for each
// host reads its event as a Hookrail one, and words the decision in its terms.
//
// Every host lets a call through when its hook fails, so nothing here returns an
// error to the caller: a failure is answered as a denial.
package hosts

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// all lists the hosts. Everything else about one is in its own file.
var all = []*Host{
	claudeCode,
	codex,
	gemini,
	cursor,
}

// Host is a coding agent that runs the hook.
type Host struct {
	// Name is what the command line calls it.
	Name string
	// Events are those before and after a tool call, for which the hook is installed.
	Events   []string
	Settings Settings

	adapter
	// moreEvents are answered too, if a user adds the hook for them.
	moreEvents []string
	// ignoredEvents hold a tool call, but one that another event decides.
	ignoredEvents []string
	// alsoRuns is a host whose hooks this one runs too, with events that have the member signature.
	alsoRuns  *Host
	signature string
}

func (h *Host) answers(event string) bool {
	return slices.Contains(h.Events, event) || slices.Contains(h.moreEvents, event)
}

// Names lists the hosts.
func Names() (names []string) {
	for _, host := range all {
		names = append(names, host.Name)
	}
	return names
}

// Named returns a host.
func Named(name string) (*Host, error) {
	if at := slices.Index(Names(), name); at >= 0 {
		return all[at], nil
	}
	return nil, errors.New("the host must be one of " + strings.Join(Names(), ", "))
}

// adapter is one host's contract. Its answers are the JSON to print.
type adapter interface {
	// read returns nil for an event that is no call.
	read(in *input) (*toolCall, error)
	// deny stops a call that has not run.
	deny(c *toolCall, reason string) bus.JSON
	// rewrite makes a call run with other arguments, which are in the host's own names.
	rewrite(c *toolCall, args bus.JSON) (bus.JSON, error)
	// replace makes the model read result in place of the call's own.
	replace(c *toolCall, result bus.Result) bus.JSON
	// withhold makes the model read text in place of the call's result, as far as c.Observe allows.
	withhold(c *toolCall, text string) bus.JSON
}

// noObjection leaves the host's own permission checks in place, which "allow" may not.
const noObjection = "{}"

// input holds the members of an event on which most hosts agree.
type input struct {
	Event     string   `json:"hook_event_name"`
	Session   string   `json:"session_id"`
	Subagent  string   `json:"agent_id"`
	Cwd       string   `json:"cwd"`
	ToolName  string   `json:"tool_name"`
	ToolInput bus.JSON `json:"tool_input"`
	ToolUseID string   `json:"tool_use_id"`

	ToolResponse bus.JSON `json:"tool_response"`
	Error        bus.JSON `json:"error"`
	DurationMS   float64  `json:"duration_ms"`

	text []byte
}

// decode reads the event into members, which are those of input or a host's own.
func decode[Members any](text []byte, members *Members) error {
	if err := json.Unmarshal(text, members, asWritten, jsontext.AllowDuplicateNames(true)); err != nil {
		return unreadable(cmp.Or(bus.CheckJSON(text), wrongType(err)))
	}
	return nil
}

func unreadable(err error) error { return fmt.Errorf("the host's event cannot be read: %w", err) }

// toolCall is a tool event of a host.
type toolCall struct {
	bus.Event
	host *Host
	in   *input
	// renamed holds the arguments that have another name for the hooks.
	renamed []rename
	// unreadable says why the files that it names could not all be listed.
	unreadable error
}

// newCall starts from the members that most hosts share.
func newCall(in *input, point bus.Point) *toolCall {
	c := &toolCall{in: in}
	c.Point, c.CallID = point, in.ToolUseID
	c.Run = bus.Run{Session: in.Session, Thread: in.Subagent, Cwd: in.Cwd}
	c.Tool = bus.Tool{Name: in.ToolName, Args: in.ToolInput}
	return c
}

// JavaScript hosts cut strings in the middle of an emoji.
var asWritten = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))

// parse reads a host's event. It returns no call for an event that is not a
// tool's. With an error it returns the call if it could tell what event this is.
func parse(name string, text []byte) (*toolCall, error) {
	host, err := Named(name)
	if err != nil {
		return nil, err
	}
	// Cursor on Windows sends one or two byte-order marks.
	text = bytes.TrimLeft(text, "\ufeff \t\r\n")
	if len(text) == 0 {
		return nil, errors.New("standard input is empty; it should hold the host's event as JSON")
	}
	in := &input{text: text}
	if err := decode(text, in); err != nil {
		return nil, err
	}
	for _, other := range all {
		if other.alsoRuns == host && !host.answers(in.Event) && rawjson.Get(text, other.signature) != nil {
			host = other
		}
	}
	c, err := read(host, in)
	if flaw := bus.CheckJSON(text); flaw != nil {
		return c, unreadable(flaw)
	}
	return c, err
}

func read(host *Host, in *input) (*toolCall, error) {
	if !host.answers(in.Event) {
		return nil, checkOtherEvent(host, in)
	}
	c, err := host.read(in)
	if c == nil {
		return nil, err
	}
	c.host = host
	switch {
	case c.Tool.Name == "":
		return c, errors.New("the host's event has no tool_name")
	case c.Point == bus.BeforeTool && c.Tool.Args == nil:
		return c, errors.New("the host's event has no tool_input")
	case c.Point == bus.BeforeTool && c.Tool.Annotations.Kind == kindShell && !rawjson.IsString(rawjson.Get(c.Tool.Args, "command")):
		return c, errors.New("the host's shell call has no command")
	}
	return c, c.unreadable
}

// checkOtherEvent keeps a hook from passing every call when it was installed for
// the wrong host, or the host has renamed its events.
func checkOtherEvent(host *Host, in *input) error {
	event := in.Event
	if event == "" {
		return errors.New("the host's event has no hook_event_name")
	}
	for _, other := range all {
		if other.answers(event) {
			return fmt.Errorf("%s is an event of %s, and the hook was started for %s", event, other.Name, host.Name)
		}
	}
	if in.ToolInput != nil && !slices.Contains(host.ignoredEvents, event) {
		return errors.New("the host's event holds a tool call, and its hook_event_name is not known")
	}
	return nil
}

// wrongType names the member without quoting its value.
func wrongType(err error) error {
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && semantic.JSONPointer != "" {
		return fmt.Errorf("%s has the wrong type", strings.TrimPrefix(string(semantic.JSONPointer), "/"))
	}
	return errors.New("it is not a JSON object")
}
