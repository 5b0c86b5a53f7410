package install

import (
	"os"
	"path/filepath"
	"time"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/adapters/hosts"
)

// format is where a host keeps its hooks, and how it spells one.
type format struct {
	folder, file string
	// folderVariable moves the user's folder; homeVariable moves the home that holds it.
	folderVariable, homeVariable string

	events []string
	// matcher matches every tool. A host without one lists handlers with no groups around them.
	matcher     string
	handler     handler
	timeoutUnit time.Duration
	versioned   bool

	readsComments bool
	// offSwitch points to the setting that turns all hooks off when it is offValue.
	offSwitch, offValue string
	nextStep            string
}

type handler struct {
	Name       string `json:"name,omitzero"`
	Type       string `json:"type,omitzero"`
	Command    string `json:"command"`
	Timeout    int64  `json:"timeout"`
	OnFailure  string `json:"onFailure,omitzero"`
	FailClosed bool   `json:"failClosed,omitzero"`
}

type group struct {
	Matcher string    `json:"matcher"`
	Hooks   []handler `json:"hooks"`
}

func formatOf(host string) (format, bool) {
	switch host {
	case hosts.ClaudeCode:
		return format{
			folder: ".claude", file: "settings.json", folderVariable: "CLAUDE_CONFIG_DIR",
			events:  []string{"PreToolUse", "PostToolUse", "PostToolUseFailure"},
			matcher: "*", handler: handler{Type: "command", OnFailure: "block"}, timeoutUnit: time.Second,
			offSwitch: "/disableAllHooks", offValue: "true",
			nextStep: "Restart Claude Code, and check with /hooks.",
		}, true
	case hosts.Codex:
		return format{
			folder: ".codex", file: "hooks.json", folderVariable: "CODEX_HOME",
			events:  []string{"PreToolUse", "PostToolUse"},
			matcher: "*", handler: handler{Type: "command", OnFailure: "block"}, timeoutUnit: time.Second,
			nextStep: "Codex skips a new or changed hook until you trust it: start Codex, and review it under /hooks.",
		}, true
	case hosts.Gemini:
		return format{
			folder: ".gemini", file: "settings.json", homeVariable: "GEMINI_CLI_HOME",
			events:  []string{"BeforeTool", "AfterTool"},
			matcher: ".*", handler: handler{Name: "hookrail", Type: "command"}, timeoutUnit: time.Millisecond,
			readsComments: true, offSwitch: "/hooksConfig/enabled", offValue: "false",
			nextStep: "Restart Gemini CLI, and check with /hooks. It runs hooks only in a folder that you trust.",
		}, true
	case hosts.Cursor:
		return format{
			folder: ".cursor", file: "hooks.json",
			events:  []string{"preToolUse", "postToolUse", "postToolUseFailure"},
			handler: handler{FailClosed: true}, timeoutUnit: time.Second, versioned: true,
			nextStep: "Restart Cursor, and check the Hooks tab in its settings.",
		}, true
	}
	return format{}, false
}

// SettingsPath returns the host's file for the user or, with project, for the current folder.
func SettingsPath(host string, project bool) (string, error) {
	f, known := formatOf(host)
	if !known {
		return "", hosts.ErrUnknownHost
	}
	if project {
		return filepath.Join(f.folder, f.file), nil
	}
	if folder := os.Getenv(f.folderVariable); folder != "" {
		return filepath.Join(folder, f.file), nil
	}
	if home := os.Getenv(f.homeVariable); home != "" {
		return filepath.Join(home, f.folder, f.file), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, f.folder, f.file), err
}

// NextStep says what the user must do before the host runs a new hook.
func NextStep(host string) string {
	f, _ := formatOf(host)
	return f.nextStep
}
