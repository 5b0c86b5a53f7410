package tail

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/hookrail/hookrail/bus"
)

// Source says what to read, and through which JetStream consumer.
type Source struct {
	// Name is a durable consumer's name, or else the start of the name of one that ends with its Reader.
	Name    string
	Durable bool
	// Subjects is nil for all. A durable consumer can have one, which may change while it keeps its place.
	Subjects []string
	// After, or else Since, is where a consumer that is new starts.
	After uint64
	Since time.Time
}

func (s *Source) filter(config *jetstream.ConsumerConfig) {
	if config.FilterSubject, config.FilterSubjects = "", s.Subjects; len(s.Subjects) == 1 {
		config.FilterSubject, config.FilterSubjects = s.Subjects[0], nil
	}
}

// resume sets a durable consumer back to its last acknowledgement, so that what a killed reader held comes first and at once.
func (s *Source) resume(ctx context.Context, js jetstream.JetStream) (jetstream.Consumer, error) {
	consumer, err := js.Consumer(ctx, bus.AuditStream, s.Name)
	if err != nil {
		return nil, err
	}
	config := consumer.CachedInfo().Config
	if s.filter(&config); config.FilterSubject != consumer.CachedInfo().Config.FilterSubject {
		if _, err := js.UpdateConsumer(ctx, bus.AuditStream, config); err != nil {
			return nil, err
		}
	}
	if _, err := js.ResetConsumer(ctx, bus.AuditStream, s.Name); err != nil {
		return nil, err
	}
	return js.Consumer(ctx, bus.AuditStream, s.Name)
}

func (s *Source) create(ctx context.Context, js jetstream.JetStream) (jetstream.Consumer, error) {
	config := jetstream.ConsumerConfig{
		Name: s.Name + nuid.Next(), AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: 15 * time.Second,
	}
	if s.Durable {
		// The server must never deliver again by itself, which would break the order.
		config = jetstream.ConsumerConfig{Durable: s.Name, AckPolicy: jetstream.AckAllPolicy, AckWait: 10 * 365 * 24 * time.Hour, MaxAckPending: -1}
	}
	s.filter(&config)
	if s.After > 0 {
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, s.After+1
	} else if s.Since.After(time.Unix(0, 0)) {
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &s.Since
	}
	return js.CreateConsumer(ctx, bus.AuditStream, config)
}
