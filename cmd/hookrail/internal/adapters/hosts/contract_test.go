package hosts

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

const ClaudeCode, Codex, Gemini, Cursor = "claude-code", "codex", "gemini", "cursor"

func fixtures(t testing.TB, host string) []txtar.File {
	archive, err := txtar.ParseFile(filepath.Join("testdata", host+".txtar"))
	require.NoError(t, err)
	require.NotEmpty(t, archive.Files)
	return archive.Files
}

// Texts are compared byte for byte, as key order and the spelling of numbers must survive.
func TestContracts(t *testing.T) {
	for _, host := range Names() {
		t.Run(host, func(t *testing.T) {
			var c *toolCall
			var decision bus.Decision
			var name string
			for _, file := range fixtures(t, host) {
				var err error
				switch want := string(bus.Compact(file.Data)); file.Name {
				case "data", "observed data":
					data := c.Data
					if host == Gemini {
						data.CallID = ""
					}
					assert.Equal(t, want, string(encode(data)), name)
					assert.Equal(t, file.Name == "observed data", c.Observe, name)
				case "decision":
					decision, err = bus.ParseDecision(file.Data)
				case "reply":
					assert.Equal(t, want, string(c.answer(decision)), name)
				default:
					name = file.Name
					c, err = parse(host, file.Data)
					require.NotNil(t, c, name)
				}
				require.NoError(t, err, name)
			}
		})
	}
}

func TestGeminiEventsPairWithoutAnID(t *testing.T) {
	id := func(event, command string) string {
		c, err := parse(Gemini, []byte(`{"hook_event_name":"`+event+`","tool_name":"run_shell_command","tool_input":{"command":"`+command+`"}}`))
		require.NoError(t, err)
		return c.CallID
	}
	assert.Equal(t, id("BeforeTool", "a"), id("AfterTool", "a"))
	assert.NotEqual(t, id("BeforeTool", "a"), id("BeforeTool", "b"))
}

func TestAbsolute(t *testing.T) {
	t.Setenv("HOME", "/home/bo")
	t.Setenv("USERPROFILE", "/home/bo")
	for _, row := range [][3]string{
		{"a/../../b", "/repo", "/b"},
		{"~/.ssh/id", "/repo", "/home/bo/.ssh/id"},
		{"~x", "/repo", "/repo/~x"},
		{"c:x", "/repo", "/repo/c:x"},
		{"a//b", "", "a/b"},
		{`\x`, `C:\repo`, "C:/x"},
		{`\\?\D:\x`, `C:\repo`, "D:/x"},
		{`\\nas\share\x`, `C:\repo`, "//nas/share/x"},
		{`a\b`, `\\nas\share`, "//nas/share/a/b"},
	} {
		assert.Equal(t, row[2], absolute(row[0], row[1]), row)
	}
}

func FuzzAdapters(f *testing.F) {
	for i, host := range Names() {
		for _, file := range fixtures(f, host) {
			if strings.HasPrefix(file.Name, "input") {
				f.Add(uint8(i), file.Data, []byte(`{"command":"x","n":12.0}`))
			}
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, input, change []byte) {
		c, err := parse(Names()[int(which)%len(Names())], input)
		if c == nil {
			return
		}
		objects := func(reply bus.JSON) {
			require.True(t, rawjson.IsObject(reply))
			require.NotEqual(t, noObjection, string(reply))
			if c.Point == bus.BeforeTool {
				require.Contains(t, string(reply), `"deny"`)
			}
		}
		objects(c.fail(errors.New("broken")))
		if err != nil {
			return
		}
		objects(c.answer(bus.Decision{Verdict: bus.Deny}))
		objects(c.answer(bus.Decision{}))
		require.Equal(t, noObjection, string(c.answer(bus.Decision{Verdict: bus.Continue})))
		if c.renamed != nil && rawjson.IsObject(c.Tool.Args) {
			back, err := c.hostArgs(c.Tool.Args)
			require.NoError(t, err)
			// A renamed key loses the needless escapes that it was written with, if any.
			if !strings.Contains(string(c.in.ToolInput), `\u`) {
				require.Equal(t, string(c.in.ToolInput), string(back))
			}
		}
		if bus.CheckJSON(change) != nil {
			return
		}
		objects(c.answer(bus.Decision{Verdict: bus.Handled, Result: &bus.Answer{Output: change}}))
		if c.Point == bus.BeforeTool {
			reply := c.rewrite(change)
			require.NotEqual(t, noObjection, string(reply))
			require.True(t, c.host == codex || rawjson.Get(rawjson.Get(reply, "hookSpecificOutput"), "permissionDecision") == nil || strings.Contains(string(reply), `"deny"`))
		}
	})
}

func TestCursorIsGivenOnlyTheChangesThatItApplies(t *testing.T) {
	for _, row := range []struct {
		tool, was, now string
		applies        bool
	}{
		{"Write", `{"file_path":"a","content":"x"}`, `{"file_path":"a","content":"y"}`, false},
		{"Write", `{"file_path":"a","content":"x"}`, `{"content":"x","file_path":"b"}`, true},
		{"Grep", `{"pattern":"a","glob":"*"}`, `{"pattern":"a","glob":"*.go"}`, false},
		{"Grep", `{"pattern":"a"}`, `{"pattern":"a","path":"src"}`, true},
		{"Shell", `{"command":"a","cwd":"/"}`, `{"command":"b","cwd":"/","timeout":5}`, true},
		{"Shell", `{"command":"a","cwd":"/"}`, `{"command":"a"}`, false},
		{"Shell", `{"command":"a"}`, `{"command":["b"]}`, false},
		{"ALaterTool", `{"a":1}`, `{"a":2}`, false},
		{"MCP:send", `{"to":"a","cc":"b"}`, `{"to":"a"}`, false},
		{"MCP:send", `{"to":{"a":1}}`, `{"to":{},"cc":null}`, true},
	} {
		c, err := parse(Cursor, []byte(`{"hook_event_name":"preToolUse","tool_name":"`+row.tool+`","tool_input":`+row.was+`}`))
		require.NoError(t, err)
		reply := c.rewrite(bus.JSON(row.now))
		assert.Equal(t, row.applies, rawjson.Get(reply, "updated_input") != nil, row)
		assert.Equal(t, !row.applies, bus.Text(rawjson.Get(reply, "permission")) == "deny", row)
	}
}

func TestEachChoiceOfAGlobIsAPath(t *testing.T) {
	grep := func(glob string) (*toolCall, error) {
		return parse(ClaudeCode, []byte(`{"hook_event_name":"PreToolUse","cwd":"/r","tool_name":"Grep","tool_input":{"glob":"`+glob+`"}}`))
	}
	for glob, want := range map[string][]string{
		"*.{env,ini}": {"/r/*.env", "/r/*.ini"}, "{a,b/{c,.env}}": {"/r/a", "/r/b/c", "/r/b/.env"}, "*.go,*.env *.md": {"/r/*.go", "/r/*.env", "/r/*.md"},
		"{.env}": {"/r/.env"}, "a{": {"/r/a{"},
	} {
		c, err := grep(glob)
		require.NoError(t, err)
		assert.Subset(t, c.Tool.Paths, want, glob)
	}
	_, err := grep(strings.Repeat("{a,b}", 40))
	assert.ErrorContains(t, err, "1,024 choices")
}
