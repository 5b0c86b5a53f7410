package consumers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/consume/metrics"
	"github.com/hookrail/hookrail/processors/internal/consume/observers"
)

// Status is one reader of the audit stream.
type Status struct {
	Name string `json:"name"`
	// Kind is metrics, observer or reader.
	Kind string `json:"kind"`
	// State is running, failing or stopped; for a reader, running or idle.
	State string `json:"state"`
	// Lag counts the messages that it has yet to finish with.
	Lag     uint64 `json:"lag"`
	Problem string `json:"problem,omitzero"`
}

// List returns all that read the audit stream, in any process, sorted by kind and name.
func List(ctx context.Context, conn *nats.Conn) ([]Status, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	js, err := bus.JetStream(conn)
	if err != nil {
		return nil, err
	}
	stream, err := js.Stream(ctx, bus.AuditStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listing the consumers: %w", err)
	}
	var all []Status
	list := stream.ListConsumers(ctx)
	for info := range list.Info() {
		status, inspectErr := describe(ctx, js, info)
		all, err = append(all, status), cmp.Or(err, inspectErr)
	}
	if err = cmp.Or(list.Err(), err); err != nil {
		return nil, fmt.Errorf("listing the consumers: %w", err)
	}
	slices.SortFunc(all, func(a, b Status) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return all, nil
}

func describe(ctx context.Context, js jetstream.JetStream, info *jetstream.ConsumerInfo) (Status, error) {
	status := Status{Name: info.Name, Kind: "reader", State: "idle", Lag: info.NumPending + uint64(info.NumAckPending)}
	// A reader that is busy with a page has no request waiting.
	running := info.NumWaiting > 0 || info.PushBound || (info.Delivered.Last != nil && info.TimeStamp.Sub(*info.Delivered.Last) < 3*time.Second)
	var err error
	if id, isMetrics := strings.CutPrefix(info.Name, metrics.ConsumerPrefix); isMetrics {
		status.Name, status.Kind, status.State = id, "metrics", "stopped"
	}
	if name, isObserver := strings.CutPrefix(info.Name, observers.ConsumerPrefix); isObserver {
		status.Name, status.Kind, status.State = name, "observer", "stopped"
		running, status.Problem, err = observers.Inspect(ctx, js, name)
	}
	if status.Problem != "" {
		status.State = "failing"
	} else if running {
		status.State = "running"
	}
	return status, err
}
