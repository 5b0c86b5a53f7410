package hosts

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

var cursor = &Host{
	Name: "cursor", adapter: cursorAdapter{},
	Events:        []string{"preToolUse", "postToolUse", "postToolUseFailure"},
	moreEvents:    []string{"beforeShellExecution", "beforeMCPExecution", "beforeReadFile"},
	ignoredEvents: []string{"afterMCPExecution"},
	alsoRuns:      claudeCode, signature: "cursor_version",
	Settings: Settings{
		folder: ".cursor", file: "hooks.json",
		Handler: Handler{FailClosed: true}, TimeoutUnit: time.Second, Versioned: true,
		NextStep: "Restart Cursor, and check the Hooks tab in its settings.",
	},
}

type cursorAdapter struct{}

type cursorInput struct {
	Conversation   string   `json:"conversation_id"`
	Generation     string   `json:"generation_id"`
	WorkspaceRoots []string `json:"workspace_roots"`
	UserEmail      string   `json:"user_email"`
	MCPServer      string   `json:"mcp_server_name"`
	Command        bus.JSON `json:"command"`
	FilePath       bus.JSON `json:"file_path"`
	ToolOutput     bus.JSON `json:"tool_output"`
	ErrorMessage   string   `json:"error_message"`
	FailureType    string   `json:"failure_type"`
	Duration       float64  `json:"duration"`
}

type cursorReply struct {
	Permission        string   `json:"permission,omitzero"`
	UserMessage       string   `json:"user_message,omitzero"`
	AgentMessage      string   `json:"agent_message,omitzero"`
	UpdatedInput      bus.JSON `json:"updated_input,omitzero"`
	UpdatedOutput     bus.JSON `json:"updated_mcp_tool_output,omitzero"`
	AdditionalContext string   `json:"additional_context,omitzero"`
}

func (cursorAdapter) read(in *input) (*toolCall, error) {
	var own cursorInput
	if err := decode(in.text, &own); err != nil {
		return nil, err
	}
	c := newCall(in, bus.BeforeTool)
	c.Run.Session, c.Run.User = cmp.Or(own.Conversation, in.Session), own.UserEmail
	if c.Run.Cwd == "" && len(own.WorkspaceRoots) > 0 {
		c.Run.Cwd = own.WorkspaceRoots[0]
	}
	if rest := strings.TrimPrefix(c.Run.Cwd, "/"); hasDrive(rest) {
		c.Run.Cwd = rest
	}
	name, mcp := strings.CutPrefix(in.ToolName, "MCP:")
	if name != "" && (mcp || in.Event == "beforeMCPExecution") {
		c.Tool.Name, c.Tool.Args = mcpName(cmp.Or(own.MCPServer, "unknown"), name), unwrapped(in.ToolInput)
	}
	switch in.Event {
	case "beforeShellExecution":
		c.Tool.Name = "Shell"
		c.Tool.Args, _ = bus.WithMember(nil, "command", own.Command)
	case "beforeReadFile":
		c.Tool.Name = "Read"
		c.Tool.Args, _ = bus.WithMember(nil, "file_path", own.FilePath)
	case "postToolUse":
		c.Point, c.Observe = bus.AfterTool, !mcp
		c.Result = bus.Result{Output: unwrapped(own.ToolOutput), DurationMS: own.Duration}
	case "postToolUseFailure":
		if own.FailureType == "permission_denied" {
			return nil, nil
		}
		c.Point, c.Observe = bus.AfterTool, true
		c.Result = bus.Result{Error: cmp.Or(own.ErrorMessage, "failed"), DurationMS: own.Duration}
	}
	if in.ToolUseID != "" {
		// With the hook in Claude Code's settings too, Cursor runs it twice. One id makes that one charge.
		c.ID = digest(in.Event, c.Run.Session, own.Generation, in.ToolUseID, in.ToolName, string(in.ToolInput))
	}
	c.describe(cursorTool(c.Tool.Name))
	return c, nil
}

func cursorTool(name string) tool {
	file := []rename{{"path", "file_path"}, {"contents", "content"}}
	switch name {
	case "Shell":
		return tool{kind: kindShell}
	case "Read":
		return tool{kind: kindRead, renames: file, eitherName: true}
	case "Grep":
		return tool{kind: kindRead, searches: true, renames: []rename{{"file_path", "path"}}, eitherName: true}
	case "Write", "StrReplace", "Edit":
		return tool{kind: kindWrite, renames: file, eitherName: true}
	case "Delete":
		return tool{kind: kindWrite, destructive: true, renames: file, eitherName: true}
	case "WebFetch", "WebSearch":
		return tool{kind: kindFetch}
	case "Task":
		return tool{kind: kindAgent}
	}
	return tool{}
}

func (cursorAdapter) deny(reason string) bus.JSON {
	return encode(cursorReply{Permission: "deny", UserMessage: reason, AgentMessage: reason})
}

func (cursorAdapter) rewrite(c *toolCall, args bus.JSON) (bus.JSON, error) {
	if c.in.Event != "preToolUse" {
		return nil, errors.New("it takes new arguments only at preToolUse")
	}
	return encode(cursorReply{UpdatedInput: args}), nil
}

func (a cursorAdapter) replace(c *toolCall, result bus.Result) bus.JSON {
	if result.Error != "" || !rawjson.IsObject(result.Output) {
		return a.withhold(c, resultText(bus.Text(result.Output), result.Error))
	}
	return encode(cursorReply{UpdatedOutput: result.Output})
}

func (cursorAdapter) withhold(c *toolCall, text string) bus.JSON {
	if c.Observe {
		return encode(cursorReply{AdditionalContext: text})
	}
	return encode(cursorReply{UpdatedOutput: encode(struct {
		Content []textBlock `json:"content"`
	}{[]textBlock{{"text", text}}})})
}
