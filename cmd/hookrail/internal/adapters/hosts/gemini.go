package hosts

import (
	"cmp"
	"net/url"
	"strings"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

var gemini = &Host{
	Name: "gemini", adapter: geminiAdapter{},
	Events: []string{"BeforeTool", "AfterTool"},
	Settings: Settings{
		folder: ".gemini", file: "settings.json", homeVariable: "GEMINI_CLI_HOME",
		Matcher: ".*", Handler: Handler{Name: "hookrail", Type: "command"}, TimeoutUnit: time.Millisecond,
		ReadsComments: true, OffSwitch: "/hooksConfig/enabled", OffValue: "false",
		NextStep: "Restart Gemini CLI, and check with /hooks. It runs hooks only in a folder that you trust.",
	},
}

type geminiAdapter struct{}

type geminiReply struct {
	Decision string       `json:"decision,omitzero"`
	Reason   string       `json:"reason,omitzero"`
	Specific geminiOutput `json:"hookSpecificOutput,omitzero"`
}

type geminiOutput struct {
	Event     string   `json:"hookEventName"`
	ToolInput bus.JSON `json:"tool_input"`
}

func (geminiAdapter) read(in *input) (*toolCall, error) {
	c := newCall(in, bus.BeforeTool)
	// Gemini CLI has no id for a call, so its two events are paired by their content.
	c.CallID = digest(in.Session, in.ToolName, string(in.ToolInput))
	if in.Event == "AfterTool" {
		c.Point, c.Result.Output = bus.AfterTool, rawjson.Get(in.ToolResponse, "llmContent")
		if failure := rawjson.Get(in.ToolResponse, "error"); rawjson.IsObject(failure) {
			c.Result.Error = cmp.Or(bus.Text(rawjson.Get(failure, "message")), "failed")
		}
	}
	if mcp := rawjson.ObjectOf(in.text).Object("mcp_context"); mcp.Text("server_name") != "" {
		c.Tool.Name = mcpName(mcp.Text("server_name"), mcp.Text("tool_name"))
	}
	c.describe(geminiTool(c.Tool.Name))
	if c.Tool.Annotations.Kind != "" {
		c.addPaths(geminiReadings(c))
	}
	return c, nil
}

func geminiTool(name string) tool {
	switch name {
	case "run_shell_command":
		return tool{kind: kindShell}
	case "read_file":
		return tool{kind: kindRead}
	case "read_many_files":
		return tool{kind: kindRead, takesGlobs: true, renames: []rename{{"include", "paths"}}}
	case "grep_search", "glob", "list_directory":
		return tool{kind: kindRead, searches: true, renames: []rename{{"dir_path", "path"}, {"include_pattern", "glob"}}}
	case "write_file", "replace":
		return tool{kind: kindWrite}
	case "web_fetch", "google_web_search":
		return tool{kind: kindFetch}
	case "invoke_agent":
		return tool{kind: kindAgent}
	}
	return tool{}
}

// geminiReadings lists the other files that a call may reach, as Gemini CLI drops
// NULs and a leading @ from a path and decodes its percent escapes.
func geminiReadings(c *toolCall) []string {
	names := append([]string(nil), c.Tool.Paths...)
	for _, argument := range [...]string{"file_path", "path"} {
		name := strings.ReplaceAll(bus.Text(rawjson.Get(c.Tool.Args, argument)), "\x00", "")
		if rest, found := strings.CutPrefix(name, "@"); found {
			names = append(names, strings.TrimLeft(rest, `/\`))
		}
	}
	for i, name := range names {
		names[i] = strings.ReplaceAll(name, "\x00", "")
		if decoded, err := url.PathUnescape(names[i]); err == nil {
			names[i] = decoded
		}
	}
	return names
}

func (geminiAdapter) deny(_ *toolCall, reason string) bus.JSON {
	return encode(geminiReply{Decision: "deny", Reason: reason})
}

func (geminiAdapter) rewrite(_ *toolCall, args bus.JSON) (bus.JSON, error) {
	return encode(geminiReply{Specific: geminiOutput{Event: "BeforeTool", ToolInput: args}}), nil
}

func (a geminiAdapter) replace(c *toolCall, result bus.Result) bus.JSON {
	var texts []string
	for _, part := range elements(result.Output) {
		if text := rawjson.Get(part, "text"); text != nil {
			part = text
		} else if rawjson.Get(part, "inlineData") != nil {
			part = bus.String("[A part that is not text was left out.]")
		}
		texts = append(texts, bus.Text(part))
	}
	return a.deny(c, resultText(strings.Join(texts, "\n"), result.Error))
}

func (a geminiAdapter) withhold(c *toolCall, text string) bus.JSON { return a.deny(c, text) }
