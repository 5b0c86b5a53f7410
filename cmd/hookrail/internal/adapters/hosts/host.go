// Package hosts answers the hook events of coding agents. An adapter for each
// host reads its event as a Hookrail one, and words the decision in its terms.
//
// Every host lets a call through when its hook fails, so nothing here returns an
// error to the caller: a failure is answered as a denial.
package hosts

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// The hosts, by the names that the command line uses.
const (
	ClaudeCode = "claude-code"
	Codex      = "codex"
	Gemini     = "gemini"
	Cursor     = "cursor"
)

// Names lists the hosts.
func Names() []string { return []string{ClaudeCode, Codex, Gemini, Cursor} }

// ErrUnknownHost says that a name is not among Names.
var ErrUnknownHost = errors.New("the host must be claude-code, codex, gemini or cursor")

// adapter is one host's contract. Its answers are the JSON to print.
type adapter interface {
	// events names the host's events before and after a tool call.
	events() []string
	// read returns nil for an event that is no call.
	read(in *input) *call
	// deny stops a call that has not run.
	deny(reason string) bus.JSON
	// rewrite makes a call run with other arguments, which are in the host's own names.
	rewrite(c *call, args bus.JSON) (bus.JSON, error)
	// replace makes the model read result in place of the call's own.
	replace(c *call, result bus.Result) bus.JSON
	// withhold makes the model read text in place of the call's result, as far as c.Observe allows.
	withhold(c *call, text string) bus.JSON
}

func adapterFor(host string) adapter {
	switch host {
	case ClaudeCode:
		return claudeCode{}
	case Codex:
		return codex{}
	case Gemini:
		return gemini{}
	case Cursor:
		return cursor{}
	}
	return nil
}

// noObjection leaves the host's own permission checks in place, which "allow" may not.
const noObjection = "{}"

// input holds what is read of any host's event. The hosts agree on most names.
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

	MCP struct {
		Server string `json:"server_name"`
		Tool   string `json:"tool_name"`
	} `json:"mcp_context"`

	cursorInput
}

// call is a tool event of a host.
type call struct {
	bus.Event
	host    string
	adapter adapter
	in      *input
	// renamed holds the arguments that have another name for the hooks.
	renamed []rename
}

// newCall starts from the members that most hosts share.
func newCall(in *input, point bus.Point) *call {
	c := &call{in: in}
	c.Point, c.CallID = point, in.ToolUseID
	c.Run = bus.Run{Session: in.Session, Thread: in.Subagent, Cwd: in.Cwd}
	c.Tool = bus.Tool{Name: in.ToolName, Args: in.ToolInput}
	return c
}

// JavaScript hosts cut strings in the middle of an emoji.
var asWritten = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))

// parse reads a host's event. It returns no call for an event that is not a
// tool's. With an error it returns the call if it could tell what event this is.
func parse(host string, text []byte) (*call, error) {
	if adapterFor(host) == nil {
		return nil, ErrUnknownHost
	}
	// Cursor on Windows sends one or two byte-order marks.
	text = bytes.TrimLeft(text, "\ufeff \t\r\n")
	if len(text) == 0 {
		return nil, errors.New("standard input is empty; it should hold the host's event as JSON")
	}
	flaw := bus.CheckJSON(text)
	in := new(input)
	if err := json.Unmarshal(text, in, asWritten, jsontext.AllowDuplicateNames(true)); err != nil {
		if flaw == nil {
			flaw = wrongType(err)
		}
		return nil, fmt.Errorf("the host's event cannot be read: %w", flaw)
	}
	// Cursor also runs the hooks in Claude Code's settings, with events of its own.
	if host == ClaudeCode && in.CursorVersion != "" && !slices.Contains(claudeCode{}.events(), in.Event) {
		host = Cursor
	}
	c, err := read(host, in)
	if flaw != nil {
		return c, fmt.Errorf("the host's event cannot be read: %w", flaw)
	}
	return c, err
}

func read(host string, in *input) (*call, error) {
	own := adapterFor(host)
	if !slices.Contains(own.events(), in.Event) {
		return nil, checkOtherEvent(host, in)
	}
	c := own.read(in)
	if c == nil {
		return nil, nil
	}
	c.host, c.adapter = host, own
	switch {
	case c.Tool.Name == "":
		return c, errors.New("the host's event has no tool_name")
	case c.Point == bus.BeforeTool && c.Tool.Args == nil:
		return c, errors.New("the host's event has no tool_input")
	case c.Point == bus.BeforeTool && c.Tool.Annotations.Kind == kindShell && !rawjson.IsString(rawjson.Get(c.Tool.Args, "command")):
		return c, errors.New("the host's shell call has no command")
	}
	return c, nil
}

// checkOtherEvent keeps a hook from passing every call when it was installed for
// the wrong host, or the host has renamed its events.
func checkOtherEvent(host string, in *input) error {
	event := in.Event
	if event == "" {
		return errors.New("the host's event has no hook_event_name")
	}
	for _, other := range Names() {
		if slices.Contains(adapterFor(other).events(), event) {
			return fmt.Errorf("%s is an event of %s, and the hook was started for %s", event, other, host)
		}
	}
	if in.ToolInput != nil && event != "PermissionRequest" && event != "PermissionDenied" && event != "afterMCPExecution" {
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
