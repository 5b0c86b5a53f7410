package metrics

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/streams"
	"github.com/hookrail/hookrail/processors/internal/stream/streamtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// samples are keyed by "name label=value ...", without the prefix, the gauges and empty labels.
type samples map[string]float64

func scrape(t testing.TB, c *Counter) samples {
	registry := prometheus.NewRegistry()
	registry.MustRegister(c)
	families, err := registry.Gather()
	require.NoError(t, err)
	all := samples{}
	for _, f := range families {
		name := strings.TrimPrefix(f.GetName(), "hookrail_")
		for _, m := range f.GetMetric() {
			var labels string
			for _, l := range m.GetLabel() {
				if l.GetValue() != "" {
					labels += " " + l.GetName() + "=" + l.GetValue()
				}
			}
			if m.GetCounter() != nil {
				all[name+labels] = m.GetCounter().GetValue()
			}
			if h := m.GetHistogram(); h != nil {
				all[name+"_count"+labels], all[name+"_sum"+labels] = float64(h.GetSampleCount()), h.GetSampleSum()
				for _, b := range h.GetBucket() {
					all[fmt.Sprint(name, "_le_", b.GetUpperBound(), labels)] = float64(b.GetCumulativeCount())
				}
			}
		}
	}
	return all
}

func (s samples) sum(name string) int {
	var total float64
	for key, value := range s {
		if strings.HasPrefix(key, name+" ") {
			total += value
		}
	}
	return int(total)
}

// process is a Counter on a connection of its own.
type process struct {
	*Counter
	server *streamtest.Server
	stop   func()
}

func start(t testing.TB, server *streamtest.Server, config Config) *process {
	c, err := New(server.Connect(), config, slog.New(slog.NewTextHandler(t.Output(), nil)))
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { c.Run(ctx) })
	p := &process{c, server, func() { cancel(); running.Wait() }}
	t.Cleanup(p.stop)
	return p
}

// kill ends the process with no chance to save.
func (p *process) kill() {
	p.js.Conn().Close()
	p.stop()
}

// settled returns the metrics once the stream's last message is counted.
func (p *process) settled(t testing.TB) samples {
	stream, err := p.server.JS.Stream(t.Context(), bus.AuditStream)
	require.NoError(t, err)
	p.server.Await("the count", func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.caughtUp && p.totals.position.Stored.Equal(stream.CachedInfo().State.LastTime)
	})
	return scrape(t, p.Counter)
}

func results(from, to int) []*bus.Record {
	var all []*bus.Record
	for i := from; i < to; i++ {
		all = append(all, modelResult(strconv.Itoa(i)))
	}
	return all
}

func TestAfterKillsAndRestartsTheTotalsEqualARecount(t *testing.T) {
	t.Parallel()
	server := streamtest.Start(t, 0)
	config := Config{RetryWindow: 300}
	steady := start(t, server, config)
	var previous []*bus.Record
	for round := range 6 {
		p := start(t, server, config)
		// Half are retries of the last round's events, and one record is stored again.
		records := results(round*50, round*50+100)
		server.Store(append(records, previous[:min(1, len(previous))]...)...)
		previous = records
		if round == 3 {
			server.Restart()
		}
		if round != 4 {
			p.settled(t)
		}
		if round%2 == 0 {
			p.kill()
		}
		p.stop()
	}
	restarted := start(t, server, config)
	got := restarted.settled(t)
	assert.Equal(t, 600, got.sum("decisions_total"))
	assert.Equal(t, 350*110, got.sum("tokens_total"))
	assert.Equal(t, got, steady.settled(t))

	restarted.kill()
	steady.kill()
	require.NoError(t, server.JS.DeleteStream(t.Context(), storeName))
	assert.Equal(t, got, start(t, server, config).settled(t))
}

func TestTotalsAreHiddenUntilTheyCatchUp(t *testing.T) {
	t.Parallel()
	server := streamtest.Start(t, 0)
	server.Store(results(0, 1500)...)
	c, err := New(server.JS, Config{}, nil)
	require.NoError(t, err)
	reader, end, err := c.open(t.Context())
	require.NoError(t, err)
	for _, want := range []int{0, 1500} {
		page, err := reader.Next(t.Context())
		require.NoError(t, err)
		c.count(page, reader.Pending(), end)
		assert.Equal(t, want, scrape(t, c).sum("decisions_total"))
		assert.Equal(t, 1500-c.readTo, c.lag)
	}
}

func TestTotalsLargerThanAMessageOutliveTheirRecords(t *testing.T) {
	t.Parallel()
	server := streamtest.Start(t, 4096)
	records := results(0, 400)
	for _, r := range records {
		r.Name = rand.Text()
	}
	server.Store(records...)
	first := start(t, server, Config{})
	want := first.settled(t)
	first.stop()
	store, err := server.JS.Stream(t.Context(), storeName)
	require.NoError(t, err)
	require.Greater(t, store.CachedInfo().State.Msgs, uint64(4))

	stream, err := server.JS.Stream(t.Context(), bus.AuditStream)
	require.NoError(t, err)
	trimmed := stream.CachedInfo().Config
	trimmed.MaxMsgs, trimmed.Discard = 1, jetstream.DiscardOld
	_, err = server.JS.UpdateStream(t.Context(), trimmed)
	require.NoError(t, err)
	server.StoreText("hookrail.ops.later", "{}")
	assert.Equal(t, want, start(t, server, Config{}).settled(t))
}

func TestTotalsCarryOverAChangeOfLabels(t *testing.T) {
	t.Parallel()
	server := streamtest.Start(t, 0)
	const calls = "model_calls_total agent=bot model=gpt outcome=ok tenant=acme"
	for i, step := range []struct {
		labels []string
		want   samples
	}{
		{nil, samples{calls: 2}},
		{[]string{"user"}, samples{calls: 2, calls + " user=ann": 2}},
		{nil, samples{calls: 6}},
	} {
		server.Store(results(2*i, 2*i+2)...)
		p := start(t, server, Config{Labels: step.labels})
		got := p.settled(t)
		maps.DeleteFunc(got, func(key string, _ float64) bool { return !strings.HasPrefix(key, "model_calls") })
		assert.Equal(t, step.want, got)
		p.stop()
	}
}

func TestCountingGoesOnInAStreamThatWasMadeAgain(t *testing.T) {
	t.Parallel()
	server := streamtest.Start(t, 0)
	server.Store(results(0, 10)...)
	p := start(t, server, Config{})
	p.settled(t)
	server.Recreate()
	server.Store(results(10, 13)...)
	assert.Equal(t, 13, p.settled(t).sum("model_calls_total"), "a shorter stream, while running")
	p.stop()

	server.Recreate()
	server.Store(results(13, 40)...)
	assert.Equal(t, 40, start(t, server, Config{}).settled(t).sum("model_calls_total"), "a longer one, while stopped")
}

func TestTotalsOfAnotherFormatAreLeftAlone(t *testing.T) {
	t.Parallel()
	server := streamtest.Start(t, 0)
	store, err := streams.Open(t.Context(), server.JS, StreamConfig())
	require.NoError(t, err)
	_, err = server.JS.PublishMsg(t.Context(), &nats.Msg{Subject: partPrefix + "0", Header: nats.Header{formatHeader: {"2"}}})
	require.NoError(t, err)
	c, err := New(server.JS, Config{}, nil)
	require.NoError(t, err)
	require.ErrorContains(t, c.follow(t.Context()), `their format is "2"`)
	c.save(t.Context())
	info, err := store.Info(t.Context())
	require.NoError(t, err)
	assert.EqualValues(t, 1, info.State.LastSeq)
}

// BenchmarkCatchUp reads stored records over TCP. The server's work is included.
func BenchmarkCatchUp(b *testing.B) {
	server := streamtest.Start(b, 0)
	server.Store(results(0, b.N)...)
	b.ResetTimer()
	start(b, server, Config{}).settled(b)
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "records/s")
}

// BenchmarkCount decodes and counts an after event's record, the costliest kind.
func BenchmarkCount(b *testing.B) {
	c, r := offline(Config{}), modelResult("")
	texts := make([][]byte, b.N)
	for i := range texts {
		r.Worker, r.Seq, r.Event.ID = "w", int64(i), strconv.Itoa(i)
		texts[i] = r.Encode()
	}
	subject := r.Subject()
	b.ReportAllocs()
	b.ResetTimer()
	for _, text := range texts {
		c.feedText(subject, text)
	}
}

func TestCallsThatShareAnEventIDAreNoRetries(t *testing.T) {
	server := streamtest.Start(t, 0)
	records := []*bus.Record{modelResult("7"), modelResult("7"), modelResult("7")}
	records[0].CallID, records[1].CallID, records[2].CallID = "a", "b", "b"
	server.Store(records...)
	assert.EqualValues(t, 1, start(t, server, Config{}).settled(t)["metrics_skipped_total cause=retry"])
}
