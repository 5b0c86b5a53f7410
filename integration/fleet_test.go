package integration_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/audit"
)

// bareLoad asks once per event, with no retry that could hide a failed call.
type bareLoad struct {
	answered      sync.Map
	count, failed atomic.Int64
	stop          func()
}

func startBareLoad(t *testing.T, conn *nats.Conn, testTimeout time.Duration) *bareLoad {
	t.Helper()
	l := new(bareLoad)
	ctx, cancel := context.WithTimeout(t.Context(), rig.Timeout)
	var callers sync.WaitGroup
	l.stop = func() { cancel(); callers.Wait() }
	t.Cleanup(l.stop)
	for caller := range 32 {
		callers.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				event := bus.Event{Tenant: "acme", Agent: "bot", Point: bus.BeforeTool, ID: fmt.Sprint(caller, "-", n), Source: "/s"}
				event.Tool.Name = "lookup"
				msg, _ := event.Encode(bus.Structured)
				if reply, err := conn.RequestMsg(msg, testTimeout); err != nil || !strings.Contains(string(reply.Data), `"verdict":"continue"`) {
					l.failed.Add(1)
					continue
				}
				l.answered.Store(event.ID, true)
				l.count.Add(1)
			}
		})
	}
	return l
}

func (l *bareLoad) awaitMore(t *testing.T, calls int64) {
	t.Helper()
	goal := l.count.Load() + calls
	require.Eventually(t, func() bool { return l.count.Load() >= goal }, rig.Timeout, time.Millisecond)
}

// requireRecords returns how many records each worker wrote.
func (l *bareLoad) requireRecords(t *testing.T, conn *nats.Conn) (byWorker map[string]int) {
	t.Helper()
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	byWorker, recorded := map[string]int{}, map[string]bool{}
	for entry, err := range audit.Read(t.Context(), js, audit.Query{}) {
		require.NoError(t, err)
		if entry.Record != nil {
			recorded[entry.Record.Event.ID] = true
			byWorker[entry.Record.Worker]++
		}
	}
	for id := range l.answered.Range {
		require.True(t, recorded[fmt.Sprint(id)], "call %s was answered and has no record", id)
	}
	t.Logf("%d answered calls, all recorded; %d unanswered", l.count.Load(), l.failed.Load())
	return byWorker
}

func TestThreeWorkersShareTheLoadAndOneStopsCleanly(t *testing.T) {
	server := rig.StartNATS(t)
	workers := []*rig.Process{rig.Worker(t, server.URL), rig.Worker(t, server.URL), rig.Worker(t, server.URL)}
	conn := rig.Connect(t, server.URL)
	load := startBareLoad(t, conn, rig.Timeout)
	load.awaitMore(t, 3000)
	require.Zero(t, workers[0].Stop())
	load.awaitMore(t, 1000)
	load.stop()
	require.Zero(t, workers[1].Stop()+workers[2].Stop())

	assert.Zero(t, load.failed.Load())
	byWorker := load.requireRecords(t, conn)
	require.Len(t, byWorker, 3)
	for _, records := range byWorker {
		assert.Greater(t, records, 500)
	}
}

func TestEveryAnsweredCallHasItsRecordAfterTwentyKills(t *testing.T) {
	server := rig.StartNATS(t)
	workers := []*rig.Process{rig.Worker(t, server.URL), rig.Worker(t, server.URL), rig.Worker(t, server.URL)}
	conn := rig.Connect(t, server.URL)
	load := startBareLoad(t, conn, 300*time.Millisecond)
	for kill := range 20 {
		load.awaitMore(t, 500)
		workers[kill%3].Kill()
		workers[kill%3] = rig.Worker(t, server.URL)
	}
	load.stop()
	for _, w := range workers {
		require.Zero(t, w.Stop())
	}
	assert.GreaterOrEqual(t, len(load.requireRecords(t, conn)), 20)
}

func requireNowhereIn(t *testing.T, dir, secret string) {
	t.Helper()
	read := 0
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		read += len(text)
		assert.False(t, strings.Contains(string(text), secret), path)
		return err
	}))
	require.Positive(t, read)
}

func TestAPlantedSecretReachesNoDiskAndNoLog(t *testing.T) {
	served := rig.Serve(t, `
hooks:
  - {name: log, type: log, with: {include_prompt: true, include_result: true}}
  - {name: broken, type: deny, points: [before_model], when: "{'a': true}[model.prompt]", on_error: continue}
  - {name: pii, type: redact}
audit: {payloads: true, fields: {prompt: model.prompt}}
`, "--log-level", "debug")
	secret := "sk-ant-" + "api03-" + strings.Repeat("aB3dE5gH7jK9mN1pQ", 5) + "Zx8Cv4AA"
	send := func(data string) rig.Result { return rig.Run(t, data, "send", "--nats", served.NATS) }
	assert.Contains(t, send(`{"model":{"name":"m","prompt":"use `+secret+`"}}`).Stdout, "use [REDACTED]")
	assert.Zero(t, send(`{"tool":{"name":"t","args":["`+secret+`"]},"result":{"output":"`+secret+`","error":"bad `+secret+`"}}`).Status)
	_, err := rig.Connect(t, served.NATS).Request("hookrail.call.acme.bot.before_model", []byte(`{"data":{"`+secret+`":NaN}}`), rig.Timeout)
	require.NoError(t, err)
	require.Zero(t, served.Stop())

	requireNowhereIn(t, served.Data, secret)
	assert.Contains(t, served.Output(), "use [REDACTED]")
	assert.NotContains(t, served.Output(), secret)
}

func TestThirtyMiBIsMaskedThroughAStockServer(t *testing.T) {
	server := rig.StartNATS(t)
	w := rig.Worker(t, server.URL, "-c", rig.WriteFile(t, "c.yaml", "{hooks: [{name: pii, type: redact, timeout: 1m}], audit: {payloads: true}}"))
	conn := rig.Connect(t, server.URL)
	require.EqualValues(t, 1<<20, conn.MaxPayload())
	client, err := agentclient.New(conn, agentclient.Options{Tenant: "acme", Agent: "bot", Timeout: rig.Timeout})
	require.NoError(t, err)

	text := strings.Repeat("lorem ipsum sit\n", 30<<20/17)
	event := &bus.Event{Point: bus.BeforeModel, Data: bus.Data{Model: bus.Model{Name: "m", Prompt: bus.String(text + "bo@example.org")}}}
	decision := client.Decide(t.Context(), event)
	require.NoError(t, event.Apply(decision.Changes))
	require.True(t, bus.Text(event.Model.Prompt) == text+"[REDACTED]", decision.Reason)

	event.Model.Prompt = bus.String(text + text[:3<<20])
	assert.Equal(t, bus.CodeTooLarge, client.Decide(t.Context(), event).Code)
	require.Zero(t, w.Stop())
	server.Stop()
	requireNowhereIn(t, server.Data, "bo@example.org")
	requireNowhereIn(t, server.Data, "lorem ipsum")
}
