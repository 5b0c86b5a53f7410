package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	attemptTime = 3 * time.Second
	// RetryPause is the time between two attempts at a request.
	RetryPause = 250 * time.Millisecond

	// ErrCodeNoPeers means that a cluster has too few servers for a stream, which may be as they have yet to join.
	ErrCodeNoPeers            jetstream.ErrorCode = 10005
	errCodeClusterUnavailable jetstream.ErrorCode = 10008
	errCodeStreamOffline      jetstream.ErrorCode = 10118
)

// Retry goes on until ctx ends while a cluster is forming or electing a leader, when it drops or
// refuses requests. It also goes on after the errors in transient.
func Retry(ctx context.Context, request func(context.Context) error, transient ...error) error {
	transient = append(transient, context.DeadlineExceeded, nats.ErrReconnectBufExceeded)
	var refusal error
	for {
		attempt, cancel := context.WithTimeout(ctx, attemptTime)
		err := request(attempt)
		cancel()
		if api, ok := errors.AsType[*jetstream.APIError](err); ok {
			if !slices.Contains([]jetstream.ErrorCode{ErrCodeNoPeers, errCodeClusterUnavailable, errCodeStreamOffline}, api.ErrorCode) {
				return err
			}
			refusal = err
		} else if !slices.ContainsFunc(transient, func(target error) bool { return errors.Is(err, target) }) {
			return err
		}
		select {
		case <-ctx.Done():
			return cmp.Or(refusal, fmt.Errorf("JetStream did not answer; it may be turned off, or its cluster may have no leader: %w", ctx.Err()))
		case <-time.After(RetryPause):
		}
	}
}

// find looks a stream up. With no deadline, it takes as long as one of the client's requests may.
func find(ctx context.Context, js jetstream.JetStream, name string) (stream jetstream.Stream, err error) {
	if _, hasDeadline := ctx.Deadline(); !hasDeadline {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, js.Options().DefaultTimeout)
		defer cancel()
	}
	err = Retry(ctx, func(ctx context.Context) (err error) {
		stream, err = js.Stream(ctx, name)
		return err
	})
	return stream, err
}
