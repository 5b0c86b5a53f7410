package observers

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
)

// Group runs observers, each on its own, and is a prometheus.Collector of how they fare.
// Groups in several processes may have the same observer: one runs it, and the others stand by.
type Group struct {
	js       jetstream.JetStream
	log      *slog.Logger
	records  *prometheus.CounterVec
	failures *prometheus.CounterVec
	running  sync.WaitGroup

	mu      sync.Mutex
	runners map[string]*runner
}

type counters struct {
	delivered, rejected, whenFailed, unreadable, failures prometheus.Counter
}

// NewGroup returns a Group with no observers yet. The logger may be nil.
func NewGroup(js jetstream.JetStream, log *slog.Logger) *Group {
	return &Group{
		js: js, log: cmp.Or(log, slog.New(slog.DiscardHandler)),
		records: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "hookrail_observer_records_total", Help: "Records that an observer delivered, or passed over as rejected, when_error or unreadable.",
		}, []string{"observer", "outcome"}),
		failures: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "hookrail_observer_failures_total", Help: "Attempts at delivery that failed.",
		}, []string{"observer"}),
	}
}

// Set makes these the running observers, without waiting for any. One that
// changes or is left out keeps its place in the stream. After an error nothing has changed.
func (g *Group) Set(all []Observer) error {
	if err := Check(all); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	next := make(map[string]*runner, len(all))
	for _, o := range all {
		if old := g.runners[o.Name]; old != nil && o.Version != "" && old.Version == o.Version {
			next[o.Name] = old
		} else {
			next[o.Name] = g.start(o, old)
		}
	}
	for name, old := range g.runners {
		if next[name] != old {
			old.stop()
		}
	}
	g.runners = next
	return nil
}

func (g *Group) start(o Observer, previous *runner) *runner {
	ctx, stop := context.WithCancel(context.Background())
	r := &runner{Observer: o, js: g.js, log: g.log.With("observer", o.Name), stop: stop, done: make(chan struct{})}
	r.counters = counters{
		delivered:  g.records.WithLabelValues(o.Name, "delivered"),
		rejected:   g.records.WithLabelValues(o.Name, "rejected"),
		whenFailed: g.records.WithLabelValues(o.Name, "when_error"),
		unreadable: g.records.WithLabelValues(o.Name, "unreadable"),
		failures:   g.failures.WithLabelValues(o.Name),
	}
	if !o.FromStart {
		r.since = time.Now()
	}
	g.running.Go(func() {
		defer close(r.done)
		if previous != nil {
			<-previous.done
			r.since = previous.since
		}
		r.run(ctx)
	})
	return r
}

// Close stops the observers and waits for them. A delivery under way gets a few seconds to finish.
func (g *Group) Close() {
	_ = g.Set(nil)
	g.running.Wait()
}

// Describe sends nothing, as the observers can change.
func (g *Group) Describe(chan<- *prometheus.Desc) {}

// Collect sends this process's counts, and the lag of the observers that it runs.
func (g *Group) Collect(out chan<- prometheus.Metric) {
	g.records.Collect(out)
	g.failures.Collect(out)
	g.mu.Lock()
	runners := g.runners
	g.mu.Unlock()
	for name, r := range runners {
		gauge := func(metric, help string, value float64) {
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc(metric, help, []string{"observer"}, nil), prometheus.GaugeValue, value, name)
		}
		active := 0.0
		if r.active.Load() {
			active = 1
			gauge("hookrail_observer_lag_records", "Records that an observer has yet to deliver or pass over.", float64(r.lag.Load()))
		}
		gauge("hookrail_observer_active", "1 if this process runs the observer, and 0 while it stands by.", active)
	}
}
