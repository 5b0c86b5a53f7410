package observers

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/stream/streamtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// memory is a Sink that keeps ids, unless refuse returns an error.
type memory struct {
	size   int
	refuse func(ids []string) error
	mu     sync.Mutex
	ids    []string
}

func (m *memory) BatchSize() int { return m.size }

func (m *memory) Deliver(_ context.Context, entries []Entry) error {
	var ids []string
	for _, entry := range entries {
		ids = append(ids, entry.ID)
	}
	if m.refuse != nil {
		if err := m.refuse(ids); err != nil {
			return err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ids = append(m.ids, ids...)
	return nil
}

func refusing(id string, err error) func([]string) error {
	return func(ids []string) error {
		if slices.Contains(ids, id) {
			return err
		}
		return nil
	}
}

// through waits for the record with this number, and returns all that came.
func (m *memory) through(server *streamtest.Server, last int) (got []string) {
	server.Await(fmt.Sprint("record ", last), func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		got = slices.Clone(m.ids)
		return slices.Contains(got, fmt.Sprint("w-", last))
	})
	return got
}

func ids(first, last int) (all []string) {
	for i := first; i <= last; i++ {
		all = append(all, fmt.Sprint("w-", i))
	}
	return all
}

func call(tenant string, point bus.Point, name string) *bus.Record {
	return &bus.Record{Tenant: tenant, Agent: "bot", Point: point, Name: name, Verdict: bus.Continue}
}

func calls(count int) (all []*bus.Record) {
	for range count {
		all = append(all, call("acme", bus.BeforeTool, "search"))
	}
	return all
}

// startServer shortens the lease, so that a takeover is quick.
func startServer(t *testing.T) *streamtest.Server {
	t.Parallel()
	server := streamtest.Start(t, 0)
	config := BucketConfig()
	config.TTL = 2 * time.Second
	_, err := server.JS.CreateKeyValue(t.Context(), config)
	require.NoError(t, err)
	return server
}

func startGroup(t *testing.T, server *streamtest.Server, all ...Observer) *Group {
	g := NewGroup(server.Connect(), slog.New(slog.NewTextHandler(t.Output(), nil)))
	t.Cleanup(g.Close)
	require.NoError(t, g.Set(all))
	return g
}

func (g *Group) count(name, outcome string) int {
	return int(testutil.ToFloat64(g.records.WithLabelValues(name, outcome)))
}

func TestSelectorsAndWhen(t *testing.T) {
	server, sink := startServer(t), &memory{size: 10}
	g := startGroup(t, server, Observer{
		Name: "o", Sink: sink, Selector: processors.Selector{Tenants: []string{"a*"}, Tools: []string{"db.*"}},
		When: func(r *bus.Record) (bool, error) {
			if r.Name == "db.odd" {
				return true, errors.New("no such key")
			}
			return r.Name != "db.read", nil
		},
	})
	server.StoreText("hookrail.audit.acme.bot.before_tool", `{"cut`)
	server.StoreText("hookrail.audit.acme.bot.before_tool", `{"type":"io.hookrail.record.v2"}`)
	server.Store(call("acme", bus.BeforeTool, "db.drop"), call("other", bus.BeforeTool, "db.drop"), call("acme", bus.BeforeModel, "db.drop"),
		call("acme", bus.BeforeTool, "db.read"), call("acme", bus.BeforeTool, "db.odd"), call("acme", bus.AfterTool, "db.drop"))
	assert.Equal(t, []string{"w-1", "w-6"}, sink.through(server, 6))
	assert.Equal(t, 1, g.count("o", "when_error"))
	assert.Equal(t, 1, g.count("o", "unreadable"))
}

func TestAnObserverStartsNowAndResumesWhereItStopped(t *testing.T) {
	server, sink, history := startServer(t), &memory{size: 7}, &memory{size: 100}
	server.Store(calls(5)...)
	all := []Observer{{Name: "now", Sink: sink}, {Name: "history", Sink: history, FromStart: true}}
	g := startGroup(t, server, all...)
	server.Await("the consumer", func() bool {
		_, err := server.JS.Consumer(t.Context(), bus.AuditStream, ConsumerPrefix+"now")
		return err == nil
	})
	g.Close()
	server.Restart()
	for round := 1; round <= 3; round++ {
		server.Store(calls(500)...)
		g = startGroup(t, server, all...)
		sink.through(server, 5+500*round-250)
		g.Close()
	}
	startGroup(t, server, all...)
	assert.Equal(t, ids(6, 1505), sink.through(server, 1505))
	assert.Equal(t, ids(1, 1505), history.through(server, 1505))
}

func TestAFailingObserverHoldsUpNoOtherAndLosesNothing(t *testing.T) {
	server, healthy := startServer(t), &memory{size: 1}
	stuck := &memory{size: 1, refuse: refusing("w-3", errors.New("down"))}
	unchanged := Observer{Name: "healthy", Sink: healthy, Version: "1"}
	g := startGroup(t, server, Observer{Name: "stuck", Sink: stuck, Version: "1"}, unchanged)
	server.Store(calls(20)...)
	assert.Equal(t, ids(1, 20), healthy.through(server, 20))
	server.Await("the problem and the lag to show", func() bool {
		running, problem, _ := Inspect(t.Context(), server.JS, "stuck")
		return running && problem == "down" && g.runners["stuck"].lag.Load() == 18
	})

	before, mended := g.runners["healthy"], &memory{size: 1}
	require.ErrorContains(t, g.Set([]Observer{unchanged, unchanged}), "two observers")
	require.NoError(t, g.Set([]Observer{{Name: "stuck", Sink: mended, Version: "2"}, unchanged}))
	assert.Equal(t, ids(3, 20), mended.through(server, 20))
	assert.Same(t, before, g.runners["healthy"])
}

func TestAStandbyTakesOverInOrderFromAKilledProcess(t *testing.T) {
	server, second := startServer(t), &memory{size: 1}
	first := &memory{size: 1, refuse: refusing("w-11", errors.New("down"))}
	killed := startGroup(t, server, Observer{Name: "o", Sink: first})
	server.Store(calls(20)...)
	server.Await("the failure", func() bool { return testutil.ToFloat64(killed.failures) > 0 })
	startGroup(t, server, Observer{Name: "o", Sink: second})
	server.Store(calls(5)...)
	killed.js.Conn().Close()
	assert.Equal(t, ids(11, 25), second.through(server, 25))
	assert.Equal(t, ids(1, 10), first.through(server, 10))
}

func TestAnObserverOutlivesItsServerAndItsStream(t *testing.T) {
	server, sink := startServer(t), &memory{size: 10}
	startGroup(t, server, Observer{Name: "o", Sink: sink})
	for i, fault := range []func(){func() {}, server.Restart, server.Recreate} {
		fault()
		server.Store(calls(1)...)
		assert.Equal(t, ids(1, i+1), slices.Compact(sink.through(server, i+1)))
	}
}

func TestARejectedRecordIsFoundAndSkippedOnlyIfAsked(t *testing.T) {
	server := startServer(t)
	server.Store(calls(8)...)
	skips, waits := &memory{size: 8, refuse: refusing("w-6", ErrRejected)}, &memory{size: 8, refuse: refusing("w-6", ErrRejected)}
	g := startGroup(t, server, Observer{Name: "skips", Sink: skips, FromStart: true, SkipRejected: true}, Observer{Name: "waits", Sink: waits, FromStart: true})
	assert.Equal(t, append(ids(1, 5), ids(7, 8)...), skips.through(server, 8))
	assert.Equal(t, 1, g.count("skips", "rejected"))
	server.Await("more attempts", func() bool { return testutil.ToFloat64(g.failures.WithLabelValues("waits")) > 4 })
	assert.Equal(t, ids(1, 5), waits.through(server, 5))
}
