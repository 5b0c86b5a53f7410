package observers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/processors/internal/stream/tail"
)

const (
	bucketName = "HOOKRAIL_OBSERVERS"
	leaseTime  = 10 * time.Second
)

// BucketConfig returns the settings of the bucket that says which process runs each observer.
func BucketConfig() jetstream.KeyValueConfig {
	return jetstream.KeyValueConfig{
		Bucket:      bucketName,
		Description: "Hookrail: which process runs each observer",
		TTL:         leaseTime,
	}
}

// leaseNote is the value of a lease.
type leaseNote struct {
	Format  int    `json:"format"`
	Problem string `json:"problem,omitzero"`
}

func (n leaseNote) encode() []byte {
	n.Format = 1
	// With this option no text can fail.
	text, _ := json.Marshal(n, jsontext.AllowInvalidUTF8(true))
	return text
}

// lease keeps an observer to one process, since two would deliver out of order.
// It lapses with the bucket's TTL unless it is renewed.
type lease struct {
	bucket   jetstream.KeyValue
	key      string
	revision uint64
	interval time.Duration
}

// takeLease waits for as long as another process holds it, and calls standingBy meanwhile.
func takeLease(ctx context.Context, js jetstream.JetStream, key string, standingBy func()) (*lease, error) {
	bucket, err := js.KeyValue(ctx, bucketName)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		bucket, err = js.CreateKeyValue(ctx, BucketConfig())
	}
	if err != nil {
		return nil, fmt.Errorf("opening the bucket %s: %w", bucketName, err)
	}
	status, err := bucket.Status(ctx)
	if err != nil {
		return nil, fmt.Errorf("opening the bucket %s: %w", bucketName, err)
	}
	l := &lease{bucket: bucket, key: key, interval: cmp.Or(status.TTL(), leaseTime) / 10}
	for {
		// A write that is given up halfway could leave a lease that nobody holds.
		write, cancel := context.WithTimeout(context.WithoutCancel(ctx), natsTimeout)
		l.revision, err = bucket.Create(write, key, leaseNote{}.encode())
		cancel()
		if !errors.Is(err, jetstream.ErrKeyExists) {
			return l, err
		}
		standingBy()
		if err := tail.Sleep(ctx, l.interval); err != nil {
			return nil, err
		}
	}
}

func (l *lease) renew(ctx context.Context, note leaseNote) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), natsTimeout)
	defer cancel()
	revision, err := l.bucket.Update(ctx, l.key, note.encode(), l.revision)
	if err != nil {
		return fmt.Errorf("renewing the observer's lease: %w", err)
	}
	l.revision = revision
	return nil
}

// release spares the next holder the wait.
func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), natsTimeout)
	defer cancel()
	_ = l.bucket.Delete(ctx, l.key, jetstream.LastRevision(l.revision))
}

// Inspect reports whether a process is running the named observer, and its last error if it is failing.
func Inspect(ctx context.Context, js jetstream.JetStream, name string) (running bool, problem string, err error) {
	var entry jetstream.KeyValueEntry
	bucket, err := js.KeyValue(ctx, bucketName)
	if err == nil {
		entry, err = bucket.Get(ctx, name)
	}
	if errors.Is(err, jetstream.ErrBucketNotFound) || errors.Is(err, jetstream.ErrKeyNotFound) {
		return false, "", nil
	}
	var note leaseNote
	if err == nil {
		err = json.Unmarshal(entry.Value(), &note)
	}
	return err == nil, note.Problem, err
}
