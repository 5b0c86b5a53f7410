// Package provision creates, updates, backs up and restores the JetStream streams and buckets that Hookrail uses.
package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/streams"
	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/consumers"
	"github.com/hookrail/hookrail/processors/state"
)

// Settings are what was asked for. A nil one leaves an existing stream as it is.
type Settings struct {
	Replicas *int
	// MaxAge concerns the audit stream alone, and MaxBytes is by a stream's name. Zero means no limit.
	MaxAge   *time.Duration
	MaxBytes map[string]int64
	// Force allows a change that erases records or leaves a stream full.
	Force bool
}

// Action is what a Step does to its stream.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Keep   Action = "keep"
)

// Step is the plan for one stream.
type Step struct {
	Stream  string           `json:"stream"`
	Action  Action           `json:"action"`
	Changes []streams.Change `json:"changes"`
	// Harm completes "this would …" if the step erases records or leaves the stream full.
	Harm string `json:"harm,omitzero"`

	config jetstream.StreamConfig
	// bucket is set if the stream is a bucket's, which only the client library knows how to make.
	bucket *jetstream.KeyValueConfig
}

func configs() []jetstream.StreamConfig {
	return slices.Concat([]jetstream.StreamConfig{audit.StreamConfig()}, state.StreamConfigs(), []jetstream.StreamConfig{consumers.StreamConfig(), consumers.IndexConfig()})
}

func newSteps() (steps []Step) {
	for _, config := range configs() {
		steps = append(steps, Step{Stream: config.Name, config: config})
	}
	bucket := consumers.BucketConfig()
	name := "KV_" + bucket.Bucket
	return append(steps, Step{Stream: name, config: jetstream.StreamConfig{Name: name}, bucket: &bucket})
}

// Names lists the streams.
func Names() (names []string) {
	for _, step := range newSteps() {
		names = append(names, step.Stream)
	}
	return names
}

// Plan compares each stream with what it should be. It changes nothing.
func Plan(ctx context.Context, js jetstream.JetStream, settings Settings) ([]Step, error) {
	if err := streams.CheckServer(js.Conn()); err != nil {
		return nil, err
	}
	steps := newSteps()
	for i := range steps {
		step := &steps[i]
		var stream jetstream.Stream
		err := retry(ctx, func(ctx context.Context) (err error) {
			stream, err = js.Stream(ctx, step.Stream)
			return err
		})
		switch {
		case errors.Is(err, jetstream.ErrStreamNotFound):
			step.planCreation(settings)
		case err != nil:
			return nil, fmt.Errorf("reading the stream %s: %w", step.Stream, err)
		default:
			step.planUpdate(stream.CachedInfo(), settings)
		}
	}
	return steps, nil
}

// Run makes a plan and carries it out. It returns the steps that were taken, with an error too.
func Run(ctx context.Context, js jetstream.JetStream, settings Settings) ([]Step, error) {
	steps, err := Plan(ctx, js, settings)
	if err != nil {
		return nil, err
	}
	for i := range steps {
		if steps[i].Harm != "" && !settings.Force {
			return nil, fmt.Errorf("nothing was changed: this would %s.\nAdd --force if that is meant; `hookrail audit export` saves records", steps[i].Harm)
		}
	}
	for i := range steps {
		if err := steps[i].apply(ctx, js); err != nil {
			return steps[:i], err
		}
	}
	// An old server behind a leaf node takes settings that it does not know, and ignores them.
	return steps, retry(ctx, func(ctx context.Context) error { return streams.Check(ctx, js, configs()...) })
}

func (s *Step) apply(ctx context.Context, js jetstream.JetStream) error {
	err := retry(ctx, func(ctx context.Context) (err error) {
		switch {
		case s.Action == Update:
			_, err = js.UpdateStream(ctx, s.config)
		case s.Action == Create && s.bucket != nil:
			s.bucket.Replicas, s.bucket.MaxBytes = s.config.Replicas, s.config.MaxBytes
			_, err = js.CreateKeyValue(ctx, *s.bucket)
		case s.Action == Create:
			_, err = js.CreateStream(ctx, s.config)
		}
		return err
	})
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && api.ErrorCode == errCodeNoStorage && s.config.MaxBytes > 0 {
		flag := "--stream-max-bytes"
		if s.Stream == bus.AuditStream {
			flag = "--max-bytes"
		}
		err = fmt.Errorf("%s asks for %s, which NATS sets aside at once, and its share of the disk has less room; give a smaller size: %w",
			flag, sizeText(s.config.MaxBytes), err)
	}
	if err != nil {
		return fmt.Errorf("cannot %s the stream %s: %w", s.Action, s.Stream, streams.WithAdvice(err))
	}
	return nil
}

const errCodeNoStorage jetstream.ErrorCode = 10047

// retry also waits for a server whose JetStream has yet to start.
func retry(ctx context.Context, request func(context.Context) error) error {
	return streams.Retry(ctx, request, nats.ErrNoResponders)
}
