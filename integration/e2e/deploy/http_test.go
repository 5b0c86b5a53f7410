//go:build e2e

package deploy

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

const (
	tokensFile  = "secrets/tokens/tokens.yaml"
	providerKey = "the-key-that-the-proxy-holds"
	publicURL   = "https://hooks.example.org"
)

// writeChain writes the shipped chain with an approval added.
func (s *stage) writeChain(name string) {
	chain := strings.Replace(s.read("config/hookrail.yaml"), "hooks:\n", "hooks:\n  - {name: ask, type: approval, tools: [refund], with: {show: [tool.args.order]}}\n", 1)
	require.NoError(s.t, os.WriteFile(s.path(name), []byte(chain), 0o600))
}

func (s *stage) token(holder string) string {
	return regexp.MustCompile(holder + `, token: (\w+)`).FindStringSubmatch(s.read(tokensFile))[1]
}

// checkGateway reads and edits a paused call, which takes the state key.
func (s *stage) checkGateway(host string, agent *agentclient.Client) {
	refund := toolCall("refund-1", "refund", `{"order":"A-17","amount":900}`)
	pause := agent.Decide(s.t.Context(), refund).Interrupt
	require.NotNil(s.t, pause)
	assert.Contains(s.t, pause.URL, publicURL)
	approvals := func(args ...string) string {
		result := rig.Run(s.t, "", append([]string{"approvals", "--gateway", "http://" + s.address(host, "8080"), "--token", s.token("admin")}, args...)...)
		require.Zero(s.t, result.Status, result.Stderr)
		return result.Stdout
	}
	assert.Contains(s.t, approvals("show", pause.ID), "A-17")
	approvals("approve", pause.ID, "--args", `{"order":"A-17","amount":50}`)
	assert.Contains(s.t, string(agent.Decide(s.t.Context(), refund).Changes.Tool), `"amount":50`)
}

func startProvider(t *testing.T) string {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer "+providerKey, r.Header.Get("Authorization"))
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":"Ask bo@example.org"}}]}`)
	}))
	t.Cleanup(provider.Close)
	return provider.URL
}

func (s *stage) checkProxy(host string) {
	for token, wanted := range map[string]string{s.token("support-bot"): "Ask [REDACTED]", "unknown": `"error"`} {
		body := strings.NewReader(`{"model":"m","messages":[{"role":"user","content":"Hello"}]}`)
		request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, "http://"+s.address(host, "8080")+"/v1/chat/completions", body)
		require.NoError(s.t, err)
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
		response, err := http.DefaultClient.Do(request)
		require.NoError(s.t, err)
		reply, _ := io.ReadAll(response.Body)
		require.NoError(s.t, response.Body.Close())
		assert.Contains(s.t, string(reply), wanted)
	}
}
