package codingagents

import (
	"encoding/pem"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

func TestALaptopNeedsOnlyAGatewayAndAToken(t *testing.T) {
	token := strings.Repeat("tulip", 4)
	served := rig.Serve(t, noPush+`
  - {name: strangers, type: deny, when: 'tenant != "acme" || agent != "coding" || run.user != "u-4"', with: {reason: Not known.}}
  - {name: review, type: approval, when: 'has(tool.args.command) && tool.args.command == "deploy"', with: {once: true}}
  - {name: no-wipe, type: deny, tools: [wipe], with: {reason: No wiping.}}
`, "--tokens", rig.WriteFile(t, "tokens.yml", "{version: 1, agents: [{tenant: acme, agent: coding, user: u-4, token: "+token+"}]}"))
	behind, err := url.Parse(served.HTTP)
	require.NoError(t, err)
	front := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(behind))
	defer front.Close()
	roots := rig.WriteFile(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))
	home := t.TempDir()
	env := []string{"HOME=" + home, "XDG_CACHE_HOME=" + home, "CODEX_HOME=", "HOOKRAIL_GATEWAY=" + front.URL, "HOOKRAIL_TLS_CA=" + roots, "HOOKRAIL_TOKEN=" + token}
	hook := func(command string, args ...string) string {
		result := rig.Exec(t, env, bashEvent(command), rig.Hookrail(t), append([]string{"hook", "codex", "--timeout", "1m", "--wait", "0"}, args...)...)
		assert.NotContains(t, result.Stdout+result.Stderr, "tulip")
		return result.Stdout
	}
	assert.Equal(t, "{}\n", hook("ls"))
	assert.Contains(t, hook("git push"), "Ask first.")
	assert.Contains(t, hook("ls", "--tenant", "globex"), "bound to another tenant")
	assert.Contains(t, hook("ls", "--run", `{"user":"u-5"}`), "bound to another run.user")
	assert.Contains(t, hook("ls", "--token", token+"x"), "none that it knows")
	assert.Contains(t, hook("ls", "--tls-ca", ""), "certificate")
	assert.Equal(t, "{}\n", hook("ls", "--token", "", "--token-file", rig.WriteFile(t, "token", "\ufeff"+token+"\r\n")))

	id := regexp.MustCompile(`approvals approve (\w+)`).FindStringSubmatch(hook("deploy"))[1]
	require.Zero(t, rig.Run(t, "", "approvals", "approve", id, "--nats", served.NATS).Status)
	assert.Equal(t, "{}\n", hook("deploy"))
	assert.Contains(t, hook("deploy"), "must approve")

	const session = `{"id":1,"method":"tools/call","params":{"name":"wipe"}}` + "\n"
	const listsNoTools = `read -r line; echo "$line" | sed 's/.*"id":\("[^"]*"\).*/{"id":\1,"result":{}}/'; cat`
	mcp := rig.Exec(t, env, session, rig.Hookrail(t), "mcp", "--", "sh", "-c", listsNoTools)
	assert.Contains(t, mcp.Stdout, "No wiping.", mcp.Stderr)

	installed := rig.Exec(t, env, "", rig.Hookrail(t), "install", "codex")
	assert.Contains(t, installed.Stderr, "--token may hold a secret and was not written")
	settings, err := os.ReadFile(filepath.Join(home, ".codex", "hooks.json"))
	require.NoError(t, err)
	assert.Contains(t, string(settings), "--gateway "+front.URL)
	assert.NotContains(t, string(settings), "tulip")
}
