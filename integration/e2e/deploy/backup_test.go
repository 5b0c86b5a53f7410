//go:build e2e

package deploy

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

const statefulChain = `
hooks:
  - {name: quota, type: budget, tools: [search], with: {unit: calls, limit: 2}}
  - {name: busy, type: budget, tools: [poll], with: {unit: calls, limit: 10000000}}
  - {name: sign-off, type: approval, tools: [refund]}
  - {name: looked-up, type: remember, points: [before_tool], tools: [search]}
  - {name: look-first, type: deny, tools: [order], when: '!remembered("looked-up")'}
  - {name: hide, type: redact, points: [before_model], with: {action: tokenize}}
  - {name: show, type: restore, tools: [mail]}
observers:
  - {name: copy, type: file, with: {path: "COPY"}}
`

func toolCall(id, name, args string) *bus.Event {
	return &bus.Event{ID: id, Point: bus.BeforeTool, Data: bus.Data{Run: bus.Run{ID: "r", Session: "s"}, Tool: bus.Tool{Name: name, Args: bus.JSON(args)}}}
}

func TestABackupUnderLoadRestoresToAnEmptyClusterAndToServe(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	file, sealKey, observed := filepath.Join(dir, "backup.zip"), filepath.Join(dir, "seal.key"), filepath.Join(dir, "copy.jsonl")
	chain := strings.Replace(statefulChain, "COPY", observed, 1)
	config, stateKey := rig.WriteFile(t, "hookrail.yaml", chain), rig.WriteFile(t, "state.key", rand.Text()+rand.Text())
	startServices := func(cluster *rig.Secured) []*rig.Process {
		worker := rig.Start(t, append(cluster.Env("worker"), "HOOKRAIL_STATE_KEY="), rig.Hookrail(t), "worker", "-c", config, "--state-key-file", stateKey)
		worker.Await("msg=ready")
		return []*rig.Process{worker, cluster.Start("consumer", "consume", "-c", config, "--seal-key", sealKey)}
	}
	awaitObserved := func(id string) {
		require.Eventually(t, func() bool {
			text, _ := os.ReadFile(observed)
			return strings.Contains(string(text), id)
		}, rig.Timeout, 20*time.Millisecond)
	}

	old, fresh := rig.StartSecured(t, rig.Deploy("nats/single-account.conf")), rig.StartSecured(t, rig.Deploy("nats/account-per-tenant.conf"))
	old.Run("setup", "setup", "--replicas=3", "--max-age=90d")
	old.Run("auditor", "audit", "keygen", sealKey)
	services, agent := startServices(old), old.Agent(t, "acme.support-bot")
	require.Equal(t, bus.CodePolicy, agent.Decide(ctx, toolCall("", "order", `{}`)).Code)
	require.Equal(t, bus.Continue, agent.Decide(ctx, toolCall("search-1", "search", `{}`)).Verdict)
	old.Run("operator", "approvals", "approve", agent.Decide(ctx, toolCall("approved", "refund", `{}`)).Interrupt.ID)
	pending := agent.Decide(ctx, toolCall("pending", "refund", `{"more":1}`)).Interrupt
	prompt := &bus.Event{Point: bus.BeforeModel, Data: bus.Data{Run: bus.Run{Session: "s"}, Model: bus.Model{Name: "m", Prompt: bus.String("bo@example.org")}}}
	require.NoError(t, prompt.Apply(agent.Decide(ctx, prompt).Changes))
	require.NotContains(t, string(prompt.Model.Prompt), "bo@")
	old.Run("operator", "stop", "--tenant", "globex")
	awaitObserved("search-1")
	require.Zero(t, services[1].Stop())
	require.Equal(t, bus.Continue, agent.Decide(ctx, toolCall("search-2", "search", `{}`)).Verdict)
	memory := old.Run("operator", "memory", "--tenant=acme", "--key=r")

	loading, stop := context.WithCancel(ctx)
	var load sync.WaitGroup
	for range 8 {
		agent.Decide(ctx, toolCall("", "poll", `{}`))
		load.Go(func() {
			for loading.Err() == nil {
				agent.Decide(ctx, toolCall("", "poll", `{}`))
			}
		})
	}
	backedUp := rig.Exec(t, old.Env("backup"), "", rig.Hookrail(t), "backup", file)
	stop()
	load.Wait()
	require.Zero(t, backedUp.Status, backedUp.Stderr)

	refused := func(cluster *rig.Secured, user, message string, args ...string) {
		result := rig.Exec(t, cluster.Env(user), "", rig.Hookrail(t), args...)
		assert.Equal(t, 1, result.Status)
		assert.Contains(t, result.Stderr, message)
	}
	refused(old, "backup", "already exists", "backup", file)
	refused(old, "auditor", "this NATS user may not back streams up", "backup", file+"2")
	refused(old, "setup", "nothing was changed", "restore", file)
	services[0].Kill()
	for _, server := range old.Cluster {
		server.Kill()
	}

	isAsItWas := func(agent *agentclient.Client, operate func(args ...string) string) {
		assert.Equal(t, memory, operate("memory", "--tenant=acme", "--key=r"))
		assert.Regexp(t, `busy .*\b([89]|[1-9][\d,]+)\b.* 10,?000,?000`, operate("budgets"))
		assert.Equal(t, bus.CodeBudget, agent.Decide(ctx, toolCall("search-3", "search", `{}`)).Code)
		assert.Equal(t, bus.Continue, agent.Decide(ctx, toolCall("", "poll", `{}`)).Verdict)
		assert.Equal(t, bus.Continue, agent.Decide(ctx, toolCall("", "order", `{}`)).Verdict)
		assert.Equal(t, bus.Continue, agent.Decide(ctx, toolCall("approved", "refund", `{}`)).Verdict)
		assert.Equal(t, pending, agent.Decide(ctx, toolCall("pending", "refund", `{"more":1}`)).Interrupt)
		assert.Contains(t, string(agent.Decide(ctx, toolCall("", "mail", string(prompt.Model.Prompt))).Changes.Tool), "bo@example.org")
	}
	fresh.Run("setup", "restore", file)
	assert.NotRegexp(t, "created|updated", fresh.Run("setup", "setup", "--replicas=3", "--max-age=90d"))
	startServices(fresh)
	isAsItWas(fresh.Agent(t, "acme.support-bot"), func(args ...string) string { return fresh.Run("operator", args...) })
	assert.Equal(t, bus.CodeStopped, fresh.Agent(t, "globex.support-bot").Decide(ctx, toolCall("", "read", `{}`)).Code)
	// The observer goes on from where it was.
	awaitObserved("search-2")
	text, err := os.ReadFile(observed)
	require.NoError(t, err)
	assert.Equal(t, 1, strings.Count(string(text), `"id":"search-1"`))
	for verified, deadline := "", time.Now().Add(rig.Timeout); !strings.Contains(verified, "Not sealed yet: 0 records"); time.Sleep(200 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), verified)
		verified = fresh.Run("auditor", "audit", "verify", "--public-key", sealKey+".pub")
	}

	data := t.TempDir()
	restored := rig.Run(t, "", "restore", file, "--data", data)
	require.Zero(t, restored.Status, restored.Stderr)
	served := rig.Serve(t, chain, "--data", data, "--state-key-file", stateKey)
	assert.Contains(t, rig.Run(t, "", "restore", file, "--data", data).Stderr, "another hookrail is serving")
	agent, err = agentclient.New(rig.Connect(t, served.NATS), agentclient.Options{Tenant: "acme", Agent: "support-bot", Timeout: rig.Timeout})
	require.NoError(t, err)
	defer func() { _ = agent.Close(ctx) }()
	isAsItWas(agent, func(args ...string) string { return rig.Run(t, "", append(args, "--nats", served.NATS)...).Stdout })
}
