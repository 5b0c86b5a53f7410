package state

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nuid"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/detect"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// Remembered is what one remember hook holds under a key. The values are stored as hashes, and cannot be shown.
type Remembered struct {
	Hook  string `json:"hook"`
	Count int64  `json:"count"`
	// Until is when the last of it is forgotten.
	Until time.Time `json:"until"`
}

func checkMemoryKey(tenant, key string) error {
	if tenant == "" || key == "" || len(key) > expr.MaxKeyBytes {
		return fmt.Errorf("%w: name a tenant, and a key of at most %d bytes", ErrInvalid, expr.MaxKeyBytes)
	}
	return checkNames(tenant)
}

// Memory lists what is remembered under a key: the value of a remember hook's `per`, by default a run's id.
func (s *Store) Memory(ctx context.Context, tenant, key string) ([]Remembered, error) {
	if err := checkMemoryKey(tenant, key); err != nil {
		return nil, err
	}
	summaries, err := s.memory.List(ctx, tenant, key)
	listed := make([]Remembered, len(summaries))
	for i, summary := range summaries {
		listed[i] = Remembered(summary)
	}
	return listed, err
}

// ClearMemory forgets all that is remembered under a key.
func (s *Store) ClearMemory(ctx context.Context, tenant, key string, by Operator) error {
	if err := cmp.Or(checkMemoryKey(tenant, key), by.check(), by.mayAct(tenant)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, table.OperatorTimeout)
	defer cancel()
	action := by.action(bus.Action{Action: "clear_memory", Tenant: tenant, Key: detect.ScrubKey(key)})
	if action.Key != key {
		action.KeyID = identity.Digest(key)
	}
	return s.recordThen(ctx, nuid.Next(), action, func() error { return s.memory.Clear(ctx, tenant, key) })
}
