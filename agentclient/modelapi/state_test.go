package modelapi_test

import (
	"context"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient/modelapi"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/hooktest"
	"github.com/hookrail/hookrail/processors/state"
)

// awaitUse waits until the budget "credits" has settled at used tokens.
func awaitUse(t *testing.T, hooks *hooktest.Server, used int64) {
	t.Helper()
	store := must(state.New(hooks.Conn))
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		balances, err := store.Budgets(t.Context(), "acme", "credits")
		require.NoError(c, err)
		require.Len(c, balances, 1)
		assert.Equal(c, [2]int64{used, 0}, [2]int64{balances[0].Used, balances[0].Reserved})
	}, 10*time.Second, 10*time.Millisecond)
}

func TestAHangUpCostsAtLeastTheReservation(t *testing.T) {
	for name, stream := range map[string]string{"plain": "false", "reasoning": "true"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hooks := hooktest.Serve(t, "hooks: [{name: credits, type: budget, with: {limit: 99999, default_output_tokens: 9000}}]")
			ctx, hangUp := context.WithCancel(t.Context())
			s := newSetup(t, hooks, modelapi.Options{}, func(_ http.ResponseWriter, r *http.Request) {
				hangUp()
				<-r.Context().Done()
			})
			req := s.newRequest("POST", "/v1/responses", `{"model":"m-1","input":"four","stream":`+stream+`}`)
			_, err := s.transport.RoundTrip(req.WithContext(ctx)) //nolint:bodyclose // There is none.
			require.ErrorIs(t, err, context.Canceled)
			awaitUse(t, hooks, 9001)
		})
	}
}

func approvalOf(r reply) string {
	if found := regexp.MustCompile(`"kind":"approval","id":"(\w+)"`).FindStringSubmatch(r.header.Get("Hookrail-Interrupt")); found != nil {
		return found[1]
	}
	return ""
}

func approve(t *testing.T, hooks *hooktest.Server, id string) {
	t.Helper()
	_, err := must(state.New(hooks.Conn)).Approve(t.Context(), id, state.Operator{Name: "ada"})
	require.NoError(t, err)
}

func TestTheSameRequestResumesAPauseOnceThroughAnyTransport(t *testing.T) {
	hooks := hooktest.Serve(t, `
hooks:
  - {name: ask, type: approval, points: [before_model], with: {message: Ask the owner.}}
  - {name: flaky, type: deny, points: [before_model], when: run.context.n > 0}`)
	const run, breaksAHook = `{"user":"u-4","context":{"n":0}}`, `{"user":"u-4","context":{"n":[]}}`
	post := func(body, run string) reply {
		return newSetup(t, hooks, modelapi.Options{}, replying(200, fixture(t, "chat.json"))).post(chatPath, body, modelapi.RunHeader, run)
	}
	paused := post(plain, run)
	assert.Equal(t, 200, paused.status)
	assert.Contains(t, paused.body, "Ask the owner.")
	id := approvalOf(paused)
	require.Equal(t, id, approvalOf(post(plain, run)))

	approve(t, hooks, id)
	assert.NotContains(t, []string{"", id}, approvalOf(post(plain, `{"user":"another"}`)))
	assert.NotContains(t, []string{"", id}, approvalOf(post(strings.Replace(plain, "I am", "I was", 1), run)))
	post(plain, breaksAHook).isRefusal(t, 403, "hook_error")

	var racing sync.WaitGroup
	approvals := make([]string, 8)
	for i := range approvals {
		racing.Go(func() {
			got := post(plain, run)
			approvals[i] = approvalOf(got)
			assert.Equal(t, approvals[i] == "", strings.Contains(got.body, "write to"), got.body)
		})
	}
	racing.Wait()
	next := approvalOf(post(plain, run))
	assert.NotEqual(t, id, next)
	assert.ElementsMatch(t, []string{"", next, next, next, next, next, next, next}, approvals)
}

func TestAnApprovalThatAHookSaysWasUsedLetsNothingThrough(t *testing.T) {
	for point, want := range map[bus.Point]int{bus.BeforeModel: 0, bus.BeforeTool: 1} {
		hooks := serveHook(t, func(e *bus.Event) processors.Outcome { return processors.Outcome{Replayed: e.Point == point} })
		s := newSetup(t, hooks, checking, replying(200, fixture(t, "chat.json")))
		got := s.post(chatPath, plain)
		assert.Contains(t, got.body, "was used by an earlier request")
		assert.NotContains(t, got.body, "call_1")
		assert.Len(t, s.requests(), want)
	}
}

func TestAPauseKeepsItsEventIDInTheProcessThatHadIt(t *testing.T) {
	ids := make(chan string, 4)
	hooks := serveHook(t, func(e *bus.Event) processors.Outcome {
		if e.Point != bus.BeforeModel {
			return processors.Outcome{}
		}
		switch ids <- e.ID; len(ids) {
		case 1:
			return processors.Pause(bus.Interrupt{Kind: bus.InterruptURL, URL: "https://example.org"})
		case 2:
			return processors.Outcome{Verdict: bus.Deny, Code: bus.CodeHookError}
		}
		return processors.Outcome{}
	})
	s := newSetup(t, hooks, modelapi.Options{}, replying(200, fixture(t, "chat.json")))
	for range 4 {
		s.post(chatPath, plain)
	}
	first := <-ids
	assert.Equal(t, []string{first, first}, []string{<-ids, <-ids})
	assert.NotEqual(t, first, <-ids)
}
