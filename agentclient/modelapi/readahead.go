package modelapi

import (
	"bytes"
	"io"
	"time"
)

const chunkBytes = 4 << 10

// pace says how many chunks of a stream may be read ahead, and how often to tick.
type pace struct {
	chunksAhead int
	interval    time.Duration
}

// readAhead reads a provider's stream on a goroutine of its own, so that all that
// arrives during a round trip to the hooks can go together in the next.
type readAhead struct {
	body   io.Closer
	chunks chan []byte
	// err is valid once chunks is closed.
	err  error
	rest []byte
	// taken counts the chunks since caughtUp was called.
	taken int

	ticker *time.Ticker
	// Read calls caughtUp before it waits for more, and tick at every interval.
	caughtUp, tick func()
}

func newReadAhead(body io.ReadCloser, p pace) *readAhead {
	r := &readAhead{body: body, chunks: make(chan []byte, p.chunksAhead), ticker: time.NewTicker(p.interval), caughtUp: func() {}, tick: func() {}}
	go func() {
		defer close(r.chunks)
		buffer := make([]byte, chunkBytes)
		for r.err == nil {
			var n int
			if n, r.err = body.Read(buffer); n > 0 {
				r.chunks <- bytes.Clone(buffer[:n])
			}
		}
	}()
	return r
}

func (r *readAhead) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		if len(r.chunks) == 0 || r.taken >= cap(r.chunks) {
			r.taken = 0
			r.caughtUp()
		}
		select {
		case chunk, open := <-r.chunks:
			if !open {
				return 0, r.err
			}
			r.rest = chunk
			r.taken++
		case <-r.ticker.C:
			r.tick()
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// Close closes the body, and waits until the goroutine has noticed.
func (r *readAhead) Close() {
	r.ticker.Stop()
	_ = r.body.Close()
	for open := true; open; {
		_, open = <-r.chunks
	}
}
