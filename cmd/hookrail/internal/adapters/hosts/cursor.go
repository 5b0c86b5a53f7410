package hosts

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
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
		// With the hook in Claude Code's settings too, Cursor runs it twice. That is one event, and one attempt.
		c.ID = digest(in.Event, c.Run.Session, own.Generation, in.ToolUseID, in.ToolName, string(in.ToolInput))
		c.AttemptID = c.ID
	}
	if c.Tool.Name == "WriteShellStdin" && rawjson.Get(c.Tool.Args, "command") == nil {
		// Cursor does not say what is typed, so rules get a script that cannot be known.
		c.Tool.Args = rawjson.ObjectOf(c.Tool.Args).With("command", bus.String("$STDIN")).JSON()
	}
	c.describe(cursorTool(c.Tool))
	if c.Tool.Name == "FetchMcpResource" {
		if uri, err := url.Parse(rawjson.ObjectOf(c.Tool.Args).Text("uri")); err == nil && uri.Scheme == "file" {
			c.addPaths([]string{uri.Path})
		}
	}
	return c, nil
}

func cursorTool(t bus.Tool) tool {
	file := []rename{{"path", "file_path"}, {"contents", "content"}}
	switch t.Name {
	case "Shell", "WriteShellStdin":
		return tool{kind: kindShell}
	case "Read", "ReadLints":
		return tool{kind: kindRead, renames: file, eitherName: true}
	case "Grep", "List":
		return tool{kind: kindRead, searches: true, renames: []rename{{"file_path", "path"}}, eitherName: true}
	case "Write", "StrReplace", "Edit":
		return tool{kind: kindWrite, renames: file, eitherName: true}
	case "Delete":
		return tool{kind: kindWrite, destructive: true, renames: file, eitherName: true}
	case "FetchMcpResource":
		if rawjson.ObjectOf(t.Args).Text("download_path") != "" {
			return tool{kind: kindWrite, renames: []rename{{"download_path", "file_path"}}}
		}
		return tool{kind: kindFetch}
	case "Fetch", "WebFetch", "WebSearch":
		return tool{kind: kindFetch}
	case "Task":
		return tool{kind: kindAgent}
	}
	return tool{}
}

func (cursorAdapter) deny(_ *toolCall, reason string) bus.JSON {
	return encode(cursorReply{Permission: "deny", UserMessage: reason, AgentMessage: reason})
}

func (cursorAdapter) rewrite(c *toolCall, args bus.JSON) (bus.JSON, error) {
	if c.in.Event != "preToolUse" {
		return nil, errors.New("it takes new arguments only at preToolUse")
	}
	was, now := rawjson.ByName(unwrapped(c.in.ToolInput)), rawjson.ObjectOf(args)
	for _, arg := range now {
		if !rawjson.Equal(arg.Value, was[arg.Name]) && !cursorApplies(c.Tool.Name, arg) {
			return nil, fmt.Errorf("it would ignore the new value of %q", arg.Name)
		}
		delete(was, arg.Name)
	}
	if len(was) > 0 {
		return nil, errors.New("it would keep an argument that was removed")
	}
	return encode(cursorReply{UpdatedInput: args}), nil
}

// cursorApplies reports whether Cursor takes an argument's new value. It ignores others in silence.
func cursorApplies(tool string, arg rawjson.Member) bool {
	switch {
	case isMCP(tool):
		return true
	case tool == "Shell" && arg.Name == "timeout":
		return rawjson.Kind(arg.Value) == '0'
	case !rawjson.IsString(arg.Value):
		return false
	}
	switch tool {
	case "Shell":
		return arg.Name == "command" || arg.Name == "cwd"
	case "Read", "ReadLints", "List", "Write", "Delete":
		return arg.Name == "file_path" || arg.Name == "path"
	case "Grep":
		return arg.Name == "file_path" || arg.Name == "path" || arg.Name == "pattern"
	case "Fetch":
		return arg.Name == "url"
	case "ListMcpResources", "FetchMcpResource":
		return arg.Name == "server" || arg.Name == "uri" || arg.Name == "download_path"
	}
	return false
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
