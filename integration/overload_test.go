//go:build e2e

package integration_test

import (
	"bytes"
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

func promptOf(tenant, model string, size int) *bus.Event {
	prompt := bus.String(strings.Repeat("mail bo@example.org now ", size/24))
	return &bus.Event{Tenant: tenant, Agent: "bot", Point: bus.BeforeModel, ID: "e", Source: "/s", Data: bus.Data{Model: bus.Model{Name: model, Prompt: prompt}}}
}

// flood keeps ten events coming for each that the worker decides, however fast the machine is,
// from up to burst callers at once.
type flood struct{ sent, decided, shed atomic.Int64 }

func (f *flood) run(ctx context.Context, t *testing.T, conn *nats.Conn, event *bus.Event, burst int64) {
	msg, err := event.Encode(bus.Structured)
	assert.NoError(t, err)
	msg.Reply = conn.NewInbox()
	replies, err := conn.Subscribe(msg.Reply, func(reply *nats.Msg) {
		if bytes.Contains(reply.Data[:min(len(reply.Data), 512)], []byte(`"code":"overloaded"`)) {
			f.shed.Add(1)
		} else {
			f.decided.Add(1)
		}
	})
	assert.NoError(t, err)
	assert.NoError(t, replies.SetPendingLimits(-1, -1))
	for ctx.Err() == nil {
		if f.sent.Load() > burst+10*f.decided.Load() || f.sent.Load() > burst+f.decided.Load()+f.shed.Load() {
			time.Sleep(time.Millisecond)
			continue
		}
		assert.NoError(t, conn.PublishMsg(msg))
		f.sent.Add(1)
	}
}

func TestAFloodIsShedAndStarvesNoOtherTenant(t *testing.T) {
	for name, load := range map[string]struct {
		event *bus.Event
		burst int64
	}{
		"a slow hook":  {promptOf("noisy", "slow", 1<<10), 5000},
		"small events": {promptOf("noisy", "m", 4<<10), 10_000},
		"large events": {promptOf("noisy", "m", 900<<10), 120},
	} {
		t.Run(name, func(t *testing.T) {
			server := rig.StartNATS(t, "-c", rig.WriteFile(t, "nats.conf", "max_pending: 256MB"))
			conn := rig.Connect(t, server.URL)
			_, err := conn.Subscribe("slow", func(msg *nats.Msg) {
				time.AfterFunc(500*time.Millisecond, func() { _ = msg.Respond([]byte(`{"verdict":"continue"}`)) })
			})
			require.NoError(t, err)
			worker := rig.Worker(t, server.URL, "-c", rig.WriteFile(t, "c.yaml",
				"hooks: [{name: pii, type: redact, timeout: 1m}, {name: slow, type: remote, models: [slow], timeout: 1m, with: {subject: slow}}]"))
			client, err := agentclient.New(conn, agentclient.Options{Tenant: "quiet", Agent: "bot", Timeout: rig.Timeout})
			require.NoError(t, err)

			var f flood
			var flooding sync.WaitGroup
			ctx, stop := context.WithTimeout(t.Context(), rig.Timeout)
			defer flooding.Wait()
			defer stop()
			floodConn := rig.Connect(t, server.URL)
			flooding.Go(func() { f.run(ctx, t, floodConn, load.event, load.burst) })
			require.Eventually(t, func() bool { return f.shed.Load() > 0 }, rig.Timeout, time.Millisecond)
			calls, slowest := 0, time.Duration(0)
			for start := time.Now(); time.Since(start) < 3*time.Second || calls < 5; calls++ {
				sent := time.Now()
				decision := client.Decide(ctx, promptOf("quiet", "m", 1<<10))
				require.Equal(t, bus.Continue, decision.Verdict, decision.Reason)
				slowest = max(slowest, time.Since(sent))
			}
			stop()
			flooding.Wait()

			require.Eventually(t, func() bool {
				return client.Decide(t.Context(), promptOf("noisy", "m", 1<<10)).Verdict == bus.Continue
			}, rig.Timeout, 10*time.Millisecond, "the worker does not recover")
			assert.Less(t, worker.MemoryMiB("VmHWM"), 512.0)
			t.Logf("sent %d, decided %d, shed %d; peak %.0f MiB; the other tenant made %d calls, the slowest in %s",
				f.sent.Load(), f.decided.Load(), f.shed.Load(), worker.MemoryMiB("VmHWM"), calls, slowest)
		})
	}
}

func TestAFloodOfTheLargestEventsStaysWithinTheMemoryCap(t *testing.T) {
	server := rig.StartNATS(t)
	worker := rig.Worker(t, server.URL, "-c", rig.WriteFile(t, "c.yaml", "hooks: [{name: pii, type: redact, timeout: 1m}, {name: log, type: log}]"))
	client, err := agentclient.New(rig.Connect(t, server.URL), agentclient.Options{Tenant: "a", Agent: "bot", Timeout: rig.Timeout})
	require.NoError(t, err)
	var decided, shed atomic.Int64
	var callers sync.WaitGroup
	for caller := range 10 {
		event := promptOf(string(rune('a'+caller)), "m", 30<<20)
		callers.Go(func() {
			for range 2 {
				if decision := client.Decide(t.Context(), event); decision.Code == bus.CodeOverloaded {
					shed.Add(1)
				} else if assert.Equal(t, bus.Continue, decision.Verdict, decision.Reason) {
					decided.Add(1)
				}
			}
		})
	}
	callers.Wait()
	assert.Positive(t, decided.Load())
	assert.Positive(t, shed.Load())
	assert.Less(t, worker.MemoryMiB("VmHWM"), 512.0)
	t.Logf("decided %d, shed %d; peak %.0f MiB", decided.Load(), shed.Load(), worker.MemoryMiB("VmHWM"))
}
