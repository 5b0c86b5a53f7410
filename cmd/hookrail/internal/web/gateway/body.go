package gateway

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"golang.org/x/sync/semaphore"

	"github.com/hookrail/hookrail/bus"
)

const (
	maxHeldBytes = 128 << 20
	// Every request counts as this much at least, which allows 4,096 at once.
	minLeaseBytes = 32 << 10
	// Many clients read no answer until they have sent all, so a refused body is read this far.
	maxDiscardedBytes = 8 * bus.MaxEventBytes
)

var (
	errNoRoom   = errors.New("the gateway holds all that it may")
	errTooLarge = fmt.Errorf("%w: the limit is 32 MiB", bus.ErrTooLarge)
)

// lease is one request's share of the gateway's memory.
type lease struct {
	room  *semaphore.Weighted
	bytes int64
}

func (l *lease) growTo(bytes int64) bool {
	if bytes > l.bytes && !l.room.TryAcquire(bytes-l.bytes) {
		return false
	}
	l.bytes = max(l.bytes, bytes)
	return true
}

func (l *lease) release() {
	l.room.Release(l.bytes)
	l.bytes = 0
}

// read returns the body or, with an error, its start, which may hold the event's id.
func (l *lease) read(r *http.Request) ([]byte, error) {
	body, err := l.fill(r)
	if err != nil {
		body = append([]byte(nil), body[:min(len(body), 1024)]...)
		l.release()
		_, _ = io.CopyN(io.Discard, r.Body, maxDiscardedBytes)
	}
	return body, err
}

// fill takes room as bytes arrive, so a caller that announces much and sends little holds little.
func (l *lease) fill(r *http.Request) ([]byte, error) {
	// One byte more than is expected leaves room for the read that finds the end.
	most := int64(bus.MaxEventBytes) + 1
	if r.ContentLength >= 0 {
		most = min(most, r.ContentLength+1)
	}
	var body []byte
	for {
		if len(body) == cap(body) {
			size := min(max(2*l.bytes, minLeaseBytes), most)
			if !l.growTo(max(size, minLeaseBytes)) {
				return body, errNoRoom
			}
			body = append(make([]byte, 0, size), body...)
		}
		n, err := r.Body.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case max(int64(len(body)), r.ContentLength) > bus.MaxEventBytes:
			return body, errTooLarge
		case errors.Is(err, io.EOF):
			return body, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return body, errors.New("its body did not arrive in time")
		case err != nil:
			return body, errors.New("its body was cut off")
		}
	}
}
