package rig

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
)

// NATS is a stock nats-server process with JetStream.
type NATS struct {
	*Process
	URL string
	// Data is its store directory.
	Data string

	args, env []string
}

// NATSBinary returns the path of the stock server, at the version that go.mod names.
func NATSBinary(t testing.TB) string {
	t.Helper()
	return Build(t, "github.com/nats-io/nats-server/v2")
}

// StartNATS starts one server. args are added to its command line.
func StartNATS(t testing.TB, args ...string) *NATS {
	t.Helper()
	port, data := FreePort(t), t.TempDir()
	n := &NATS{URL: "nats://127.0.0.1:" + port, Data: data, args: append([]string{"-a", "127.0.0.1", "-p", port, "-js", "-sd", data}, args...)}
	n.start(t)
	return n
}

func (n *NATS) start(t testing.TB) {
	t.Helper()
	n.Process = Start(t, n.env, NATSBinary(t), n.args...)
	n.Await("Server is ready")
}

// Restart starts a server that has ended, on the same ports and storage.
func (n *NATS) Restart() {
	n.t.Helper()
	n.start(n.t)
}

// Cluster is three servers.
type Cluster []*NATS

// StartCluster returns once JetStream can place a stream on all three servers.
func StartCluster(t testing.TB) Cluster {
	t.Helper()
	routes := make([]string, 3)
	for i := range routes {
		routes[i] = "nats://127.0.0.1:" + FreePort(t)
	}
	var cluster Cluster
	for i, route := range routes {
		cluster = append(cluster, StartNATS(t, "--name", fmt.Sprint("n", i+1), "--cluster_name", "test",
			"--cluster", route, "--routes", strings.Join(routes, ",")))
	}
	js, err := jetstream.New(Connect(t, cluster.URL()))
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "PROBE", Replicas: 3, Storage: jetstream.MemoryStorage})
		return err == nil && js.DeleteStream(ctx, "PROBE") == nil
	}, Timeout, 100*time.Millisecond, "the cluster did not form")
	return cluster
}

// URL lists all the servers.
func (c Cluster) URL() string {
	urls := make([]string, len(c))
	for i, server := range c {
		urls[i] = server.URL
	}
	return strings.Join(urls, ",")
}

// FreePort returns a loopback port for a program that cannot pick its own. It lies below
// the range that the system hands out, so no outgoing connection takes it in the meantime.
func FreePort(t testing.TB) string {
	t.Helper()
	for range 1000 {
		port := strconv.Itoa(10_000 + rand.IntN(20_000))
		// The UDP port of the same number is a lock that other test processes see too.
		claim, err := new(net.ListenConfig).ListenPacket(context.Background(), "udp", "127.0.0.1:"+port)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:"+port); err == nil {
			closeAndAwait(t, listener)
			return port
		}
	}
	t.Fatal("no port is free")
	return ""
}

// closeAndAwait returns once the port is free. A process that is being started keeps a copy of the socket for a moment.
func closeAndAwait(t testing.TB, listener net.Listener) {
	require.NoError(t, listener.Close())
	require.Eventually(t, func() bool {
		conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", listener.Addr().String())
		if err == nil {
			_ = conn.Close()
		}
		return err != nil
	}, Timeout, time.Millisecond)
}
