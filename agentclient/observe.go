package agentclient

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/hookrail/hookrail/bus"
)

const (
	maxObserved      = 4096
	maxObservedBytes = 64 << 20
	observeSenders   = 16
	observeRetryFor  = time.Minute
	observeBackoff   = 250 * time.Millisecond
)

// ObserveStats counts the events given to Observe.
type ObserveStats struct {
	// Queued events are waiting or on their way.
	Queued int
	// Delivered events were decided and recorded.
	Delivered int
	// Dropped events found the queue full or the client closed.
	Dropped int
	// Failed events were refused as invalid, or not taken by a worker within a minute.
	Failed int
}

// Observe queues an event whose decision the caller will not act on, and returns
// at once. It reports false if the event was dropped: the queue holds 4,096
// events and 64 MiB. Events are filled in as by Decide, and may overtake each other.
func (c *Client) Observe(ctx context.Context, event *bus.Event) bool {
	e := c.complete(ctx, event)
	e.Observe = true
	return c.observed.add(e.Clone())
}

// ObserveStats returns the counts so far.
func (c *Client) ObserveStats() ObserveStats {
	c.observed.mu.Lock()
	defer c.observed.mu.Unlock()
	return c.observed.stats
}

// observeQueue starts senders as they are needed, so an idle client has no goroutine.
type observeQueue struct {
	client  *Client
	abandon chan struct{}
	done    sync.WaitGroup

	mu      sync.Mutex
	events  []*bus.Event
	bytes   int
	senders int
	closed  bool
	stats   ObserveStats
}

func newObserveQueue(client *Client) *observeQueue {
	return &observeQueue{client: client, abandon: make(chan struct{})}
}

func sizeOf(e *bus.Event) int {
	return len(e.Tool.Args) + len(e.Model.Prompt) + len(e.Handoff.Context) + len(e.Result.Output) +
		len(e.Result.Error) + len(e.Extra) + len(e.Run.Context)
}

func (q *observeQueue) add(event *bus.Event) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed || q.stats.Queued >= maxObserved || q.bytes+sizeOf(event) > maxObservedBytes {
		q.stats.Dropped++
		return false
	}
	q.events = append(q.events, event)
	q.bytes += sizeOf(event)
	q.stats.Queued++
	if q.senders < observeSenders {
		q.senders++
		q.done.Go(q.send)
	}
	return true
}

func (q *observeQueue) send() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		select {
		case <-q.abandon:
			cancel()
		case <-ctx.Done():
		}
	}()
	for event := q.take(); event != nil; event = q.take() {
		q.finish(event, q.deliver(ctx, event))
	}
}

func (q *observeQueue) take() *bus.Event {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.events) == 0 {
		q.senders--
		return nil
	}
	event := q.events[0]
	q.events[0], q.events = nil, q.events[1:]
	return event
}

func (q *observeQueue) finish(event *bus.Event, delivered bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.bytes -= sizeOf(event)
	q.stats.Queued--
	if delivered {
		q.stats.Delivered++
	} else {
		q.stats.Failed++
	}
}

func (q *observeQueue) deliver(ctx context.Context, event *bus.Event) bool {
	ctx, cancel := context.WithTimeout(ctx, observeRetryFor)
	defer cancel()
	for ctx.Err() == nil {
		decision := q.client.decide(ctx, event, false)
		// An event that reached a hook is recorded, whatever became of the hook.
		if !decision.Code.Transient() || decision.Hook != "" {
			return decision.Code != bus.CodeInvalidEvent && decision.Code != bus.CodeTooLarge
		}
		sleep(ctx, observeBackoff)
	}
	return false
}

func (q *observeQueue) close(ctx context.Context) error {
	q.mu.Lock()
	wasClosed, failedBefore := q.closed, q.stats.Failed
	q.closed = true
	q.mu.Unlock()
	if wasClosed {
		return nil
	}
	defer context.AfterFunc(ctx, func() { close(q.abandon) })()
	q.done.Wait()
	if failed := q.client.ObserveStats().Failed - failedBefore; failed > 0 {
		return fmt.Errorf("%d observed events were not delivered", failed)
	}
	return nil
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, duration time.Duration) bool {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
