package install

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tailscale/hujson"
	"mvdan.cc/sh/v3/shell"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/adapters/hosts"
)

func hookFor(name string, flags ...string) Hook {
	host, _ := hosts.Named(name)
	return Hook{Host: host, Program: "/bin/hookrail", Flags: flags, Deadline: 25 * time.Second}
}

func fileWith(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "settings.json")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func apply(t testing.TB, plan func(string, Hook) (Change, error), path string, hook Hook) string {
	t.Helper()
	change, err := plan(path, hook)
	require.NoError(t, err)
	require.NoError(t, change.Apply())
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestANewFile(t *testing.T) {
	claude := `[{"matcher":"*","hooks":[{"type":"command","command":"/bin/hookrail hook claude-code","timeout":30,"onFailure":"block"}]}]`
	codex := strings.Replace(claude, "claude-code", "codex", 1)
	gemini := `[{"matcher":".*","hooks":[{"name":"hookrail","type":"command","command":"/bin/hookrail hook gemini","timeout":30000}]}]`
	cursor := `[{"command":"/bin/hookrail hook cursor","timeout":30,"failClosed":true}]`
	for host, want := range map[string]string{
		"claude-code": `{"hooks":{"PreToolUse":` + claude + `,"PreSkillShellCommand":` + claude + `,"PostToolUse":` + claude + `,"PostToolUseFailure":` + claude + `}}`,
		"codex":       `{"hooks":{"PreToolUse":` + codex + `,"PostToolUse":` + codex + `}}`,
		"gemini":      `{"hooks":{"BeforeTool":` + gemini + `,"AfterTool":` + gemini + `}}`,
		"cursor":      `{"version":1,"hooks":{"preToolUse":` + cursor + `,"postToolUse":` + cursor + `,"postToolUseFailure":` + cursor + `}}`,
	} {
		path := filepath.Join(t.TempDir(), "new", "settings.json")
		change, err := Remove(path, hookFor(host))
		require.NoError(t, err)
		assert.True(t, change.IsEmpty(), "removing must not make a file")
		assert.JSONEq(t, want, apply(t, Add, path, hookFor(host)))
	}
}

const commented = `// Mine.
{
    "z": 12.0, /* kept */
    "hooks": {
        "BeforeTool": [
            {"matcher": "x", "hooks": [{"command": "lint"}]} // Lint first.
        ]
    },
    "a": 1187654321098765433
}
`

func TestNewEntriesFollowTheLayout(t *testing.T) {
	assert.Contains(t, apply(t, Add, fileWith(t, commented), hookFor("gemini")), `
            {"matcher": "x", "hooks": [{"command": "lint"}]}, // Lint first.
            {
                "matcher": ".*",
                "hooks": [
                    {
                        "name": "hookrail",
`)
}

var samples = []string{
	"{}\n", commented, "\ufeff" + strings.ReplaceAll(commented, "\n", "\r\n"), strings.ReplaceAll(commented, "    ", "\t"),
	"{\n  \"a\": \"<&> \\u00e9\",\n}", "{\n  // Nothing yet.\n}\n",
}

func TestAddTwiceAndRemove(t *testing.T) {
	for _, original := range samples {
		path := fileWith(t, original)
		once := apply(t, Add, path, hookFor("gemini"))
		assert.Equal(t, once, apply(t, Add, path, hookFor("gemini")))
		assert.Equal(t, strings.Contains(original, "\r\n"), strings.Count(once, "\n") == strings.Count(once, "\r\n"))

		moved := hookFor("gemini", "--tenant", "acme")
		moved.Program = "/opt/bo's tools/hookrail"
		assert.Equal(t, 2, strings.Count(apply(t, Add, path, moved), "hook gemini"))
		assert.Equal(t, original, apply(t, Remove, path, hookFor("gemini")))
	}
}

func TestOthersHooksStay(t *testing.T) {
	const others = `{"command":"echo hookrail hook codex"},{"command":"hookrail hook gemini"},{"command":"hookrail hook codex2"}`
	path := fileWith(t, `{"hooks":{"Stop":[],"PreToolUse":[{"hooks":[{"command":"hookrail hook codex"},`+others+`]}]}}`)
	assert.Equal(t, `{"hooks":{"Stop":[],"PreToolUse":[{"hooks":[`+others+`]}]}}`, apply(t, Remove, path, hookFor("codex")))
}

func TestAnEntryKeepsItsPlace(t *testing.T) {
	path := fileWith(t, `{"hooks":{"PreToolUse":[{"matcher":"Bash","hooks":[{"command":"hookrail hook codex"}]},{"hooks":[{"command":"lint"}]}]}}`)
	root, err := hujson.Parse([]byte(apply(t, Add, path, hookFor("codex"))))
	require.NoError(t, err)
	assert.Equal(t, "*", literal(root.Find("/hooks/PreToolUse/0/matcher")))
	assert.Equal(t, "lint", literal(root.Find("/hooks/PreToolUse/1/hooks/0/command")))
}

func TestModeAndLinksStay(t *testing.T) {
	target := fileWith(t, "{}")
	require.NoError(t, os.Chmod(target, 0o640))
	for _, to := range []string{target, "not-there-yet.json"} {
		link := filepath.Join(t.TempDir(), "link.json")
		require.NoError(t, os.Symlink(to, link))
		assert.Contains(t, apply(t, Add, link, hookFor("codex")), "hook codex")
		now, err := os.Readlink(link)
		require.NoError(t, err)
		assert.Equal(t, to, now)
	}
	info, err := os.Stat(target)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o640), info.Mode())
}

func TestAFileThatChangedMeanwhileIsLeft(t *testing.T) {
	path := fileWith(t, "{}")
	change, err := Add(path, hookFor("codex"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, []byte(`{"new":1}`), 0o600))
	assert.ErrorContains(t, change.Apply(), "changed meanwhile")
}

func TestBadFilesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"key\": tulip42}":         "not valid JSON at line 2, column 8",
		`[]`:                           "must hold a JSON object",
		`{"hooks":[]}`:                 `"hooks" must be an object`,
		`{"hooks":{"PreToolUse":{}}}`:  `"PreToolUse" must be a list`,
		`{"hooks":{},"hooks":{}}`:      `"hooks" is there twice`,
		"\xff\xfe{\x00}\x00":           "not UTF-8",
		strings.Repeat("[", 1_000_000): "more than 100000",
	} {
		_, err := Add(fileWith(t, text), hookFor("codex"))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "tulip42")
	}
}

func TestWarnings(t *testing.T) {
	for _, row := range []struct{ host, text, want string }{
		{"claude-code", `{"disableAllHooks":true}`, "disableAllHooks is true"},
		{"gemini", `{"hooksConfig":{"enabled":false}}`, "hooksConfig/enabled is false"},
		{"gemini", `{"a":1,}`, "trailing comma"},
		{"codex", commented, "a comment"},
		{"gemini", commented, ""},
	} {
		change, err := Add(fileWith(t, row.text), hookFor(row.host))
		require.NoError(t, err)
		assert.Equal(t, row.want == "", change.Warnings == nil)
		assert.Contains(t, strings.Join(change.Warnings, ""), row.want)
	}
}

func TestTheCommandSurvivesAShell(t *testing.T) {
	hook := hookFor("gemini", "--run", `{"role":"it's $HOME ${A} $(id) `+"`id`"+` * \\ é"}`, "")
	hook.Program = "/my tools/a;b/hookrail"
	command, err := hook.Command()
	require.NoError(t, err)
	assert.NotRegexp(t, `\$[\w{]`, command, "Gemini CLI would expand this")
	words, err := shell.Fields(command, func(string) string { return "expanded" })
	require.NoError(t, err)
	assert.Equal(t, append([]string{hook.Program, "hook", "gemini"}, hook.Flags...), words)

	_, err = hookFor("gemini", "a\nb").Command()
	assert.ErrorContains(t, err, "control characters")
}

func FuzzSettings(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample)
	}
	f.Add(`{"hooks":{"BeforeTool":[/*a*/{"command":"hookrail hook gemini"}//b` + "\n" + `,1,{"hooks":[{"command":"hookrail hook gemini"},]},],"AfterTool":null}}`)
	f.Fuzz(func(t *testing.T, text string) {
		path, hook := fileWith(t, text), hookFor("gemini")
		_, _ = Remove(path, hook)
		added, err := Add(path, hook)
		if err != nil {
			return
		}
		again, err := Add(fileWith(t, string(added.After)), hook)
		require.NoError(t, err)
		require.True(t, again.IsEmpty())
		removed, err := Remove(again.Path, hook)
		require.NoError(t, err)
		_, err = parseDocument(removed.After)
		require.NoError(t, err)
	})
}
