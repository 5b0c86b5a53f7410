// Package consumers runs what reads the audit stream behind the workers: the metrics,
// the index, the observers and the sealer. None of them can slow a call, or another of them.
package consumers

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"log/slog"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/streams"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/config"
	"github.com/hookrail/hookrail/processors/internal/consume/index"
	"github.com/hookrail/hookrail/processors/internal/consume/metrics"
	"github.com/hookrail/hookrail/processors/internal/consume/observers"
	"github.com/hookrail/hookrail/processors/internal/policy/loader"
)

// Options configure a Group.
type Options struct {
	// ConfigFile gives the metrics' settings and the observers, and is loaded again whenever
	// it changes. ConfigText stands in for a file. With neither there are no observers.
	ConfigFile string
	ConfigText string
	// Types holds the hook types of one's own that the configuration names.
	Types map[string]config.Type
	// SealKey signs checkpoints of the stream. With none, this group does not seal.
	SealKey ed25519.PrivateKey
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// Group is one process's consumers, and a prometheus.Collector of the metrics. Several
// may run at once: each counts the whole stream, and one at a time runs each observer.
type Group struct {
	js        jetstream.JetStream
	logger    *slog.Logger
	observers *observers.Group
	counting  counting
	stop      context.CancelFunc
	running   sync.WaitGroup
}

// Start creates the streams that are missing, and starts the consumers. ctx bounds the
// start alone; give it a deadline that outlasts an election, as with none a request has 5 s.
// The connection stays the caller's, and should not be a worker's.
func Start(ctx context.Context, conn *nats.Conn, options Options) (*Group, error) {
	logger := cmp.Or(options.Logger, slog.Default())
	loaded, err := loader.Open(options.ConfigFile, options.ConfigText, loader.Options{Types: options.Types, Logger: logger})
	if err != nil {
		return nil, err
	}
	js, err := bus.JetStream(conn)
	if err != nil {
		return nil, err
	}
	if err := streams.CheckServer(conn); err != nil {
		return nil, err
	}
	if err := audit.EnsureStream(ctx, js); err != nil {
		return nil, err
	}
	if err := streams.Check(ctx, js, audit.StreamConfig(), StreamConfig()); err != nil {
		return nil, err
	}
	g := &Group{js: js, logger: logger, observers: observers.NewGroup(js, logger), counting: counting{js: js, logger: logger}}
	ctx, g.stop = context.WithCancel(context.WithoutCancel(ctx))
	err = g.use(loaded)
	g.running.Go(func() {
		loader.Watch(ctx, loaded, g.reload)
		<-ctx.Done()
		g.running.Go(g.observers.Close)
		g.running.Go(g.counting.close)
	})
	if err != nil {
		g.Close()
		return nil, err
	}
	g.running.Go(func() { index.Keep(ctx, js, logger) })
	if options.SealKey != nil {
		g.running.Go(func() { keepSealed(ctx, js, options.SealKey, logger) })
	}
	return g, nil
}

func (g *Group) use(loaded *loader.Config) error {
	return errors.Join(g.counting.set(loaded.Metrics), g.observers.Set(loaded.Observers))
}

func (g *Group) reload(loaded *loader.Config, err error) {
	if err == nil {
		err = g.use(loaded)
	}
	if err != nil {
		g.logger.Error("the consumers refuse the changed configuration, and go on with the old one", "error", err)
		return
	}
	g.logger.Info("consumers reloaded", "observers", len(loaded.Observers))
}

// Close saves the totals, seals what is there, and gives a delivery under way a few seconds to finish.
func (g *Group) Close() {
	g.stop()
	g.running.Wait()
}

// Describe sends nothing, as a reload can change the labels.
func (g *Group) Describe(chan<- *prometheus.Desc) {}

// Collect sends the metrics that docs/metrics.md lists. Totals come once they have caught up with the stream.
func (g *Group) Collect(out chan<- prometheus.Metric) {
	var parts sync.WaitGroup
	// Each may wait for JetStream.
	parts.Go(func() { g.counting.counter.Load().Collect(out) })
	parts.Go(func() { g.observers.Collect(out) })
	parts.Go(func() { collectStreamSize(g.js, out) })
	parts.Wait()
}

// StreamConfig returns the settings of the stream that holds the metrics' saved totals.
func StreamConfig() jetstream.StreamConfig { return metrics.StreamConfig() }

// IndexConfig returns the settings of the stream that holds the index of the audit stream.
func IndexConfig() jetstream.StreamConfig { return index.StreamConfig() }

// BucketConfig returns the settings of the bucket that says which process runs each observer.
func BucketConfig() jetstream.KeyValueConfig { return observers.BucketConfig() }
