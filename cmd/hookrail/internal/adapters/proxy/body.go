package proxy

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	maxHeldBytes = 512 << 20
	// A caller that goes quiet for this long in the middle of its request gives up its place.
	bodySilence = 30 * time.Second
)

var errNoRoom = errors.New("the proxy holds all that it may, 512 MiB of requests; try again shortly")

// meteredBody takes room as a request's bytes arrive, and keeps it until the call ends.
type meteredBody struct {
	io.ReadCloser
	control *http.ResponseController
	room    *semaphore.Weighted

	// The transport may still be reading when the handler returns.
	mu       sync.Mutex
	held     int64
	released bool
}

func (b *meteredBody) Read(p []byte) (int, error) {
	b.setDeadline(time.Now().Add(bodySilence))
	n, err := b.ReadCloser.Read(p)
	// A deadline left in place would cancel the call while the model is still answering.
	b.setDeadline(time.Time{})
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.released || !b.room.TryAcquire(int64(n)) {
		return 0, errNoRoom
	}
	b.held += int64(n)
	return n, err
}

func (b *meteredBody) setDeadline(deadline time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.released {
		_ = b.control.SetReadDeadline(deadline)
	}
}

func (b *meteredBody) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.room.Release(b.held)
	b.released = true
}
