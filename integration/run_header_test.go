//go:build e2e

package integration_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/hooktest"
)

func TestTheRunHeaderFromNodeAndPython(t *testing.T) {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"content":[]}`) }))
	defer provider.Close()
	hooks, token := hooktest.Serve(t, "hooks: [{name: pii, type: redact}]"), strings.Repeat("t", 20)
	tokens := rig.WriteFile(t, "tokens.yml", "{version: 1, agents: [{tenant: acme, user: José, token: "+token+"}]}")
	proxy := rig.Start(t, nil, rig.Hookrail(t), "proxy", "--nats", hooks.URL, "--http", "127.0.0.1:0", "--upstream", provider.URL, "--tokens", tokens)
	env := []string{"URL=" + proxy.Await(`msg=ready.* http=(\S+)`)[1] + "/v1/messages", "TOKEN=" + token, "no_proxy=127.0.0.1"}

	node := rig.Exec(t, env, `
for (const run of [encodeURIComponent(JSON.stringify({user: "José", project: "東京"})), JSON.stringify({user: "José"})]) {
  const headers = {"Hookrail-Run": run, "Hookrail-Token": process.env.TOKEN}
  console.log((await fetch(process.env.URL, {method: "POST", headers, body: '{"model":"m","messages":[]}'})).status)
}`, "node", "--input-type=module")
	assert.Equal(t, "200\n200\n", node.Stdout, node.Stderr)
	python := rig.Exec(t, env, `
import json, os, urllib.parse, urllib.request
headers = {"Hookrail-Run": urllib.parse.quote(json.dumps({"user": "José", "project": "東京"})), "Hookrail-Token": os.environ["TOKEN"]}
print(urllib.request.urlopen(urllib.request.Request(os.environ["URL"], b'{"model":"m","messages":[]}', headers)).status)
`, "python3", "-X", "utf8", "-")
	assert.Equal(t, "200\n", python.Stdout, python.Stderr)
	if !t.Failed() {
		records := hooks.Records(6)
		assert.Equal(t, []string{"東京", "José", "東京"}, []string{records[0].Run.Project, records[2].Run.User, records[4].Run.Project})
	}
}
