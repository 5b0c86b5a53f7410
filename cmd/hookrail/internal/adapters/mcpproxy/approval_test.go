package mcpproxy

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/processors/state"
)

func move(id, args string) string {
	return call(id, `{"name":"move_file","arguments":`+args+`,"_meta":{"progressToken":1}}`)
}

// givesUp makes a call that pauses, cancels it as a client's timeout does, and returns its approval.
func (s *script) givesUp(id, args string) string {
	s.t.Helper()
	s.clientSays(move(id, args))
	found := regexp.MustCompile(`approvals approve ([^)]+)`).FindStringSubmatch(s.clientHears())
	require.NotNil(s.t, found)
	s.clientSays(`{"method":"notifications/cancelled","params":{"requestId":` + id + `}}`)
	return found[1]
}

func TestAClientsNextTryFindsItsApproval(t *testing.T) {
	s := newListedScript(t)
	store, err := state.New(s.hooks.Conn)
	require.NoError(t, err)
	const args, reordered = `{"source":"a","destination":"b"}`, `{"destination":"b", "source":"a"}`
	first := s.givesUp("1", args)
	_, err = store.Approve(t.Context(), first, state.Operator{Name: "bo"})
	require.NoError(t, err)
	s.clientSays(move("2", reordered))
	s.serverAnswers(says("moved"))
	assert.Equal(t, response("2", says("moved")), s.clientHears())

	second := s.givesUp("3", args)
	require.NotEqual(t, first, second, "one approval serves one call")
	_, err = store.Decline(t.Context(), second, state.Operator{Name: "bo"})
	require.NoError(t, err)
	for _, id := range []string{"4", "5", "6"} {
		s.clientSays(move(id, args))
		assert.Contains(t, s.clientHears(), "stays declined until")
	}
	s.nothingPassed()
}

func TestAReplayedApprovalRunsNothing(t *testing.T) {
	s := newListedScript(t)
	s.clientSays(call("1", `{"name":"refund"}`))
	assert.Contains(t, s.clientHears(), "its approval has already been used")
	s.nothingPassed()
}
