// Package metrics counts the audit stream for Prometheus. A restart neither loses nor doubles a count.
package metrics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/streams"
	"github.com/hookrail/hookrail/processors/internal/stream/tail"
)

// ConsumerPrefix starts the name of the JetStream consumer of each running Counter.
const ConsumerPrefix = "hookrail-metrics-"

const (
	// Saving only shortens the next start: what came after is counted again from the stream.
	saveInterval = 5 * time.Second
	retryWait    = 500 * time.Millisecond
	stopTimeout  = 3 * time.Second
)

// Counter reads the audit stream and is a prometheus.Collector of its totals.
// Any number may run at once: each counts the whole stream.
type Counter struct {
	js     jetstream.JetStream
	config Config
	log    *slog.Logger

	// Only Run uses these. readTo trails the totals' position while the window fills.
	readTo  uint64
	saved   position
	problem string

	// mu guards what Collect reads. Only Run writes it.
	mu     sync.Mutex
	totals *totals
	// caughtUp hides the totals until they pass what an earlier process may have
	// shown. Prometheus would take a lower value for a reset, and count it all again.
	caughtUp bool
	reading  bool
	lag      uint64
}

// New returns a Counter that counts once Run is called. The logger may be nil.
func New(js jetstream.JetStream, config Config, log *slog.Logger) (*Counter, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	return &Counter{js: js, config: config.withDefaults(), log: cmp.Or(log, slog.New(slog.DiscardHandler))}, nil
}

// Run counts until the context ends, then saves the totals. It logs each fault and tries again.
func (c *Counter) Run(ctx context.Context) {
	for ctx.Err() == nil {
		err := c.follow(ctx)
		c.mu.Lock()
		c.reading = false
		c.mu.Unlock()
		if ctx.Err() == nil {
			c.report(err)
			_ = tail.Sleep(ctx, retryWait)
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	c.save(last)
}

func (c *Counter) report(err error) {
	if err.Error() != c.problem {
		c.problem = err.Error()
		c.log.Warn("the metrics consumer failed and will try again", "error", err)
	}
}

func (c *Counter) follow(ctx context.Context) error {
	reader, end, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer reader.Close(ctx)
	var page []tail.Message
	for savedAt := time.Now(); err == nil; page, err = reader.Next(ctx) {
		c.count(page, reader.Pending(), end)
		if time.Since(savedAt) >= saveInterval {
			c.save(ctx)
			savedAt = time.Now()
		}
	}
	return fmt.Errorf("reading %s: %w", bus.AuditStream, err)
}

func (c *Counter) count(page []tail.Message, pending, end uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, msg := range page {
		c.totals.read(msg.Subject, msg.Data, position{Seq: msg.Seq, Stored: msg.Stored})
		c.readTo = msg.Seq
	}
	c.reading, c.lag = true, pending
	c.caughtUp = c.caughtUp || pending == 0 || c.totals.position.Seq >= end
}

// open returns a reader of what is yet to be read, and the stream's last sequence.
func (c *Counter) open(ctx context.Context) (*tail.Reader, uint64, error) {
	if err := c.restore(ctx); err != nil {
		return nil, 0, err
	}
	stream, err := streams.Open(ctx, c.js, tail.StreamConfig())
	if err != nil {
		return nil, 0, err
	}
	if err := c.checkPosition(ctx, stream); err != nil {
		return nil, 0, fmt.Errorf("finding the last message counted: %w", err)
	}
	reader, err := tail.Open(ctx, c.js, tail.Source{Name: ConsumerPrefix, After: c.readTo})
	return reader, stream.CachedInfo().State.LastSeq, err
}

func (c *Counter) restore(ctx context.Context) error {
	if c.totals != nil {
		return nil
	}
	store, err := streams.Open(ctx, c.js, StreamConfig())
	if err != nil {
		return err
	}
	saved, err := load(ctx, store)
	if err != nil {
		return err
	}
	restored, err := saved.totals(c.config)
	if err != nil {
		return err
	}
	c.saved, c.readTo = saved.Position, restored.recent.start(saved.Position.Seq)-1
	c.mu.Lock()
	defer c.mu.Unlock()
	c.totals = restored
	return nil
}

// checkPosition looks for the last message counted. If it is not there, it expired,
// or the stream was made again or restored from a backup. Sequences then mean
// nothing, and counting goes on with the first message stored after it.
func (c *Counter) checkPosition(ctx context.Context, stream jetstream.Stream) error {
	last := c.totals.position
	if last.Stored.IsZero() {
		return nil
	}
	msg, err := stream.GetMsg(ctx, max(last.Seq, 1))
	if err == nil && msg.Time.Equal(last.Stored) {
		return nil
	}
	if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return err
	}
	probe, err := tail.Open(ctx, c.js, tail.Source{Name: ConsumerPrefix, Since: last.Stored.Add(time.Nanosecond)})
	if err != nil {
		return err
	}
	probe.Close(ctx)
	seq := probe.Position
	if seq != last.Seq {
		c.log.Warn("the audit stream was replaced, or lost messages before they were counted; the totals go on from what it holds now",
			"counted_to", last.Seq, "next", seq+1)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.totals.position.Seq, c.totals.recent = seq, newWindow(c.config.RetryWindow)
	c.readTo = c.totals.recent.start(seq) - 1
	return nil
}

func (c *Counter) save(ctx context.Context) {
	if c.totals == nil || c.totals.position == c.saved {
		return
	}
	_, err := streams.Open(ctx, c.js, StreamConfig())
	if err == nil {
		err = save(ctx, c.js, c.totals.snapshot())
	}
	if err != nil {
		c.report(err)
		return
	}
	c.saved, c.problem = c.totals.position, ""
}

// Describe sends nothing, which lets a Counter with other labels take this one's place in a registry.
func (c *Counter) Describe(chan<- *prometheus.Desc) {}

// Collect sends the lag, and the totals once they have caught up with the stream.
func (c *Counter) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	lag, up := float64(c.lag), 0.0
	if c.reading && c.js.Conn().IsConnected() {
		up = 1
	}
	shown := map[*family][]series{}
	if c.caughtUp {
		for _, f := range c.totals.families {
			shown[f] = f.copySeries()
		}
	}
	c.mu.Unlock()

	gauge := func(name, help string, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, value)
	}
	gauge("hookrail_metrics_up", "1 while the metrics consumer can read the audit stream.", up)
	gauge("hookrail_metrics_lag_messages", "Messages of the audit stream that the metrics consumer has yet to read.", lag)
	for f, all := range shown {
		for _, s := range all {
			out <- f.metric(s)
		}
	}
}
