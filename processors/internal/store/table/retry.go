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
	// HookTimeout is under a hook's default timeout, so that the reason names JetStream.
	HookTimeout = 4 * time.Second
	// OperatorTimeout outlasts the election of a leader.
	OperatorTimeout = 10 * time.Second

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
		return permanent{fmt.Errorf("%w: the stream %s is missing; a worker's start or hookrail setup creates it", ErrUnavailable, stream)}
	case api != nil && (api.ErrorCode == errCodeServerFull || api.ErrorCode == errCodeAccountFull || api.Description == "maximum bytes exceeded"):
		return fmt.Errorf("%w: %s: %s", ErrFull, stream, api.Description)
	case api != nil:
		return fmt.Errorf("%w: %s: %s", ErrUnavailable, stream, api.Description)
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, nats.ErrNoResponders), errors.Is(err, jetstream.ErrNoStreamResponse):
		return fmt.Errorf("%w: the stream %s does not answer", ErrUnavailable, stream)
	}
	return fmt.Errorf("%w: %s: %w", ErrUnavailable, stream, err)
}

// permanent marks a failure that a retry will not mend.
type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// IsTransient reports whether a retry may succeed.
func IsTransient(err error) bool {
	_, isPermanent := errors.AsType[permanent](err)
	return errors.Is(err, ErrUnavailable) && !isPermanent
}

// Retry calls try until it succeeds, fails for good, or ctx ends.
func Retry(ctx context.Context, try func(context.Context) error) error {
	for failures := 0; ; failures++ {
		err := try(ctx)
		if !IsTransient(err) || !Sleep(ctx, Backoff(failures, err)) {
			return err
		}
	}
}

// RetryFor is Retry with a timeout.
func RetryFor(ctx context.Context, timeout time.Duration, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return Retry(ctx, try)
}

// Backoff is the wait before a retry: short and random after a conflict, and else exponential.
func Backoff(failures int, err error) time.Duration {
	if errors.Is(err, ErrConflict) {
		return rand.N(time.Duration(min(failures, 20))*250*time.Microsecond + 1)
	}
	return 10 * time.Millisecond << min(failures, 4)
}

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}

// HookDeadline leaves a hook the time to say that JetStream is unavailable before it is timed out.
func HookDeadline(ctx context.Context) time.Time {
	if deadline, ok := ctx.Deadline(); ok {
		return WithMargin(deadline)
	}
	return time.Now().Add(HookTimeout)
}

// WithMargin is HookDeadline for a hook that must have returned at deadline.
func WithMargin(deadline time.Time) time.Time { return deadline.Add(-time.Until(deadline) / 5) }

// HookContext ends at HookDeadline.
func HookContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithDeadline(ctx, HookDeadline(ctx))
}
