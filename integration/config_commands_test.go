package integration_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

func TestCheckIsStrictOnRequestAndShowsOneAgentsChain(t *testing.T) {
	team := rig.WriteFile(t, "team.yaml", `hooks: [{name: no-shell, type: deny, agents: [triage], when: 'tool.annotations.kind == "Shell"'}]`)
	file := rig.WriteFile(t, "hookrail.yaml", "hooks: [{name: scan, type: redact, with: {action: deny}}, {name: support, type: include, tenants: [support], with: {file: '"+team+"'}}]")
	plain := rig.Run(t, "", "check", file, "--for", "support/triage")
	assert.Zero(t, plain.Status)
	assert.Regexp(t, `(?s)scan .*support/no-shell .*hook scan needs a model's whole reply`, plain.Stdout)
	assert.Contains(t, plain.Stderr, "team.yaml:1: hook support/no-shell: tool.annotations.kind is compared with a word that it never is")
	strict := rig.Run(t, "", "check", file, "--strict", "--for", "support/other")
	assert.Equal(t, 1, strict.Status)
	assert.NotRegexp(t, "no-shell|ok:", strict.Stdout)
	assert.Equal(t, 2, rig.Run(t, "", "check", file, "--for", "support").Status)
}

func TestStatusCheckFailsWhileWorkersDisagreeOrRefuseAReload(t *testing.T) {
	server := rig.StartNATS(t)
	file := rig.WriteFile(t, "hookrail.yaml", `hooks: [{name: size, type: token_limit, with: {limit: "${LIMIT}"}}]`)
	status := func() rig.Result { return rig.Run(t, "", "status", "--check", "--nats", server.URL) }
	t.Setenv("LIMIT", "10")
	rig.Worker(t, server.URL, "-c", file)
	assert.Zero(t, status().Status)

	t.Setenv("LIMIT", "20")
	other := rig.Worker(t, server.URL, "-c", file)
	require.Eventually(t, func() bool { return status().Status == 1 }, rig.Timeout, time.Millisecond)
	other.Kill()
	require.NoError(t, os.WriteFile(file, []byte("hooks: [{name: size}]"), 0o600))
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Contains(c, status().Stderr, "refused its changed configuration")
	}, rig.Timeout, time.Millisecond)
}
