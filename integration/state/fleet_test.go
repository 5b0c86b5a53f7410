// Package state tests the fleet's shared state across processes. The tests on three servers need the e2e tag.
package state

import (
	"context"
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/state"
)

// fleet is NATS with worker processes.
type fleet struct {
	url     string
	cluster rig.Cluster
	args    []string
	workers []*rig.Process
	store   *state.Store
}

func oneServer(t testing.TB) *fleet {
	server := rig.StartNATS(t)
	return &fleet{url: server.URL, cluster: rig.Cluster{server}}
}

func (f *fleet) start(t testing.TB, workers int, config string) {
	f.args = []string{"-c", rig.WriteFile(t, "hookrail.yaml", config), "--state-key-file", rig.WriteFile(t, "key", rand.Text()+rand.Text())}
	for range workers {
		f.workers = append(f.workers, rig.Worker(t, f.url, f.args...))
	}
	var err error
	f.store, err = state.New(rig.Connect(t, f.url))
	require.NoError(t, err)
}

func (f *fleet) client(t testing.TB, tenant string) *agentclient.Client {
	client, err := agentclient.New(rig.Connect(t, f.url), agentclient.Options{Tenant: tenant, Agent: "bot", Timeout: rig.Timeout})
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close(context.Background()) })
	return client
}

func (f *fleet) balance(t testing.TB, tenant string) state.Balance {
	t.Helper()
	balances, err := f.store.Budgets(t.Context(), tenant, "")
	require.NoError(t, err)
	require.Len(t, balances, 1)
	return balances[0]
}

// hookrail runs a command that must succeed, and returns what it printed.
func (f *fleet) hookrail(t testing.TB, args ...string) string {
	t.Helper()
	result := rig.Run(t, "", append(args, "--nats", f.url)...)
	require.Zero(t, result.Status, result.Stderr)
	return result.Stdout
}

func beforeModel(id string, tokens int64) *bus.Event {
	model := bus.Model{Name: "m", ContextTokens: tokens - 1, MaxOutputTokens: 1}
	return &bus.Event{Point: bus.BeforeModel, ID: id, Data: bus.Data{CallID: id, Model: model}}
}

func afterModel(id string, tokens int64) *bus.Event {
	result := bus.Result{Output: bus.String("ok"), Usage: &bus.Usage{InputTokens: tokens}}
	return &bus.Event{Point: bus.AfterModel, ID: id + "/after", Data: bus.Data{CallID: id, Model: bus.Model{Name: "m"}, Result: result}}
}

func beforeTool(name, args string) *bus.Event {
	return &bus.Event{Point: bus.BeforeTool, Data: bus.Data{Run: bus.Run{ID: "r"}, Tool: bus.Tool{Name: name, Args: bus.JSON(args)}}}
}
