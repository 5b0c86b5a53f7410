package hosts

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
	_, err := p.store.Decline(t.Context(), p.paused(p.run("deploy")), state.Operator{Name: "bo", Reason: "Not today."})
	require.NoError(t, err)
	assert.Contains(t, denial(t, ClaudeCode, p.run("deploy")), "Not today.")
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
