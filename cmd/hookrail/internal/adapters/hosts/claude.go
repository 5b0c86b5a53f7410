package hosts

import (
	"bytes"
	"cmp"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

var claudeCode = &Host{
	Name: "claude-code", adapter: claudeAdapter{},
	Events:        []string{preToolUse, preSkillCommand, postToolUse, postToolUseFailure},
	ignoredEvents: []string{"PermissionRequest", "PermissionDenied"},
	Settings: Settings{
		folder: ".claude", file: "settings.json", folderVariable: "CLAUDE_CONFIG_DIR",
		Matcher: "*", Handler: Handler{Type: "command", OnFailure: "block"}, TimeoutUnit: time.Second,
		OffSwitch: "/disableAllHooks", OffValue: "true",
		NextStep: "Restart Claude Code, and check with /hooks. Before 2.1.332 it warns that it does not know " + preSkillCommand + ".",
	},
}

type claudeAdapter struct{}

// claudeReply is Codex's format too, where an unknown member makes a denial void.
type claudeReply struct {
	Decision      string       `json:"decision,omitzero"`
	Reason        string       `json:"reason,omitzero"`
	SystemMessage string       `json:"systemMessage,omitzero"`
	Specific      claudeOutput `json:"hookSpecificOutput,omitzero"`
}

type claudeOutput struct {
	Event             string   `json:"hookEventName"`
	Permission        string   `json:"permissionDecision,omitzero"`
	PermissionReason  string   `json:"permissionDecisionReason,omitzero"`
	UpdatedInput      bus.JSON `json:"updatedInput,omitzero"`
	UpdatedOutput     bus.JSON `json:"updatedToolOutput,omitzero"`
	AdditionalContext string   `json:"additionalContext,omitzero"`
}

const (
	preToolUse         = "PreToolUse"
	preSkillCommand    = "PreSkillShellCommand"
	postToolUse        = "PostToolUse"
	postToolUseFailure = "PostToolUseFailure"
)

func (claudeAdapter) read(in *input) (*toolCall, error) {
	c := newCall(in, bus.AfterTool)
	switch in.Event {
	case preToolUse, preSkillCommand:
		c.Point = bus.BeforeTool
	case postToolUse:
		c.Result = bus.Result{Output: in.ToolResponse, DurationMS: in.DurationMS}
	case postToolUseFailure:
		c.Result = bus.Result{Error: cmp.Or(bus.Text(in.Error), "failed"), DurationMS: in.DurationMS}
		c.Observe = true
	}
	c.describe(claudeTool(c.Tool))
	return c, nil
}

func claudeTool(t bus.Tool) tool {
	switch t.Name {
	case "Bash", "PowerShell":
		return tool{kind: kindShell}
	case "Monitor":
		if rawjson.Get(t.Args, "command") != nil {
			return tool{kind: kindShell}
		}
	case "Read":
		return tool{kind: kindRead}
	case "Grep", "Glob":
		return tool{kind: kindRead, searches: true}
	case "Write", "Edit", "MultiEdit":
		return tool{kind: kindWrite}
	case "NotebookEdit":
		return tool{kind: kindWrite, renames: []rename{{"notebook_path", "file_path"}, {"new_source", "content"}}}
	case "WebFetch", "WebSearch":
		return tool{kind: kindFetch}
	case "Agent", "Task":
		return tool{kind: kindAgent}
	}
	return tool{}
}

func (claudeAdapter) deny(c *toolCall, reason string) bus.JSON {
	return encode(claudeReply{Specific: claudeOutput{Event: c.in.Event, Permission: "deny", PermissionReason: reason}})
}

// rewrite gives no decision, as "allow" would skip the user's own prompt.
func (claudeAdapter) rewrite(c *toolCall, args bus.JSON) (bus.JSON, error) {
	if c.in.Event == preSkillCommand {
		return nil, errors.New("it takes no new command for a skill")
	}
	return encode(claudeReply{Specific: claudeOutput{Event: preToolUse, UpdatedInput: args}}), nil
}

func (a claudeAdapter) replace(c *toolCall, result bus.Result) bus.JSON {
	// Given a built-in tool's output in another shape, Claude Code shows the model the original.
	if result.Error != "" || result.Output == nil || !isMCP(c.Tool.Name) && !sameShape(c.Result.Output, result.Output) {
		return a.withhold(c, resultText(bus.Text(result.Output), result.Error))
	}
	return encode(claudeReply{Specific: claudeOutput{Event: postToolUse, UpdatedOutput: result.Output}})
}

func (claudeAdapter) withhold(c *toolCall, text string) bus.JSON {
	if c.Observe {
		return encode(claudeReply{SystemMessage: text, Specific: claudeOutput{Event: c.in.Event, AdditionalContext: text}})
	}
	// "block" hides nothing. It only adds the reason, so the output is emptied as well.
	return encode(claudeReply{Decision: "block", Reason: text, Specific: claudeOutput{Event: postToolUse, UpdatedOutput: emptyOutput(c)}})
}

const seeHookMessage = `"[Withheld by Hookrail. See the hook's message.]"`

// emptyOutput returns an output that says nothing, in the shape that the tool's must have.
func emptyOutput(c *toolCall) bus.JSON {
	switch name := c.Tool.Name; {
	case isMCP(name):
		return bus.JSON(`[{"type":"text","text":` + seeHookMessage + `}]`)
	case name == "Bash" || name == "PowerShell":
		return bus.JSON(`{"stdout":` + seeHookMessage + `,"stderr":"","interrupted":false,"isImage":false}`)
	case name == "Read":
		// An image or a PDF without its bytes would fail the next model call.
		return bus.JSON(`{"type":"text","file":{"filePath":"","content":` + seeHookMessage + `,"numLines":1,"startLine":1,"totalLines":1}}`)
	}
	return withoutText(c.Result.Output)
}

// withoutText empties every string but those that select a variant of the shape.
func withoutText(value bus.JSON) bus.JSON {
	var out bus.JSON
	var name string
	copied := 0
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), asWritten, jsontext.AllowDuplicateNames(true))
	for {
		if decoder.PeekKind() != '"' {
			if _, err := decoder.ReadToken(); err != nil {
				return append(out, value[copied:]...)
			}
			name = ""
			continue
		}
		text, err := decoder.ReadValue()
		if err != nil {
			return nil
		}
		if atName(decoder) {
			name = bus.Text(bus.JSON(text))
		} else if name != "type" && name != "mode" && name != "status" {
			end := int(decoder.InputOffset())
			out, copied = append(append(out, value[copied:end-len(text)]...), `""`...), end
		}
	}
}

// atName reports whether the string just read is a member's name.
func atName(decoder *jsontext.Decoder) bool {
	kind, tokens := decoder.StackIndex(decoder.StackDepth())
	return kind == '{' && tokens%2 == 1
}

// sameShape reports whether two values differ only in the content of strings and numbers.
func sameShape(a, b bus.JSON) bool {
	left, right := jsontext.NewDecoder(bytes.NewBuffer(a), asWritten), jsontext.NewDecoder(bytes.NewBuffer(b), asWritten)
	for {
		l, leftErr := left.ReadToken()
		r, rightErr := right.ReadToken()
		if leftErr != nil || rightErr != nil {
			return leftErr != nil && rightErr != nil
		}
		if l.Kind() != r.Kind() || l.Kind() == '"' && atName(left) && l.String() != r.String() {
			return false
		}
	}
}
