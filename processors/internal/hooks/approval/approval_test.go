package approval_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/hooktest"
	"github.com/hookrail/hookrail/processors/state"
)

func serve(t *testing.T, config string) (send func(id, args, role string) bus.Decision, store *state.Store) {
	s := hooktest.Serve(t, config)
	store, err := state.New(s.Conn)
	require.NoError(t, err)
	return func(id, args, role string) bus.Decision {
		data := bus.Data{Run: bus.Run{Role: role}, Tool: bus.Tool{Name: "refund", Args: bus.JSON(args)}}
		return s.Client.Decide(t.Context(), &bus.Event{Point: bus.BeforeTool, ID: id, Data: data})
	}, store
}

func approve(t *testing.T, store *state.Store, d bus.Decision) {
	t.Helper()
	require.NotNil(t, d.Interrupt, d.Reason)
	_, err := store.Approve(t.Context(), d.Interrupt.ID, state.Operator{Name: "ada"})
	require.NoError(t, err)
}

func TestAnApprovalIsForOneEventAsTheApproverSawIt(t *testing.T) {
	send, store := serve(t, `
hooks:
  - {name: route, type: set, with: {tool.args.account: run.role}}
  - {name: ask, type: approval}
`)
	paused := send("a", `{"amount":5}`, "x")
	assert.Equal(t, paused.Interrupt.ID, send("a", `{"amount":5}`, "x").Interrupt.ID)
	approve(t, store, paused)
	assert.NotNil(t, send("b", `{"amount":5}`, "x").Interrupt, "another event")
	assert.Equal(t, bus.CodeInvalidEvent, send("a", `{"amount":500}`, "x").Code)
	for _, replayed := range []bool{false, true} {
		d := send("a", `{"amount":5}`, "x")
		assert.Equal(t, bus.Continue, d.Verdict)
		assert.Equal(t, replayed, d.Replayed)
	}

	changed := send("a", `{"amount":5}`, "y")
	require.NotNil(t, changed.Interrupt, "an earlier hook now gives other arguments")
	_, err := store.Approve(t.Context(), paused.Interrupt.ID, state.Operator{Name: "ada"})
	require.ErrorIs(t, err, state.ErrNotFound, "the old id does not approve the new arguments")
	_, err = store.Decline(t.Context(), changed.Interrupt.ID, state.Operator{Name: "ada", Reason: "Ask bo@example.org."})
	require.NoError(t, err)
	declined := send("a", `{"amount":5}`, "z")
	assert.Equal(t, bus.CodeApprovalDeclined, declined.Code)
	assert.Regexp(t, `^A person declined this call. Ask \[REDACTED\]. It stays declined until \d{4}-\S+Z.$`, declined.Reason)
}

func TestAPauseGivesBackWhatEarlierHooksTook(t *testing.T) {
	send, store := serve(t, `
hooks:
  - {name: once, type: budget, with: {unit: calls, limit: 1}}
  - {name: first, type: approval}
  - {name: second, type: approval}
`)
	assert.NotNil(t, send("other", `{}`, "").Interrupt)
	approve(t, store, send("a", `{}`, ""))
	approve(t, store, send("a", `{}`, ""))
	d := send("a", `{}`, "")
	assert.Equal(t, bus.Continue, d.Verdict, d.Reason)
	assert.False(t, d.Replayed, "no earlier request got through")
	assert.Equal(t, bus.CodeBudget, send("other", `{}`, "").Code)
}

func TestShadowModeAsksNobody(t *testing.T) {
	send, store := serve(t, "hooks: [{name: ask, type: approval, mode: shadow}]")
	assert.Equal(t, bus.Continue, send("a", `{}`, "").Verdict)
	approvals, err := store.Approvals(t.Context(), "")
	require.NoError(t, err)
	assert.Empty(t, approvals)
}

func TestOnceLetsOneAttemptThroughWithItsResends(t *testing.T) {
	s := hooktest.Serve(t, `
hooks:
  - {name: ask, type: approval, with: {once: true}}
  - {name: later, type: deny, when: run.role == "guest"}`)
	store, err := state.New(s.Conn)
	require.NoError(t, err)
	for name, attempt := range map[string]func(*bus.Event, int){
		"by attemptid":  func(e *bus.Event, n int) { e.AttemptID = strconv.Itoa(n) },
		"by expirytime": func(e *bus.Event, n int) { e.Expires = time.Date(2200, 1, n, 0, 0, 0, 0, time.UTC) },
	} {
		send := func(n int, role string) bus.Decision {
			e := &bus.Event{Tenant: "acme", Agent: "bot", Point: bus.BeforeTool, Source: "/bot", ID: name}
			e.Tool.Name, e.Run.Role = "refund", role
			attempt(e, n)
			msg, err := e.Encode(bus.Structured)
			require.NoError(t, err)
			reply, err := s.Conn.RequestMsg(msg, time.Minute)
			require.NoError(t, err)
			d, err := bus.DecodeDecision(reply)
			require.NoError(t, err)
			return d
		}
		approve(t, store, send(1, ""))
		assert.Equal(t, "later", send(2, "guest").Hook, "a call that is denied later does not spend it")
		assert.Equal(t, bus.Continue, send(3, "").Verdict, name)
		assert.Contains(t, send(4, "").Reason, "already been used", name)
		assert.Equal(t, bus.Continue, send(3, "").Verdict, "a resend %s", name)
	}
}
