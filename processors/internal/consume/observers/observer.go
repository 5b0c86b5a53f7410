// Package observers sends records from the audit stream to other systems: at
// least once, in order, and each observer at its own pace.
package observers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
)

// Observer says which records go to a Sink.
type Observer struct {
	// Name identifies the observer's place in the stream. It follows bus.CheckName.
	Name     string
	Selector processors.Selector
	// When narrows the selection, if set. A record on which it fails is counted and passed over.
	When func(*bus.Record) (bool, error)
	// FirstPauseOnly passes over the records that a waiting caller leaves after the first.
	FirstPauseOnly bool
	// Actions are globs of the operators' actions to deliver, within the Selector's tenants and agents.
	// With NoRecords they are all that is delivered.
	Actions   []string
	NoRecords bool
	Sink      Sink
	// FromStart gives a new observer the records that the stream already holds.
	FromStart bool
	// SkipRejected passes over a record for which the Sink returns ErrRejected.
	// Otherwise the observer stays at that record and keeps trying.
	SkipRejected bool
	// Version stands for all the settings. Group.Set leaves an observer running if
	// its Version is the same and not empty.
	Version string
}

// Sink takes an observer's records. It gets one call at a time.
type Sink interface {
	// BatchSize returns the most entries that Deliver takes at once.
	BatchSize() int
	// Deliver returns nil once the entries are safe. After an error they come
	// again. The error is logged and shown, so it must hold no secret.
	Deliver(ctx context.Context, entries []Entry) error
}

// Entry is one record on its way to a Sink.
type Entry struct {
	// ID is the record's, and is the same each time that it is delivered.
	ID string
	// JSON is the CloudEvent as the stream holds it, on one line.
	JSON []byte
}

// ErrRejected marks a Sink's refusal of the content itself. The entries of a rejected batch come again in smaller ones.
var ErrRejected = errors.New("the record was rejected")

// retryAfterError asks for a pause before the next attempt.
type retryAfterError struct {
	error
	wait time.Duration
}

// Check returns an error if the observers cannot run together.
func Check(all []Observer) error {
	names, paths := map[string]bool{}, map[string]string{}
	for _, o := range all {
		switch {
		case bus.CheckName(o.Name) != nil:
			return fmt.Errorf("the observer name %q must be 1 to 64 of A-Z, a-z, 0-9, _ and -", o.Name)
		case names[o.Name]:
			return fmt.Errorf("two observers are named %q", o.Name)
		case o.Sink == nil:
			return fmt.Errorf("the observer %q has no sink", o.Name)
		}
		names[o.Name] = true
		if f, ok := o.Sink.(*file); ok {
			if other, taken := paths[f.path]; taken {
				return fmt.Errorf("the observers %q and %q write to the same file", other, o.Name)
			}
			paths[f.path] = o.Name
		}
	}
	return nil
}
