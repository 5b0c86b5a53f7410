package security

import (
	"context"
	"path/filepath"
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
	"github.com/hookrail/hookrail/processors/audit"
)

// The agents of the shipped configurations.
const (
	support = "acme.support-bot"
	billing = "acme.billing-bot"
	rival   = "globex.support-bot"
)

const chain = `
hooks:
  - {name: pii, type: redact}
  - {name: tokens, type: redact, tools: [lookup], points: [before_tool], with: {action: tokenize}}
  - {name: quota, type: budget, tools: [search], with: {unit: calls, limit: 1}}
  - {name: sign-off, type: approval, tools: [refund]}
  - {name: review, type: remote, tools: [publish], durable: true, timeout: 1m, with: {subject: hooks.review}}
observers:
  - {name: copy, type: file, with: {path: "COPY"}}
`

// fleet is a shipped configuration with each service running as its own user.
type fleet struct {
	*rig.Secured
	worker, consumer *rig.Process
	sealKey, copy    string
}

func startFleet(t *testing.T, variant string) *fleet {
	dir := t.TempDir()
	f := &fleet{Secured: rig.StartSecured(t, rig.Deploy("nats/"+variant+".conf")), sealKey: filepath.Join(dir, "seal.key"), copy: filepath.Join(dir, "copy.jsonl")}
	config := rig.WriteFile(t, "hookrail.yaml", strings.Replace(chain, "COPY", f.copy, 1))
	f.Run("setup", "setup", "--replicas", "3")
	f.Run("auditor", "audit", "keygen", f.sealKey)
	f.worker = f.Start("worker", "worker", "-c", config, "--own-inboxes")
	f.consumer = f.Start("consumer", "consume", "-c", config, "--seal-key", f.sealKey, "--http", "127.0.0.1:0")
	return f
}

func TestShippedConfigurations(t *testing.T) {
	for _, variant := range []string{"single-account", "account-per-tenant"} {
		t.Run(variant, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, variant)
			t.Run("each role does its job", f.rolesDoTheirJobs)
			t.Run("the gateway and the console work", f.gatewayAndConsoleWork)
			t.Run("nobody gets in unnamed", f.nobodyGetsInUnnamed)
			t.Run("an agent cannot speak as another", f.agentCannotSpeakAsAnother)
			t.Run("an agent cannot listen in or answer as a worker", f.agentCannotListen)
			t.Run("an agent cannot touch JetStream", f.agentCannotTouchJetStream)
			t.Run("an agent cannot misdirect a reply", func(t *testing.T) { f.agentCannotMisdirectReply(t, variant) })
			t.Run("an agent cannot have a chunk sent on as a call", f.agentCannotRelayChunk)
			t.Run("services keep to their jobs", f.servicesKeepToTheirJobs)
		})
	}
}

func toolCall(id, name, args string) *bus.Event {
	return &bus.Event{ID: id, Point: bus.BeforeTool, Data: bus.Data{Run: bus.Run{ID: "r-1"}, Tool: bus.Tool{Name: name, Args: bus.JSON(args)}}}
}

func (f *fleet) rolesDoTheirJobs(t *testing.T) {
	ctx, agent := t.Context(), f.Agent(t, support)
	expect := func(verdict bus.Verdict, code bus.Code, event *bus.Event) bus.Decision {
		t.Helper()
		decision := agent.Decide(ctx, event)
		require.Equal(t, []any{verdict, code}, []any{decision.Verdict, decision.Code}, decision.Reason)
		return decision
	}

	// A budget, which an operator tops up.
	expect(bus.Continue, "", toolCall("", "search", `{}`))
	expect(bus.Deny, bus.CodeBudget, toolCall("", "search", `{}`))
	f.Run("operator", "budgets", "top-up", "1", "--tenant", "acme", "--hook", "quota")
	assert.Contains(t, f.Run("operator", "budgets"), "quota")
	expect(bus.Continue, "", toolCall("", "search", `{}`))

	// An approval.
	pause := expect(bus.Handled, "", toolCall("refund-1", "refund", `{}`)).Interrupt
	assert.Contains(t, f.Run("operator", "approvals", "list"), pause.ID)
	f.Run("operator", "approvals", "approve", pause.ID)
	expect(bus.Continue, "", toolCall("refund-1", "refund", `{}`))

	// The vault, and a remote hook with a journal.
	assert.NotContains(t, string(expect(bus.Continue, "", toolCall("", "lookup", `{"to":"bo@example.org"}`)).Changes.Tool), "bo@")
	hook := f.Connect(t, "hook")
	_, err := hook.Subscribe("hooks.review", func(msg *nats.Msg) { _ = msg.Respond([]byte(`{"verdict":"deny","reason":"No."}`)) })
	require.NoError(t, err)
	require.Eventually(t, func() bool { return agent.Decide(ctx, toolCall("", "publish", `{}`)).Code == bus.CodePolicy }, rig.Timeout, 20*time.Millisecond)

	// A stop reaches the worker, and so does its end.
	gets := func(code bus.Code) func() bool {
		return func() bool { return agent.Decide(ctx, toolCall("", "read", `{}`)).Code == code }
	}
	f.Run("operator", "stop", "--tenant", "acme")
	require.Eventually(t, gets(bus.CodeStopped), rig.Timeout, 20*time.Millisecond)
	f.Run("operator", "resume", "--tenant", "acme")
	require.Eventually(t, gets(""), rig.Timeout, 20*time.Millisecond)

	// Past max_payload both ways, as an agent and as the gateway.
	large := &bus.Event{Point: bus.BeforeModel, Data: bus.Data{Model: bus.Model{Name: "m", Prompt: bus.String(strings.Repeat("word ", 9<<20/5) + "bo@example.org")}}}
	viaGateway, err := agentclient.New(f.Connect(t, "gateway"), agentclient.Options{Tenant: "globex", Agent: "web", Timeout: rig.Timeout})
	require.NoError(t, err)
	defer func() { _ = viaGateway.Close(ctx) }()
	for _, client := range []*agentclient.Client{agent, viaGateway} {
		decision := client.Decide(ctx, large)
		require.Equal(t, bus.Continue, decision.Verdict, decision.Reason)
		assert.True(t, strings.Contains(string(decision.Changes.Model), `word [REDACTED]"`))
	}
	assert.Contains(t, f.Run(rival, "send", "--tenant", "globex", "--agent", "support-bot", "--tool", "last-call"), "continue")

	f.consumersAndAuditorSee(t, "last-call")
	for _, service := range []*rig.Process{f.worker, f.consumer} {
		assert.NotContains(t, service.Output(), "Permissions Violation")
	}
	for _, server := range f.Cluster {
		assert.NotContains(t, server.Output(), "Violation")
	}
}

func (f *fleet) consumersAndAuditorSee(t *testing.T, tool string) {
	metrics := f.consumer.Await(`msg=ready http=(\S+)`)[1] + "/metrics"
	require.Eventually(t, func() bool {
		return strings.Contains(readFile(f.copy), tool) && strings.Contains(get(metrics), `agent="support-bot",code="",enforced="true",hook="",point="before_tool",tenant="globex"`)
	}, rig.Timeout, 50*time.Millisecond, "the observer and the metrics get the last record")
	assert.Regexp(t, `copy\s+observer\s+running`, f.Run("operator", "status"))
	assert.Contains(t, f.Run("auditor", "audit", "--tenant", "globex"), tool)

	var report audit.Report
	for deadline := time.Now().Add(rig.Timeout); report.Checkpoints == 0 || report.Unsealed > 0; time.Sleep(100 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "the stream was not sealed")
		require.NoError(t, json.Unmarshal([]byte(f.Run("auditor", "audit", "verify", "--json", "--public-key", f.sealKey+".pub")), &report))
	}
	assert.True(t, report.OK && report.SignaturesChecked)
	export := filepath.Join(t.TempDir(), "audit.jsonl")
	f.Run("auditor", "audit", "export", export)
	assert.Contains(t, readFile(export), tool)

	// Stopping saves the totals, which takes rights of its own.
	assert.Zero(t, f.consumer.Stop())
	assert.NotContains(t, f.consumer.Output(), "level=ERROR")
}

// entries returns the whole audit stream, and fails on a message that is neither a record nor an op.
func (f *fleet) entries(t *testing.T) []audit.Entry {
	js, err := jetstream.New(f.Connect(t, "auditor"))
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), rig.Timeout)
	defer cancel()
	stream, err := js.Stream(ctx, bus.AuditStream)
	require.NoError(t, err)
	var all []audit.Entry
	for entry, err := range audit.Read(ctx, js, audit.Query{}) {
		require.NoError(t, err)
		all = append(all, entry)
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(">"))
	require.NoError(t, err)
	assert.NotContains(t, info.State.Subjects, forgedRecord)
	return all
}
