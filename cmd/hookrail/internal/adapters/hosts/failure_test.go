package hosts

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// shellEvent is the event that a host sends before it runs command.
func shellEvent(host, command string) string {
	names := map[string][2]string{
		ClaudeCode: {preToolUse, "Bash"}, Codex: {preToolUse, "Bash"},
		Gemini: {"BeforeTool", "run_shell_command"}, Cursor: {"preToolUse", "Shell"},
	}[host]
	return `{"session_id":"s-1","cwd":"/repo","hook_event_name":"` + names[0] + `","tool_name":"` + names[1] +
		`","tool_input":{"command":` + string(bus.String(command)) + `}}`
}

// denial returns the reason of a reply, which must be the host's own denial.
func denial(t *testing.T, host string, reply Reply) string {
	t.Helper()
	require.Zero(t, reply.Status, reply.Stderr)
	text, verdict, reason := bus.JSON(reply.Stdout), "decision", "reason"
	switch host {
	case ClaudeCode, Codex:
		text, verdict, reason = rawjson.Get(text, "hookSpecificOutput"), "permissionDecision", "permissionDecisionReason"
	case Cursor:
		verdict, reason = "permission", "agent_message"
	}
	require.Equal(t, "deny", bus.Text(rawjson.Get(text, verdict)), reply.Stdout)
	return bus.Text(rawjson.Get(text, reason))
}

// silentServer accepts connections and says nothing.
func silentServer(t *testing.T) (net.Listener, Options) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener, Options{Connect: natsAt("nats://" + listener.Addr().String()), Tenant: "t", Timeout: time.Minute}
}

func withoutNATS(t *testing.T, host string) Options {
	listener, options := silentServer(t)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	options.Host = host
	return options
}

func TestFailuresAreTheHostsDenial(t *testing.T) {
	for _, host := range Names() {
		event := shellEvent(host, "tulip42")
		for _, row := range []struct {
			input, want string
			invalid     error
		}{
			{input: event, want: "cannot connect to NATS"},
			{input: event, want: "unknown flag", invalid: errors.New("unknown flag")},
			{input: strings.Replace(event, `{"command"`, `{"command":"ls","command"`, 1), want: "cannot be read"},
			{input: strings.Replace(event, "tulip42", "tulip42\xff", 1), want: "not UTF-8"},
			{input: strings.Replace(event, `"command"`, `"cmd"`, 1), want: "has no command"},
			{input: strings.Replace(event, `"tool_name"`, `"name"`, 1), want: "has no tool_name"},
			{input: strings.Replace(event, `"tool_input"`, `"input"`, 1), want: "has no tool_input"},
		} {
			options := withoutNATS(t, host)
			options.Invalid = row.invalid
			reason := denial(t, host, Answer(t.Context(), strings.NewReader(row.input), options))
			assert.Contains(t, reason, row.want)
			assert.NotContains(t, reason, "tulip42")
		}
	}
}

type panicking struct{}

func (panicking) Read([]byte) (int, error) { panic("tulip42") }

func TestAnUnknownEventIsBlockedByStatus(t *testing.T) {
	text := strings.NewReader
	huge := text(shellEvent(Codex, strings.Repeat("x", bus.MaxEventBytes+1<<16)))
	for want, stdin := range map[string]io.Reader{
		"standard input is empty":    text(" \r\n"),
		"cannot be read":             text(`{"tool_input":{"command":"tulip42`),
		"is not a JSON object":       text(`["tulip42"]`),
		"cwd has the wrong type":     text(`{"cwd":["tulip42"]}`),
		"has no hook_event_name":     text(`{"tool_name":"Bash"}`),
		"is an event of gemini":      text(shellEvent(Gemini, "ls")),
		"name is not known":          text(strings.Replace(shellEvent(Codex, "tulip42"), preToolUse, " PreToolUse", 1)),
		"over the limit of 32 MiB":   huge,
		"reading standard input: no": iotest.ErrReader(errors.New("no")),
		"the hook crashed":           panicking{},
	} {
		reply := Answer(t.Context(), stdin, withoutNATS(t, Codex))
		assert.Equal(t, 2, reply.Status, want)
		assert.Empty(t, reply.Stdout, want)
		assert.Contains(t, reply.Stderr, want)
		assert.NotContains(t, reply.Stderr, "tulip42")
	}
	assert.Zero(t, huge.Len(), "a host must be able to finish writing")
}

func TestStandardInputThatNeverCloses(t *testing.T) {
	stdin, host := io.Pipe()
	defer func() { _ = host.Close() }()
	options := withoutNATS(t, Gemini)
	options.Timeout = 10 * time.Millisecond
	assert.Equal(t, Reply{Status: 2, Stderr: "Hookrail could not check the call: standard input was not closed in time.\n"}, Answer(t.Context(), stdin, options))
}

func TestAServerThatHangs(t *testing.T) {
	listener, options := silentServer(t)
	options.Host = Codex
	ctx, giveUp := context.WithCancel(t.Context())
	accepted := make(chan net.Conn, 1)
	go func() {
		conn, _ := listener.Accept()
		accepted <- conn
		giveUp()
	}()
	assert.Contains(t, denial(t, Codex, Answer(ctx, strings.NewReader(shellEvent(Codex, "ls")), options)), "in time")
	require.NoError(t, (<-accepted).Close())
}

func TestAResultIsWithheldWithoutNATS(t *testing.T) {
	event := `{"hook_event_name":"AfterTool","tool_name":"refund","tool_input":{},"tool_response":{"llmContent":"done"}}`
	reason := denial(t, Gemini, Answer(t.Context(), strings.NewReader(event), withoutNATS(t, Gemini)))
	assert.Contains(t, reason, "The call did run and its result was withheld; do not repeat it.")
}

func TestOtherEventsGetNoObjection(t *testing.T) {
	for host, event := range map[string]string{
		ClaudeCode: `{"hook_event_name":"SessionStart"}`,
		Codex:      `{"hook_event_name":"PermissionRequest","tool_name":"Bash","tool_input":{}}`,
		Gemini:     `{"hook_event_name":"AnEventOfALaterRelease"}`,
		Cursor:     `{"hook_event_name":"postToolUseFailure","tool_name":"Shell","failure_type":"permission_denied"}`,
	} {
		assert.Equal(t, Reply{Stdout: "{}\n"}, Answer(t.Context(), strings.NewReader(event), withoutNATS(t, host)))
	}
}
