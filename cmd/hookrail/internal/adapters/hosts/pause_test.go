package hosts

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/hooktest"
	"github.com/hookrail/hookrail/processors/state"
)

// pauses is a chain that wants every call approved, and a hook that does not wait.
type pauses struct {
	*testing.T
	server  *hooktest.Server
	store   *state.Store
	options Options
}

func newPauses(t *testing.T) *pauses {
	server := hooktest.Serve(t, "hooks: [{name: review, type: approval}]")
	store, err := state.New(server.Conn)
	require.NoError(t, err)
	return &pauses{t, server, store, optionsFor(t, server, ClaudeCode)}
}

func (p *pauses) run(command string) Reply {
	return ask(p.T, p.options, shellEvent(ClaudeCode, command))
}

// paused returns the approval that a reply asks for.
func (p *pauses) paused(reply Reply) string {
	p.Helper()
	found := regexp.MustCompile(`hookrail approvals approve (\S+)`).FindStringSubmatch(denial(p.T, ClaudeCode, reply))
	require.NotNil(p, found, reply.Stdout)
	return found[1]
}

func (p *pauses) approve(id string) {
	_, err := p.store.Approve(p.Context(), id, state.Operator{Name: "bo"})
	require.NoError(p, err)
}

func TestAnApprovalWithinTheWait(t *testing.T) {
	p := newPauses(t)
	p.options.Wait = time.Minute
	reply := make(chan Reply)
	go func() { reply <- p.run("deploy") }()
	p.approve(p.server.Records(1)[0].Interrupt.ID)
	assert.Equal(t, passed, <-reply)

	p.options.Wait = 0
	p.paused(p.run("deploy"))
}

func TestARetryRunsOnceAfterItsApproval(t *testing.T) {
	p := newPauses(t)
	id := p.paused(p.run("deploy"))
	assert.Equal(t, id, p.paused(p.run("deploy")), "a retry before the approval asks nobody again")
	p.approve(id)
	assert.NotEqual(t, id, p.paused(p.run("deploy --force")))

	elsewhere := *p
	elsewhere.options.Run.Cwd = "/another"
	assert.NotEqual(t, id, elsewhere.paused(elsewhere.run("deploy")))

	const retries = 4
	replies, ran := make(chan Reply), 0
	for range retries {
		go func() { replies <- p.run("deploy") }()
	}
	for range retries {
		if reply := <-replies; reply == passed {
			ran++
		} else {
			assert.NotEqual(t, id, p.paused(reply))
		}
	}
	assert.Equal(t, 1, ran)
}

func TestACopiedTicketRunsNothing(t *testing.T) {
	p := newPauses(t)
	id := p.paused(p.run("deploy"))
	p.approve(id)
	copied := t.TempDir()
	require.NoError(t, os.CopyFS(copied, os.DirFS(p.options.PauseDir)))
	require.Equal(t, passed, p.run("deploy"))

	p.options.PauseDir = copied
	assert.NotEqual(t, id, p.paused(p.run("deploy")))
}

func TestADeclinedRetryIsDenied(t *testing.T) {
	p := newPauses(t)
	declined, err := p.store.Decline(t.Context(), p.paused(p.run("deploy")), state.Operator{Name: "bo", Reason: "Not today."})
	require.NoError(t, err)
	for range 3 {
		reason := denial(t, ClaudeCode, p.run("deploy"))
		assert.Contains(t, reason, "Not today.")
		assert.Contains(t, reason, "until "+declined.Expires.Format(time.RFC3339))
	}
}

func TestAnOutageDoesNotSpendAnApproval(t *testing.T) {
	p := newPauses(t)
	p.approve(p.paused(p.run("deploy")))
	down := withoutNATS(t, ClaudeCode)
	down.Tenant, down.PauseDir = p.options.Tenant, p.options.PauseDir
	assert.Contains(t, denial(t, ClaudeCode, ask(t, down, shellEvent(ClaudeCode, "deploy"))), "cannot connect")
	assert.Equal(t, passed, p.run("deploy"))
}

func TestAPauseThatCannotBeRememberedSaysSo(t *testing.T) {
	p := newPauses(t)
	p.options.PauseDir = filepath.Join(os.DevNull, "paused")
	assert.Contains(t, denial(t, ClaudeCode, p.run("deploy")), "will need a new approval")
}

func TestARetryMayOrderItsArgumentsAnew(t *testing.T) {
	p := newPauses(t)
	run := func(args string) Reply {
		return ask(t, p.options, `{"hook_event_name":"PreToolUse","tool_name":"mcp__files__copy","tool_input":`+args+`}`)
	}
	id := p.paused(run(`{"path":"a","file_path":"b","options":{"x":1,"y":"é"}}`))
	p.approve(id)
	const reordered = `{"options": {"y":"\u00e9","x":1}, "file_path":"b", "path":"a"}`
	assert.Equal(t, passed, run(reordered))
	assert.NotEqual(t, id, p.paused(run(reordered)))
}

func TestATicketOfAnEarlierReleaseIsHonoured(t *testing.T) {
	p := newPauses(t)
	p.options.Run = bus.Run{User: "bo", Cwd: "/repo"}
	const args = `{"z":1, "a":2}`
	run := func() Reply {
		return ask(t, p.options, `{"hook_event_name":"PreToolUse","tool_name":"pay","tool_input":`+args+`}`)
	}
	p.approve(p.paused(run()))
	left, err := filepath.Glob(filepath.Join(p.options.PauseDir, "*"))
	require.NoError(t, err)
	require.NoError(t, os.Rename(left[0], filepath.Join(p.options.PauseDir, "v1-"+digest("acme", ClaudeCode, "/"+ClaudeCode, "bo", "/repo", "pay", args))))
	assert.Equal(t, passed, run())
}

func cursorEvent(id string) string {
	return `{"cursor_version":"2.4.0","hook_event_name":"preToolUse","tool_name":"MCP:refund","tool_use_id":"` + id + `","tool_input":{}}`
}

func TestACallIDThatIsUsedTwiceGetsOneApproval(t *testing.T) {
	p := newPauses(t)
	p.options.Host, p.options.Wait = Cursor, time.Minute
	reply := make(chan Reply)
	go func() { reply <- ask(t, p.options, cursorEvent("t-1")) }()
	p.approve(p.server.Records(1)[0].Interrupt.ID)
	require.Equal(t, passed, <-reply)

	p.options.Wait = 0
	assert.Contains(t, denial(t, Cursor, ask(t, p.options, cursorEvent("t-1"))), "must approve")
}

func TestCursorsTwoHooksShareAnApproval(t *testing.T) {
	p := newPauses(t)
	both := func(id string) (replies []Reply) {
		for _, p.options.Host = range []string{Cursor, ClaudeCode} {
			replies = append(replies, ask(t, p.options, cursorEvent(id)))
		}
		return replies
	}
	both("t-1")
	p.approve(p.server.Records(1)[0].Interrupt.ID)
	assert.Equal(t, []Reply{passed, passed}, both("t-2"))
	assert.NotContains(t, both("t-3"), passed)
}

func TestADenialThatWillEndSaysSo(t *testing.T) {
	options := optionsFor(t, hooktest.Serve(t, `
hooks:
  - {name: daily, type: budget, tools: [Bash], with: {unit: calls, limit: 1, window: month}}
`), ClaudeCode)
	require.Equal(t, passed, ask(t, options, shellEvent(ClaudeCode, "ls")))
	assert.Regexp(t, `reopens at \d{4}-`, denial(t, ClaudeCode, ask(t, options, shellEvent(ClaudeCode, "ls"))))
	c, err := parse(ClaudeCode, []byte(shellEvent(ClaudeCode, "ls")))
	require.NoError(t, err)
	assert.Contains(t, string(c.answer(c.Denied(bus.CodeHookTimeout, "Slow."))), "Slow."+mayPassLater)
}
