package state

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

// served is one hookrail serve, as its operators and an agent of acme reach it.
type served struct {
	*rig.Served
	fleet
	t     *testing.T
	js    jetstream.JetStream
	agent *agentclient.Client
}

func serve(t *testing.T, config string, args ...string) *served {
	s := &served{Served: rig.Serve(t, config, args...), t: t}
	s.url = s.NATS
	s.agent = s.client(t, "acme")
	var err error
	s.js, err = jetstream.New(rig.Connect(t, s.NATS))
	require.NoError(t, err)
	return s
}

func (s *served) get(path string) string {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.HTTP+path, nil)
	require.NoError(s.t, err)
	request.Header.Set("Authorization", "Bearer "+s.Await(`#token=(\S+)`)[1])
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	assert.Equal(s.t, http.StatusOK, response.StatusCode, "%.200s", body)
	return string(body)
}

func (s *served) put(subject, text string) {
	_, err := s.js.Publish(s.t.Context(), subject, []byte(text))
	require.NoError(s.t, err)
}

// reads counts the rows of a stream that are asked for while do runs. It waits for the first
// few, as the server may answer a request before it hands a copy to other subscribers.
func (s *served) reads(stream string, awaited int, do func()) int {
	requests, err := s.js.Conn().SubscribeSync("$JS.API.STREAM.MSG.GET." + stream)
	require.NoError(s.t, err)
	require.NoError(s.t, s.js.Conn().Flush())
	do()
	for range awaited {
		_, err := requests.NextMsg(rig.Timeout)
		require.NoError(s.t, err)
	}
	require.NoError(s.t, s.js.Conn().Flush())
	count, _, err := requests.Pending()
	require.NoError(s.t, err)
	require.NoError(s.t, requests.Unsubscribe())
	return awaited + count
}

func (s *served) awaitStop(tenant string) {
	s.t.Helper()
	agent := s.client(s.t, tenant)
	require.Eventually(s.t, func() bool { return agent.Decide(s.t.Context(), beforeTool("t", `{}`)).Code == bus.CodeStopped }, rig.Timeout, 10*time.Millisecond)
}

type listed struct {
	ID  string `json:"id"`
	Key string `json:"key"`
}

func (s *served) list(args ...string) (items []listed) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal([]byte(s.hookrail(s.t, append(args, "--json")...)), &items))
	return items
}

func TestAnUnreadableRowHidesNoOther(t *testing.T) {
	s := serve(t, "hooks: [{name: ask, type: approval, tools: [refund]}, {name: quota, type: budget, tools: [search], with: {unit: calls, limit: 5}}]")
	s.put("hookrail.state.control.stop.damaged", "{")
	s.put("hookrail.state.control.budget.later", `{"v":2}`)
	s.put("hookrail.state.approval.aaaaaaaaaaaaaaaaaaaa", "{")
	s.put("hookrail.state.ledger.budget.acme.a.a", "{")
	assert.Contains(t, s.hookrail(t, "stop", "--tenant", "globex"), "globex")
	s.awaitStop("globex")
	assert.Contains(t, s.hookrail(t, "status"), "hookrail.state.control.stop.damaged")
	assert.Contains(t, s.get("/metrics"), "hookrail_worker_unreadable_rows 2")

	id := s.agent.Decide(t.Context(), beforeTool("refund", `{}`)).Interrupt.ID
	assert.Equal(t, bus.Continue, s.agent.Decide(t.Context(), beforeTool("search", `{}`)).Verdict)
	for command, shown := range map[string]string{"approvals": id, "budgets": "quota"} {
		result := rig.Run(t, "", command, "--nats", s.NATS)
		assert.Contains(t, result.Stdout, shown)
		assert.Contains(t, result.Stderr, "cannot be read")
	}
	rig.Worker(t, s.NATS, "-c", s.ConfigFile)
}

func TestAStopHoldsWhenStorageIsFull(t *testing.T) {
	s := serve(t, "hooks: []", "--nats-config", rig.WriteFile(t, "nats.conf", "jetstream {max_file_store: 4MB}"))
	for _, tenant := range []string{"acme", "globex"} {
		var err error
		for err == nil {
			_, err = s.js.Publish(t.Context(), "hookrail.ops.filler", make([]byte, 50_000))
		}
		require.ErrorContains(t, err, "insufficient resources")
		assert.Contains(t, s.hookrail(t, "stop", "--tenant", tenant), tenant)
		s.awaitStop(tenant)
	}
}

func TestAnApprovalIsSpentOnce(t *testing.T) {
	s := serve(t, "hooks: [{name: ask, type: approval, with: {once: true}}]")
	runs := 0
	refund := func(context.Context, bus.Tool) (bus.JSON, error) { runs++; return bus.String("paid"), nil }
	_, err := s.agent.CallTool(t.Context(), agentclient.ToolCall{Tool: bus.Tool{Name: "refund"}}, refund)
	var paused *agentclient.PausedError
	require.ErrorAs(t, err, &paused)
	s.hookrail(t, "approvals", "approve", paused.Interrupt.ID)
	_, err = s.agent.ResumeTool(t.Context(), paused, refund)
	require.NoError(t, err)
	again, err := s.agent.ResumeTool(t.Context(), paused, refund)
	require.NoError(t, err)
	assert.Contains(t, bus.Text(again.Output), "already been used")
	assert.Equal(t, 1, runs)
}

func TestARemoteHookCannotAskForAnApprovalThatNobodyCanGive(t *testing.T) {
	s := serve(t, "hooks: [{name: review, type: remote, timeout: 1m, with: {subject: hooks.review}}]")
	_, err := s.js.Conn().Subscribe("hooks.review", func(msg *nats.Msg) {
		_ = msg.Respond([]byte(`{"verdict":"handled","interrupt":{"kind":"approval","id":"mine"}}`))
	})
	require.NoError(t, err)
	require.NoError(t, s.js.Conn().Flush())
	d := s.agent.Decide(t.Context(), beforeTool("refund", `{}`))
	assert.Equal(t, bus.CodeHookError, d.Code)
	assert.Contains(t, d.Reason, "hook of type approval")
}

func TestBudgetKeysAreShownScrubbed(t *testing.T) {
	s := serve(t, "hooks: [{name: repeats, type: budget, with: {unit: calls, limit: 1, per: toJson(tool.args)}}]")
	call := beforeTool("mail", `{"to":"bo@example.org"}`)
	s.agent.Decide(t.Context(), call)
	key := s.list("budgets")[0]
	require.Equal(t, `{"to":"[REDACTED]"}`, key.Key)

	topUp := []string{"budgets", "top-up", "1", "--tenant", "acme", "--hook", "repeats"}
	assert.Contains(t, rig.Run(t, "", append(topUp, "--key", key.Key, "--nats", s.NATS)...).Stderr, "--id")
	shown := s.hookrail(t, append(topUp, "--id", key.ID)...)
	assert.Equal(t, bus.Continue, s.agent.Decide(t.Context(), call).Verdict)
	shown += s.hookrail(t, "budgets") + s.get("/console/api/budgets") + s.get("/console/api/decisions")
	assert.NotContains(t, shown, "bo@example.org")
}

func TestAListReadsWhatItShows(t *testing.T) {
	const rows = 300
	s := serve(t, `
hooks:
  - {name: ask, type: approval, tools: [refund]}
  - {name: quota, type: budget, tools: [search], with: {unit: calls, limit: 5, per: tool.args.key}}`)
	var ids []string
	for i := range rows {
		ids = append(ids, s.agent.Decide(t.Context(), beforeTool("refund", `{"note":"`+strings.Repeat("word ", 200)+`"}`)).Interrupt.ID)
		s.agent.Decide(t.Context(), beforeTool("search", fmt.Sprintf(`{"key":"k-%d"}`, i)))
	}
	poll := func() { s.get("/console/api/attention"); s.get("/console/api/approvals") }
	for range 2 {
		assert.Less(t, s.reads("HOOKRAIL_APPROVALS", 0, poll), 30)
	}
	assert.Less(t, s.reads("HOOKRAIL_APPROVALS", 0, func() { assert.Empty(t, s.list("approvals", "list", "--tenant", "other")) }), 2)
	assert.Equal(t, 1, s.reads("HOOKRAIL_LEDGER", 1, func() {
		assert.Equal(t, "k-7", s.list("budgets", "--tenant", "acme", "--hook", "quota", "--key", "k-7")[0].Key)
	}))
	assert.Len(t, s.list("budgets", "--key", "k-7"), 1)

	assert.Less(t, s.reads("HOOKRAIL_APPROVALS", 0, func() {
		assert.Equal(t, []listed{{ID: ids[3]}, {ID: ids[4]}}, s.list("approvals", "list", "--offset", "3", "--limit", "2"))
	}), 40)
	assert.Contains(t, rig.Run(t, "", "approvals", "--nats", s.NATS).Stderr, "--offset 200")
	assert.Len(t, s.list("approvals"), rows, "programs get every row unless they ask for a page")
	var paged []listed
	assert.Equal(t, rows, s.reads("HOOKRAIL_LEDGER", rows, func() {
		paged = append(s.list("budgets", "--limit", "170"), s.list("budgets", "--offset", "170")...)
	}))
	assert.ElementsMatch(t, s.list("budgets"), paged)
}
