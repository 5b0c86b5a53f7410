package table

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// TryTimeout is when a request that a failing leader swallowed is sent again.
	TryTimeout = 1500 * time.Millisecond
	// HookPatience is under a hook's default timeout, so that the reason names JetStream.
	HookPatience = 4 * time.Second
	// OperatorPatience outlasts the election of a leader.
	OperatorPatience = 10 * time.Second

	// On a cluster, a write that conflicts with one still in flight has a code of its own.
	errCodeConflictInFlight jetstream.ErrorCode = 10164
	// The server's storage, or the account's share of it, is used up.
	errCodeServerFull  jetstream.ErrorCode = 10023
	errCodeAccountFull jetstream.ErrorCode = 10002
)

// Package state shows the first two to users.
var (
	ErrUnavailable = errors.New("JetStream is unavailable")
	ErrInvalid     = errors.New("invalid request")
	ErrConflict    = fmt.Errorf("%w: other writers kept winning", ErrUnavailable)
	ErrFull        = fmt.Errorf("%w: its storage is full", ErrUnavailable)
)

// Unavailable words a failure of JetStream so that callers and operators may see it.
func Unavailable(stream string, err error) error {
	api, _ := errors.AsType[*jetstream.APIError](err)
	switch {
	case err == nil:
		return nil
	case api != nil && (api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || api.ErrorCode == errCodeConflictInFlight):
		return ErrConflict
	case api != nil && api.ErrorCode == jetstream.JSErrCodeStreamNotFound:
		return lasting{fmt.Errorf("%w: the stream %s is missing; a worker's start or hookrail setup creates it", ErrUnavailable, stream)}
	case api != nil && (api.ErrorCode == errCodeServerFull || api.ErrorCode == errCodeAccountFull || api.Description == "maximum bytes exceeded"):
		return fmt.Errorf("%w: %s: %s", ErrFull, stream, api.Description)
	case api != nil:
		return fmt.Errorf("%w: %s: %s", ErrUnavailable, stream, api.Description)
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, nats.ErrNoResponders), errors.Is(err, jetstream.ErrNoStreamResponse):
		return fmt.Errorf("%w: the stream %s does not answer", ErrUnavailable, stream)
	}
	return fmt.Errorf("%w: %s: %w", ErrUnavailable, stream, err)
}

// lasting marks a failure that waiting a moment will not mend.
type lasting struct{ error }

func (l lasting) Unwrap() error { return l.error }

func IsPassing(err error) bool {
	_, lasts := errors.AsType[lasting](err)
	return errors.Is(err, ErrUnavailable) && !lasts
}

// Persist calls try until it succeeds, fails for good, or ctx ends.
func Persist(ctx context.Context, try func(context.Context) error) error {
	for failures := 0; ; failures++ {
		err := try(ctx)
		if !IsPassing(err) || !Pause(ctx, Backoff(failures, err)) {
			return err
		}
	}
}

func PersistFor(ctx context.Context, patience time.Duration, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return Persist(ctx, try)
}

func Backoff(failures int, err error) time.Duration {
	if errors.Is(err, ErrConflict) {
		return rand.N(time.Duration(min(failures, 20))*250*time.Microsecond + 1)
	}
	return 10 * time.Millisecond << min(failures, 4)
}

func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}

// HookDeadline leaves a hook the time to say that JetStream is away before it is timed out.
func HookDeadline(ctx context.Context) time.Time {
	if deadline, ok := ctx.Deadline(); ok {
		return ShortOf(deadline)
	}
	return time.Now().Add(HookPatience)
}

// ShortOf is HookDeadline for a hook that must have returned at deadline.
func ShortOf(deadline time.Time) time.Time { return deadline.Add(-time.Until(deadline) / 5) }

func HookContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithDeadline(ctx, HookDeadline(ctx))
}
