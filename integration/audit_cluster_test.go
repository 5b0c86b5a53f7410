//go:build e2e

package integration

import (
	"context"
	"crypto/ed25519"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/audit"
)

func TestReadersAndSealersOutliveEachServerOfACluster(t *testing.T) {
	cluster := rig.StartCluster(t)
	js, err := jetstream.New(rig.Connect(t, cluster.URL()))
	require.NoError(t, err)
	config := audit.StreamConfig()
	config.Replicas = 3
	_, err = js.CreateStream(t.Context(), config)
	require.NoError(t, err)
	worker := rig.Worker(t, cluster.URL())
	client, err := agentclient.New(rig.Connect(t, cluster.URL()), agentclient.Options{Tenant: "acme", Agent: "bot"})
	require.NoError(t, err)
	defer func() { _ = client.Close(t.Context()) }()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)

	var running, calling sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer running.Wait()
	defer stop()
	var mu sync.Mutex
	var followed [2][]uint64
	for i, durable := range []string{"", "tail"} {
		running.Go(func() {
			// Faults fail some of these, and the last seal makes up for them.
			for pace := time.Tick(time.Second); ctx.Err() == nil; <-pace {
				_ = audit.Seal(ctx, js, private)
			}
		})
		running.Go(func() {
			for entry, err := range audit.Read(ctx, js, audit.Query{Follow: true, Durable: durable}) {
				if err != nil {
					assert.ErrorIs(t, err, context.Canceled)
					return
				}
				mu.Lock()
				followed[i] = append(followed[i], entry.Sequence)
				mu.Unlock()
			}
		})
	}
	awaitFollowers := func(ready func(sequences []uint64) bool) {
		require.Eventually(t, func() bool {
			mu.Lock()
			defer mu.Unlock()
			return ready(followed[0]) && ready(followed[1])
		}, rig.Timeout, 20*time.Millisecond)
	}
	load, stopLoad := context.WithCancel(ctx)
	defer stopLoad()
	calling.Go(func() {
		for i, pace := 0, time.Tick(5*time.Millisecond); load.Err() == nil; i++ {
			client.Decide(load, &bus.Event{ID: strconv.Itoa(i), Point: bus.BeforeTool, Data: bus.Data{Tool: bus.Tool{Name: "search"}}})
			<-pace
		}
	})
	awaitProgress := func() {
		mu.Lock()
		seen := max(len(followed[0]), len(followed[1]))
		mu.Unlock()
		awaitFollowers(func(sequences []uint64) bool { return len(sequences) > seen+500 })
	}
	for _, server := range cluster {
		awaitProgress()
		server.Kill()
		awaitProgress()
		server.Restart()
	}
	stopLoad()
	calling.Wait()
	require.Zero(t, worker.Stop())

	require.NoError(t, audit.Seal(ctx, js, private))
	report, err := audit.Verify(ctx, js, audit.Start{}, audit.VerifyOptions{PublicKeys: []ed25519.PublicKey{public}})
	require.NoError(t, err)
	assert.Empty(t, report.Problems)
	assert.Zero(t, report.Unsealed)
	var stored []uint64
	for entry, err := range audit.Read(ctx, js, audit.Query{}) {
		require.NoError(t, err)
		stored = append(stored, entry.Sequence)
	}
	require.Len(t, stored, report.Records)
	awaitFollowers(func(sequences []uint64) bool { return slices.Equal(sequences, stored) })
	t.Logf("%d records, %d checkpoints", report.Records, report.Checkpoints)
}
