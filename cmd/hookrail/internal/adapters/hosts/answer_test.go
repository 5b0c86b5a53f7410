package hosts

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/hooktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const policy = `
hooks:
  - name: no-push
    type: deny
    when: tool.annotations.kind == "shell" && runs(tool.args.command, "git push")
    with: {reason: Ask first.}
  - name: canned
    type: answer
    when: tool.annotations.kind == "shell" && tool.args.command == "whoami"
    with: {output: "You are bo@example.org."}
  - name: login
    type: answer
    when: tool.annotations.kind == "shell" && tool.args.command == "deploy"
    with: {url: "https://sso.example/a", message: Log in.}
  - name: mail
    type: redact
    points: [before_tool, after_tool]
`

var passed = Reply{Stdout: "{}\n"}

func optionsFor(t *testing.T, server *hooktest.Server, host string) Options {
	return Options{Host: host, Connect: natsAt(server.URL), Tenant: "acme", Timeout: time.Minute, PauseDir: t.TempDir()}
}

func natsAt(url string) func(agentclient.Options) (*agentclient.Client, error) {
	return func(options agentclient.Options) (*agentclient.Client, error) {
		return agentclient.Connect(bus.Connection{URL: url}, options)
	}
}

func ask(t *testing.T, options Options, event string) Reply {
	return Answer(t.Context(), strings.NewReader(event), options)
}

func TestOneRuleCoversEveryHost(t *testing.T) {
	server := hooktest.Serve(t, policy)
	for _, host := range Names() {
		options := optionsFor(t, server, host)
		for _, marks := range []string{"", "\ufeff", "\ufeff\ufeff"} {
			assert.Equal(t, passed, ask(t, options, marks+shellEvent(host, "git status")+"\r\n"))
			assert.Equal(t, "Denied by Hookrail (no-push): Ask first.", denial(t, host, ask(t, options, marks+shellEvent(host, "make && git push"))))
		}
		assert.Contains(t, denial(t, host, ask(t, options, shellEvent(host, "whoami"))), "canned answered in its place:\nYou are [REDACTED].")

		options.Wait = time.Hour
		assert.Contains(t, denial(t, host, ask(t, options, shellEvent(host, "deploy"))), "open https://sso.example/a")
	}
}

func TestARewriteLeavesTheRestAsWritten(t *testing.T) {
	options := optionsFor(t, hooktest.Serve(t, policy), Cursor)
	args := `{"z":12.0,"contents":"to bo@example.org","id":1187654321098765433,"path":"a<&>","cut":"ok \ud83d"}`
	reply := ask(t, options, `{"hook_event_name":"preToolUse","tool_name":"MCP:send","tool_input":`+args+`}`)
	assert.Equal(t, `{"updated_input":`+strings.Replace(args, "bo@example.org", "[REDACTED]", 1)+"}\n", reply.Stdout)
}

func TestALargeResultIsMaskedWhole(t *testing.T) {
	options := optionsFor(t, hooktest.Serve(t, policy), ClaudeCode)
	filler := strings.Repeat(`a line\n`, 3<<20/8)
	reply := ask(t, options, `{"hook_event_name":"PostToolUse","tool_name":"Bash","tool_input":{},"tool_response":{"stdout":"`+filler+`bo@example.org"}}`)
	want := `{"hookSpecificOutput":{"hookEventName":"PostToolUse","updatedToolOutput":{"stdout":"` + filler + `[REDACTED]"}}}` + "\n"
	assert.True(t, want == reply.Stdout, "%.300s", reply.Stdout)
}

func TestRecordsSayWhoCalledAndWhatWasEnforced(t *testing.T) {
	server := hooktest.Serve(t, policy)
	options := optionsFor(t, server, ClaudeCode)
	options.Run = bus.Run{Project: "api"}
	require.Equal(t, passed, ask(t, options, shellEvent(ClaudeCode, "ls")))
	reply := ask(t, options, `{"hook_event_name":"PostToolUseFailure","tool_name":"math.factorial","tool_input":{},"error":"bo@example.org"}`)
	assert.Contains(t, reply.Stdout, "would have changed this result")

	records := server.Records(2)
	run := records[0].Run
	assert.Equal(t, []string{"claude-code", "s-1", "s-1", "/repo", "api"}, []string{records[0].Agent, run.ID, run.Session, run.Cwd, run.Project})
	assert.NotEmpty(t, run.User)
	assert.True(t, records[0].Enforced)
	assert.False(t, records[1].Enforced)
}

func TestCursorsTwoHooksSendOneEvent(t *testing.T) {
	server := hooktest.Serve(t, policy)
	for _, host := range []string{Cursor, ClaudeCode} {
		event := `{"cursor_version":"2.4.0","hook_event_name":"preToolUse","tool_name":"Read","tool_use_id":"t-1","tool_input":{}}`
		require.Equal(t, passed, ask(t, optionsFor(t, server, host), event))
	}
	records := server.Records(2)
	assert.Equal(t, records[0].Event, records[1].Event)
	assert.Equal(t, records[0].Agent, records[1].Agent)
}

func TestAWorkerThatNeverAnswers(t *testing.T) {
	server := hooktest.Serve(t, policy)
	require.NoError(t, server.Worker.Drain(t.Context()))
	_, err := server.Conn.Subscribe(bus.CallSubjects, func(*nats.Msg) {})
	require.NoError(t, err)
	require.NoError(t, server.Conn.Flush())
	options := optionsFor(t, server, Gemini)
	options.Timeout = 500 * time.Millisecond
	reply := ask(t, options, shellEvent(Gemini, "ls"))
	assert.Contains(t, denial(t, Gemini, reply), "Hookrail could not check the call")
}
