package consumers

import (
	"context"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/processors/internal/consume/metrics"
)

// counting replaces its counter when the settings change. The totals pass through their store.
type counting struct {
	js       jetstream.JetStream
	logger   *slog.Logger
	settings metrics.Config
	counter  atomic.Pointer[metrics.Counter]
	stop     context.CancelFunc
	running  sync.WaitGroup
}

func (c *counting) set(settings metrics.Config) error {
	if c.stop != nil && reflect.DeepEqual(settings, c.settings) {
		return nil
	}
	counter, err := metrics.New(c.js, settings, c.logger)
	if err != nil {
		return err
	}
	c.close()
	ctx, stop := context.WithCancel(context.Background())
	c.running.Go(func() { counter.Run(ctx) })
	c.settings, c.stop = settings, stop
	c.counter.Store(counter)
	return nil
}

func (c *counting) close() {
	if c.stop != nil {
		c.stop()
		c.running.Wait()
	}
}
