package index

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/processors/internal/stream/tail"
)

const (
	storeName     = "HOOKRAIL_INDEX"
	subjectPrefix = "hookrail.index."
	// Subjects carry the version of the format, so a reader never meets another.
	factsPrefix = subjectPrefix + "v1.facts."
	keysPrefix  = subjectPrefix + "v1.keys."
	// storedHeader holds the time at which a segment's last message was stored, in Unix nanoseconds.
	storedHeader = "Hookrail-Stored"
)

// StreamConfig returns the settings of the stream that holds the index.
func StreamConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:        storeName,
		Description: "Hookrail: an index of the audit stream, which can be deleted and is then built again",
		Subjects:    []string{subjectPrefix + ">"},
		Storage:     jetstream.FileStorage,
		Discard:     jetstream.DiscardNew,
		AllowDirect: true,
	}
}

func factsSubject(segment uint64) string { return factsPrefix + strconv.FormatUint(segment, 10) }

func keysSubject(span, shard uint64) string { return fmt.Sprintf("%s%d.%d", keysPrefix, span, shard) }

// isForbidden tells what the server has refused from a timeout, which it looks like.
func isForbidden(conn *nats.Conn) bool {
	err := conn.LastError()
	return errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), storeName)
}

func get(ctx context.Context, store jetstream.Stream, subject string) (*jetstream.RawStreamMsg, error) {
	ctx, cancel := context.WithTimeout(ctx, tail.RequestTimeout)
	defer cancel()
	return store.GetLastMsgForSubject(ctx, subject)
}

var errStale = errors.New("the index is of another audit stream")

// indexedThrough returns the last sequence that the index covers. It returns errStale unless the audit stream
// still holds that very message: a stream that was made again, or that lost its end, uses sequences again.
func indexedThrough(ctx context.Context, store, audit jetstream.Stream) (uint64, error) {
	newest, err := get(ctx, store, factsPrefix+"*")
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	segment, err := strconv.ParseUint(strings.TrimPrefix(newest.Subject, factsPrefix), 10, 48)
	if err != nil {
		return 0, errStale
	}
	through := (segment + 1) * SegmentLength
	stored, err := storedAt(ctx, audit, through)
	if errors.Is(err, jetstream.ErrMsgNotFound) || (err == nil && stored != newest.Header.Get(storedHeader)) {
		return 0, errStale
	}
	return through, err
}

func storedAt(ctx context.Context, audit jetstream.Stream, seq uint64) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, tail.RequestTimeout)
	defer cancel()
	msg, err := audit.GetMsg(ctx, seq)
	if err != nil {
		return "", err
	}
	return stamp(msg.Time), nil
}

func stamp(stored time.Time) string { return strconv.FormatInt(stored.UnixNano(), 10) }
