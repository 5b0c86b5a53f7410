//go:build e2e

package state

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/state"
)

func threeServers(t testing.TB) *fleet {
	cluster := rig.StartCluster(t)
	js, err := jetstream.New(rig.Connect(t, cluster.URL()))
	require.NoError(t, err)
	for _, config := range append(state.StreamConfigs(), audit.StreamConfig()) {
		config.Replicas = 3
		require.Eventually(t, func() bool {
			_, err := js.CreateStream(t.Context(), config)
			return err == nil
		}, rig.Timeout, 50*time.Millisecond)
	}
	return &fleet{url: cluster.URL(), cluster: cluster}
}

func (f *fleet) jetStream(t *testing.T) jetstream.JetStream {
	js, err := jetstream.New(rig.Connect(t, f.url))
	require.NoError(t, err)
	return js
}

func TestOrdinaryFaultsOnThreeServers(t *testing.T) { ordinaryFaults(t, threeServers(t)) }

func TestOneBudgetUnderRetriesAndKillsOnThreeServers(t *testing.T) {
	retriesAndKills(t, threeServers(t))
}

func TestOneBudgetThroughTheLossOfItsLeader(t *testing.T) {
	f := threeServers(t)
	f.start(t, 3, spendConfig)
	leader := f.ledgerLeader(t, f.jetStream(t), true)
	var s spending
	client, done := f.client(t, "acme"), make(chan struct{})
	go func() { defer close(done); s.run(t, client, 64) }()
	require.Eventually(t, func() bool { return s.calls.Load() > 200 }, rig.Timeout, time.Millisecond)
	leader.Kill()
	<-done
	s.check(t, f, "acme")
}

func TestStatefulHooksSayThatTheClusterHasNoMajority(t *testing.T) {
	f := threeServers(t)
	f.url = f.cluster[0].URL
	f.start(t, 1, statefulConfig)
	f.cluster[1].Kill()
	f.cluster[2].Kill()
	// A leader serves reads until it notices that it is alone.
	js := f.jetStream(t)
	require.Eventually(t, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		stream, err := js.Stream(ctx, "HOOKRAIL_VAULT")
		return err != nil || stream.CachedInfo().Cluster.Leader != "n1"
	}, rig.Timeout, 100*time.Millisecond)
	sayThatJetStreamIsAway(t, f)
}
