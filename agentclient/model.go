package agentclient

import (
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/hookrail/hookrail/bus"
)

// ModelCall is a model call that is about to be made. ID and EventID are as in ToolCall.
type ModelCall struct {
	ID      string
	EventID string
	Model   bus.Model
	Extra   bus.JSON
	// ObserveAfter is Options.ObserveAfter for this call alone.
	ObserveAfter bool
	// ResumeByContent is that of bus.Event.
	ResumeByContent bool
}

func (call *ModelCall) event() *bus.Event {
	return &bus.Event{Point: bus.BeforeModel, ID: call.EventID, ResumeByContent: call.ResumeByContent,
		Data: bus.Data{CallID: call.ID, Model: call.Model, Extra: call.Extra}}
}

// ModelFunc makes a model call with the prompt as the hooks left it. It returns
// the reply as JSON, and the usage if it is known, with an error too.
type ModelFunc func(ctx context.Context, model bus.Model) (bus.JSON, *bus.Usage, error)

// ModelResult is a model's reply as the hooks left it.
type ModelResult struct {
	CallID string
	Output bus.JSON
	Usage  *bus.Usage
	// HandledBy names a hook that answered in the model's place. Output is then a
	// JSON string and the final word: one assistant message, with no tool calls.
	HandledBy string
	Extra     bus.JSON
}

// CallModel puts the hooks around a model call. The error is a *DeniedError, a
// *PausedError, or the model's own with its text as the hooks left it.
func (c *Client) CallModel(ctx context.Context, call ModelCall, run ModelFunc) (ModelResult, error) {
	return c.callModel(ctx, call.event(), call.ObserveAfter, run)
}

// ResumeModel sends a paused model call again, and goes on as CallModel does.
func (c *Client) ResumeModel(ctx context.Context, paused *PausedError, run ModelFunc) (ModelResult, error) {
	event, err := resumed(ctx, paused, bus.BeforeModel)
	if err != nil {
		return ModelResult{}, err
	}
	return c.callModel(ctx, event, false, run)
}

func (c *Client) callModel(ctx context.Context, event *bus.Event, observeAfter bool, run ModelFunc) (ModelResult, error) {
	k, err := c.begin(ctx, event)
	k.observeAfter = observeAfter
	if err == nil {
		err = k.complete(ctx, bus.AfterModel, func(ctx context.Context) (result bus.Result, err error) {
			result.Output, result.Usage, err = run(ctx, k.event.Model)
			return result, err
		})
	}
	result := &k.event.Result
	return ModelResult{k.event.CallID, result.Output, result.Usage, result.HandledBy, k.event.Extra}, err
}

// StreamFunc makes a streamed model call, and gives each piece of text to emit
// before it returns. It should stop when ctx ends.
type StreamFunc func(ctx context.Context, model bus.Model, emit func(text string)) (*bus.Usage, error)

var errStreamTooLarge = errors.New("the streamed reply passed the limit of 32 MiB")

// StreamModel is CallModel for a streamed reply. The reply is held until the after
// hooks have seen all of it, so that a value split across pieces is found; it
// then comes in its own pieces, or as one if a hook changed it. With
// Options.ObserveAfter the pieces come as they arrive, unchecked.
//
// An error, as of CallModel, comes last. Ranging over the result makes the call.
func (c *Client) StreamModel(ctx context.Context, call ModelCall, run StreamFunc) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		s := stream{live: c.options.ObserveAfter || call.ObserveAfter, yield: yield}
		result, err := c.CallModel(ctx, call, func(ctx context.Context, model bus.Model) (bus.JSON, *bus.Usage, error) {
			ctx, s.stop = context.WithCancel(ctx)
			defer s.stop()
			usage, err := run(ctx, model, s.emit)
			if s.tooLarge {
				return nil, usage, errStreamTooLarge
			}
			return bus.String(s.text.String()), usage, err
		})
		if result.Output != nil && (!s.live || result.HandledBy != "") {
			s.release(bus.Text(result.Output))
		}
		if err != nil && !s.left {
			yield("", err)
		}
	}
}

// stream collects a reply and hands it to the caller.
type stream struct {
	live  bool
	yield func(string, error) bool
	stop  context.CancelFunc

	text strings.Builder
	ends []int
	// left is set once the caller has broken out of its loop.
	left     bool
	tooLarge bool
}

func (s *stream) emit(piece string) {
	if s.tooLarge = s.tooLarge || s.text.Len()+len(piece) > bus.MaxEventBytes; s.tooLarge {
		s.stop()
		return
	}
	if piece == "" {
		return
	}
	s.text.WriteString(piece)
	s.ends = append(s.ends, s.text.Len())
	if s.live && !s.give(piece) {
		s.stop()
	}
}

func (s *stream) give(piece string) bool {
	s.left = s.left || !s.yield(piece, nil)
	return !s.left
}

func (s *stream) release(checked string) {
	if checked != s.text.String() {
		s.give(checked)
		return
	}
	start := 0
	for _, end := range s.ends {
		if !s.give(checked[start:end]) {
			return
		}
		start = end
	}
}
