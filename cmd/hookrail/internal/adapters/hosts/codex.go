package hosts

import (
	"errors"
	"strings"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

var codex = &Host{
	Name: "codex", adapter: codexAdapter{},
	Events: []string{preToolUse, postToolUse}, ignoredEvents: claudeCode.ignoredEvents,
	Settings: Settings{
		folder: ".codex", file: "hooks.json", folderVariable: "CODEX_HOME",
		Matcher: "*", Handler: Handler{Type: "command", OnFailure: "block"}, TimeoutUnit: time.Second,
		NextStep: "Codex skips a new or changed hook until you trust it: start Codex, and review it under /hooks.",
	},
}

type codexAdapter struct{}

const applyPatch = "apply_patch"

func (codexAdapter) read(in *input) (*toolCall, error) {
	c := newCall(in, bus.BeforeTool)
	if in.Event == postToolUse {
		c.Point, c.Result.Output = bus.AfterTool, in.ToolResponse
	}
	c.describe(codexTool(in.ToolName))
	// Codex also applies a patch that a shell command hands to apply_patch.
	command := bus.Text(rawjson.Get(in.ToolInput, "command"))
	if in.ToolName == applyPatch || in.ToolName == "Bash" && strings.Contains(command, "*** Begin Patch") {
		files, deletes := patchedFiles(command)
		c.addPaths(files)
		c.Tool.Annotations.Destructive = deletes
	}
	return c, nil
}

func codexTool(name string) tool {
	switch name {
	case "Bash":
		return tool{kind: kindShell}
	case applyPatch:
		// Under the name "command", a rule for shell calls would read the patch as a script.
		return tool{kind: kindWrite, renames: []rename{{"command", "patch"}}}
	case "view_image":
		return tool{kind: kindRead, renames: []rename{{"path", "file_path"}}}
	case "spawn_agent":
		return tool{kind: kindAgent, renames: []rename{{"message", "prompt"}}}
	}
	return tool{}
}

// patchedFiles trims each line as Codex does, so a context line that looks like
// a header counts too: a file too many is safer than one too few.
func patchedFiles(patch string) (files []string, deletes bool) {
	const deleteFile = "*** Delete File:"
	for line := range strings.Lines(patch) {
		for _, header := range [...]string{"*** Add File:", "*** Update File:", "*** Move to:", deleteFile} {
			if name, found := strings.CutPrefix(strings.TrimSpace(line), header); found {
				files, deletes = append(files, strings.TrimSpace(name)), deletes || header == deleteFile
			}
		}
	}
	return files, deletes
}

func (codexAdapter) deny(c *toolCall, reason string) bus.JSON { return claudeAdapter{}.deny(c, reason) }

func (codexAdapter) rewrite(c *toolCall, args bus.JSON) (bus.JSON, error) {
	if c.Tool.Name == "Bash" || c.Tool.Name == applyPatch {
		now, _ := bus.WithMember(args, "command", nil)
		was, _ := bus.WithMember(c.in.ToolInput, "command", nil)
		if !rawjson.IsString(rawjson.Get(args, "command")) || string(bus.Compact(now)) != string(bus.Compact(was)) {
			return nil, errors.New("it takes only a new text for this tool's command or patch")
		}
	}
	// Codex takes new arguments only with "allow", which approves nothing there.
	return encode(claudeReply{Specific: claudeOutput{Event: preToolUse, Permission: "allow", UpdatedInput: args}}), nil
}

func (a codexAdapter) replace(c *toolCall, result bus.Result) bus.JSON {
	return a.withhold(c, resultText(bus.Text(result.Output), result.Error))
}

func (codexAdapter) withhold(_ *toolCall, text string) bus.JSON {
	return encode(claudeReply{Decision: "block", Reason: text})
}
