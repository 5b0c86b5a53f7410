package state

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

func TestAnApproverIsToldOnceAndDecidesWithAToken(t *testing.T) {
	posts := map[string]chan string{"/chat": make(chan string, 99), "/actions": make(chan string, 99)}
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posts[r.URL.Path] <- string(body)
	}))
	t.Cleanup(webhook.Close)
	next := func(path string) string {
		select {
		case body := <-posts[path]:
			return body
		case <-time.After(rig.Timeout):
			return "nothing came"
		}
	}
	token := strings.Repeat("finance", 3)
	s := serve(t, `
hooks: [{name: ask, type: approval, with: {approvers: [finance], show: [tool.args.to]}}]
observers:
  - {name: chat, type: webhook, when: interrupt.kind == "approval", actions: [approve], with: {url: "`+webhook.URL+`/chat"}}
  - {name: actions, type: webhook, actions: ["*"], with: {url: "`+webhook.URL+`/actions"}}`,
		"--public-url", "https://hooks.example.org", "--tokens", rig.WriteFile(t, "tokens.yaml", "version: 1\noperators: [{name: ada, groups: [finance], token: "+token+"}]"))
	refund := beforeTool("refund", `{"to":"bo@example.org","amount":900}`)
	refund.ID = "r-1"
	var id string
	for range 3 {
		id = s.agent.Decide(t.Context(), refund).Interrupt.ID
	}
	assert.Contains(t, next("/chat"), `"url":"https://hooks.example.org/console/#/approval?id=`+id)

	bare := rig.Run(t, "", "approvals", "approve", id, "--by", "ada", "--nats", s.NATS)
	require.Equal(t, 1, bare.Status)
	assert.Contains(t, bare.Stderr, "--gateway and --token")
	assert.Contains(t, rig.Run(t, "", "approvals", "approve", id, "--token", token, "--nats", s.NATS).Stderr, "a token needs --gateway")
	assert.NotContains(t, s.hookrail(t, "approvals", "show", id, "--state-key-file", s.Data+"/state.key"), "bo@example.org")
	signedIn := func(args ...string) string {
		return s.hookrail(t, append([]string{"approvals", "--gateway", s.HTTP, "--token", token}, args...)...)
	}
	assert.Contains(t, signedIn("list"), id)
	assert.Contains(t, signedIn("show", id), "bo@example.org")
	assert.Regexp(t, `By +ada`, signedIn("approve", id, "--by", "eve", "--args", `{"to":"[REDACTED]","amount":50}`))
	assert.Contains(t, string(s.agent.Decide(t.Context(), refund).Changes.Tool), `{"to":"bo@example.org","amount":50}`)
	for path := range posts {
		assert.Regexp(t, `"action":"approve","by":"ada".*"edited":true`, next(path), path)
	}

	assert.Contains(t, rig.Run(t, "", "stop", "--tenant", "acme", "--agent", "bto", "--nats", s.NATS).Stderr, "no call from acme/bto")
	assert.Empty(t, rig.Run(t, "", "stop", "--tenant", "acme", "--agent", "bot", "--nats", s.NATS).Stderr)
}
