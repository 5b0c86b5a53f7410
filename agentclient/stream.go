package agentclient

import (
	"context"
	"errors"
	"iter"
	"strings"
	"sync"

	"github.com/hookrail/hookrail/bus"
)

// StreamFunc makes a streamed model call, and gives each piece of text to emit
// before it returns. It should stop when ctx ends.
type StreamFunc func(ctx context.Context, model bus.Model, emit func(text string)) (*bus.Usage, error)

var errStreamTooLarge = errors.New("the streamed reply passed the limit of 32 MiB")

// StreamModel is CallModel for a streamed reply. The pieces add up to what CallModel would
// have returned, and each comes as soon as no continuation could change it. If a hook needs
// the whole reply, or with Options.HoldStreams, they come when the last has arrived. With
// Options.ObserveAfter they come as they arrive, unchecked.
//
// An error, as of CallModel, comes last. Ranging over the result makes the call.
func (c *Client) StreamModel(ctx context.Context, call ModelCall, run StreamFunc) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		s := &stream{yield: yield}
		result, err := c.CallModel(ctx, call, func(ctx context.Context, model bus.Model) (bus.JSON, *bus.Usage, error) {
			return s.read(ctx, model, run)
		})
		if s.failure == nil && result.Output != nil {
			s.finish(bus.Text(result.Output))
		}
		if s.failure != nil {
			err = s.failure
		}
		if err != nil && !s.left {
			yield("", err)
		}
	}
}

// stream collects a reply, and hands the caller what the hooks release of it.
type stream struct {
	yield func(string, error) bool
	stop  context.CancelFunc
	text  *Text
	// left is set once the caller has broken out of its loop.
	left    bool
	failure error

	mu    sync.Mutex
	reply strings.Builder
	// ends has where each piece ends, so that a held reply that no hook changed keeps its pieces.
	ends     []int
	tooLarge bool
}

func (s *stream) read(ctx context.Context, model bus.Model, run StreamFunc) (_ bus.JSON, usage *bus.Usage, err error) {
	s.text = NewText(ctx)
	reading, stop := context.WithCancel(ctx)
	s.stop = stop
	defer stop()
	if s.text.Mode() == bus.StreamLive {
		s.relay(ctx, func(emit func(string)) { usage, err = run(reading, model, emit) })
	} else {
		usage, err = run(reading, model, func(piece string) {
			if s.add(piece) {
				s.release(ctx, piece)
			}
		})
	}
	if s.tooLarge {
		return nil, usage, errStreamTooLarge
	}
	return bus.String(s.reply.String()), usage, err
}

// relay reads the model on another goroutine, so that what arrives during a round trip goes together in the next.
func (s *stream) relay(ctx context.Context, read func(emit func(string))) {
	arrived := make(chan struct{}, 1)
	var panicked any
	go func() {
		defer close(arrived)
		defer func() { panicked = recover() }()
		read(func(piece string) {
			if s.add(piece) {
				select {
				case arrived <- struct{}{}:
				default:
				}
			}
		})
	}()
	sent := 0
	for range arrived {
		s.mu.Lock()
		added := s.reply.String()[sent:]
		s.mu.Unlock()
		sent += len(added)
		s.release(ctx, added)
	}
	if panicked != nil {
		panic(panicked)
	}
}

func (s *stream) add(piece string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tooLarge = s.tooLarge || s.reply.Len()+len(piece) > bus.MaxEventBytes; s.tooLarge {
		s.stop()
	}
	if s.tooLarge || piece == "" {
		return false
	}
	s.reply.WriteString(piece)
	s.ends = append(s.ends, s.reply.Len())
	return true
}

func (s *stream) release(ctx context.Context, added string) {
	if s.left || s.failure != nil {
		return
	}
	var released string
	if released, s.failure = s.text.Next(ctx, added, false); s.failure != nil || !s.give(released) {
		s.stop()
	}
}

func (s *stream) give(piece string) bool {
	s.left = s.left || (piece != "" && !s.yield(piece, nil))
	return !s.left
}

// finish gives what the after event's decision adds to the text released so far.
func (s *stream) finish(decided string) {
	rest := decided
	if s.text != nil {
		rest, s.failure = s.text.Rest(decided)
	}
	if rest == "" || rest != s.reply.String() {
		s.give(rest)
		return
	}
	start := 0
	for _, end := range s.ends {
		s.give(rest[start:end])
		start = end
	}
}
