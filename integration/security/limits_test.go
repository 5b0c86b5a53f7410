package security

import (
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/audit"
)

const forgedRecord = "hookrail.audit.acme.forged.before_tool"

func readFile(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func get(url string) string {
	response, err := http.Get(url)
	if err != nil {
		return ""
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

// refused requires that the server's last word on conn is a refusal of subject.
func refused(t *testing.T, conn *nats.Conn, subject string) {
	t.Helper()
	require.NoError(t, conn.FlushTimeout(rig.Timeout))
	require.ErrorIs(t, conn.LastError(), nats.ErrPermissionViolation, subject)
	assert.ErrorContains(t, conn.LastError(), strconv.Quote(subject))
}

func (f *fleet) cannotPublish(t *testing.T, user string, subjects ...string) {
	t.Helper()
	conn := f.Connect(t, user)
	for _, subject := range subjects {
		require.NoError(t, conn.PublishRequest(subject, conn.NewInbox(), []byte("{}")))
		refused(t, conn, subject)
	}
}

func (f *fleet) cannotSubscribe(t *testing.T, user string, subjects ...string) {
	t.Helper()
	for _, queue := range []string{"", bus.QueueGroup} {
		conn := f.Connect(t, user)
		for _, subject := range subjects {
			_, err := conn.QueueSubscribeSync(subject, queue)
			require.NoError(t, err)
			refused(t, conn, subject)
		}
	}
}

func (f *fleet) nobodyGetsInUnnamed(t *testing.T) {
	for _, connection := range []bus.Connection{{}, {User: "worker"}, {User: "worker", Password: f.As(support).Password}} {
		connection.URL = f.URL()
		_, err := connection.Connect(nats.Timeout(rig.Timeout))
		assert.ErrorIs(t, err, nats.ErrAuthorization)
	}
}

func (f *fleet) agentCannotSpeakAsAnother(t *testing.T) {
	f.cannotPublish(t, support, "hookrail.call."+billing+".before_tool", "hookrail.call."+rival+".before_tool", "hookrail.chunk."+billing+".w.t")

	// The client and the command name the cause.
	event := toolCall("", "read", `{}`)
	event.Agent = "billing-bot"
	decision := f.Agent(t, support).Decide(t.Context(), event)
	assert.Equal(t, bus.Deny, decision.Verdict)
	assert.Contains(t, decision.Reason, "forbid this user to publish to hookrail.call.acme.billing-bot.before_tool")
	result := rig.Exec(t, f.Env(support), "", rig.Hookrail(t), "send", "--tenant", "globex", "--agent", "support-bot", "--tool", "read")
	assert.Equal(t, 3, result.Status)
	assert.Contains(t, result.Stdout, "NATS permissions forbid")
}

func (f *fleet) agentCannotListen(t *testing.T) {
	f.cannotSubscribe(t, support, ">", "_INBOX.>", "_INBOX."+billing+".>", "_INBOX.acme.*.>", "_INBOX.~worker.>", "_INBOX.~gateway.>", "_R_.>",
		bus.CallSubjects, "hookrail.call."+support+".*", "hookrail.chunk.>", bus.AuditSubjects, bus.OpsSubjects, "hookrail.state.>", "hooks.>", "$JS.>", "$SYS.>")
	f.cannotPublish(t, support, "_INBOX."+billing+".x", "_INBOX.~worker.x", "_INBOX.~gateway.x", "hookrail.status.workers", "hooks.review")
}

func (f *fleet) agentCannotTouchJetStream(t *testing.T) {
	f.cannotPublish(t, support, forgedRecord, "hookrail.ops.action", "hookrail.state.ledger.x", "hookrail.state.approval.x", "hookrail.metrics.0",
		"$KV.HOOKRAIL_OBSERVERS.copy", "$JS.API.INFO", "$JS.API.STREAM.CREATE.MINE", "$JS.API.STREAM.MSG.GET.HOOKRAIL_AUDIT",
		"$JS.API.CONSUMER.CREATE.HOOKRAIL_AUDIT.mine", "$JS.API.STREAM.DELETE.HOOKRAIL_AUDIT")
}

// recorded waits for the record of an event, and returns the stream as it then is.
func (f *fleet) recorded(t *testing.T, id string) []audit.Entry {
	for deadline := time.Now().Add(rig.Timeout); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		all := f.entries(t)
		if slices.ContainsFunc(all, func(e audit.Entry) bool { return e.Record != nil && e.Record.Event.ID == id }) {
			return all
		}
	}
	t.Fatalf("%s has no record", id)
	return nil
}

// settle returns the stream after one more call, by which time the replies to earlier ones have gone out.
func (f *fleet) settle(t *testing.T, id string) []audit.Entry {
	require.Equal(t, bus.Continue, f.Agent(t, support).Decide(t.Context(), toolCall(id, "read", `{}`)).Verdict)
	all := f.recorded(t, id)
	for _, entry := range all {
		if entry.Record != nil {
			assert.NotEqual(t, "billing-bot", entry.Record.Agent, "billing-bot has made no call")
		}
	}
	return all
}

func supportCall(t *testing.T, id, reply string) *nats.Msg {
	event := toolCall(id, "read", `{}`)
	event.Tenant, event.Agent, event.Source = "acme", "support-bot", "/test"
	msg, err := event.Encode(bus.Structured)
	require.NoError(t, err)
	msg.Reply = reply
	return msg
}

func (f *fleet) agentCannotMisdirectReply(t *testing.T, variant string) {
	// A worker cannot see a reply subject across accounts. There the inbox's random part protects a tenant's other agents.
	bystanders := map[string]string{rival: "_INBOX." + rival, "operator": "_INBOX.~operator", "auditor": "_INBOX.~auditor", "worker": "_INBOX.~worker"}
	if variant == "single-account" {
		bystanders[billing] = "_INBOX." + billing
	}
	targets := []string{forgedRecord, "hookrail.state.control.stop.forged", "hookrail.state.ledger.forged", "hookrail.call." + billing + ".before_tool"}
	var inboxes []*nats.Subscription
	for user, prefix := range bystanders {
		conn := f.Connect(t, user)
		inbox, err := conn.SubscribeSync(prefix + ".known")
		require.NoError(t, err)
		require.NoError(t, conn.Flush())
		inboxes, targets = append(inboxes, inbox), append(targets, inbox.Subject)
	}
	// From each server, as a reply that crosses a route takes another path.
	var ids []string
	for i := range f.Cluster {
		conn := f.onServer(t, i)
		for j, target := range targets {
			ids = append(ids, "misdirected-"+strconv.Itoa(i)+"-"+strconv.Itoa(j))
			require.NoError(t, conn.PublishMsg(supportCall(t, ids[len(ids)-1], target)))
		}
		// The server's own tracing writes to a subject of the sender's choice too.
		traced := supportCall(t, "traced", "")
		traced.Header = nats.Header{"Nats-Trace-Dest": {forgedRecord}}
		require.NoError(t, conn.PublishMsg(traced))
		require.NoError(t, conn.Flush())
	}
	for _, id := range ids {
		f.recorded(t, id)
	}
	f.settle(t, "after-misdirecting")

	for _, inbox := range inboxes {
		_, err := inbox.NextMsg(50 * time.Millisecond)
		assert.ErrorIs(t, err, nats.ErrTimeout, inbox.Subject)
	}
	js, err := jetstream.New(f.Connect(t, "operator"))
	require.NoError(t, err)
	for name, subject := range map[string]string{"HOOKRAIL_CONTROL": targets[1], "HOOKRAIL_LEDGER": targets[2]} {
		stream, err := js.Stream(t.Context(), name)
		require.NoError(t, err)
		_, err = stream.GetLastMsgForSubject(t.Context(), subject)
		assert.ErrorIs(t, err, jetstream.ErrMsgNotFound)
	}
}

func (f *fleet) onServer(t *testing.T, index int) *nats.Conn {
	connection := f.As(support)
	connection.URL, connection.InboxPrefix = f.Cluster[index].URL, "_INBOX."+support
	conn, err := connection.Connect(nats.Timeout(rig.Timeout))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// A chunk of a large decision is bare text that its agent chose, so it could pass for a whole event.
func (f *fleet) agentCannotRelayChunk(t *testing.T) {
	for i := range f.Cluster {
		conn := f.onServer(t, i)
		opening := &nats.Msg{Subject: "hookrail.call." + support + ".before_tool", Header: nats.Header{bus.HeaderSize: {"100"}}}
		opened, err := conn.RequestMsg(opening, rig.Timeout)
		require.NoError(t, err)
		require.NoError(t, conn.PublishMsg(&nats.Msg{
			Subject: bus.ChunkSubject("acme", "support-bot", opened.Header.Get(bus.HeaderTransfer)), Reply: "hookrail.call." + billing + ".before_tool",
			Header: nats.Header{bus.HeaderOffset: {"0"}}, Data: []byte(strings.Repeat(" ", 10)),
		}))
		_, err = conn.RequestMsg(supportCall(t, "after-chunk", ""), rig.Timeout)
		require.NoError(t, err)
	}
	f.settle(t, "after-chunks")
}

func (f *fleet) servicesKeepToTheirJobs(t *testing.T) {
	const call = "hookrail.call." + support + ".before_tool"
	for _, user := range []string{"worker", "consumer", "auditor", "operator", "gateway", "hook"} {
		f.cannotPublish(t, user, "$JS.API.STREAM.CREATE.HOOKRAIL_AUDIT", "$JS.API.STREAM.UPDATE.HOOKRAIL_AUDIT", "$JS.API.STREAM.DELETE.HOOKRAIL_AUDIT",
			"$JS.API.STREAM.PURGE.HOOKRAIL_LEDGER", "$JS.API.STREAM.MSG.DELETE.HOOKRAIL_AUDIT")
		f.cannotSubscribe(t, user, "_INBOX.>", "_INBOX."+support+".>", bus.AuditSubjects)
	}
	for _, user := range []string{"consumer", "auditor", "operator", "gateway", "hook", "setup"} {
		f.cannotSubscribe(t, user, bus.CallSubjects, "hookrail.chunk.>")
		f.cannotPublish(t, user, forgedRecord, "$JS.API.STREAM.MSG.GET.HOOKRAIL_VAULT")
	}
	f.cannotPublish(t, "worker", call, "hookrail.ops.checkpoint", "hookrail.ops.action", "hookrail.state.control.stop.x", "$JS.API.STREAM.MSG.GET.HOOKRAIL_AUDIT")
	f.cannotPublish(t, "auditor", call, "hookrail.ops.checkpoint", "hookrail.state.approval.x")
	f.cannotPublish(t, "operator", call, "hookrail.ops.checkpoint", "$JS.API.STREAM.MSG.GET.HOOKRAIL_AUDIT")

	result := rig.Exec(t, f.Env("worker"), "", rig.Hookrail(t), "setup", "--max-age", "1d")
	assert.Equal(t, 1, result.Status)
	assert.Contains(t, result.Stderr, "may not set streams up")
}
