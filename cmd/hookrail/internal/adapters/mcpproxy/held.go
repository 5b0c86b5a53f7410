package mcpproxy

import (
	"context"
	"errors"
	"strconv"

	"github.com/hookrail/hookrail/bus"
)

// heldRequest is a request of the client's that the proxy answers itself.
type heldRequest struct {
	message, params object
	cancel          context.CancelCauseFunc
}

func (r *heldRequest) isStateless() bool { return r.params.Object("_meta").NonNull(metaVersion) != nil }

// cancelledError is the cause of a request's end when the client has cancelled it.
type cancelledError struct{ notification object }

func (*cancelledError) Error() string { return "the client cancelled the call" }

// hold answers a request in a goroutine of its own.
func (s *session) hold(ctx context.Context, message object, size int, answer func(context.Context, *heldRequest) outcome) {
	id := message.NonNull("id")
	if id == nil {
		s.Logger.Warn("dropped a call that has no id, as its result could not be checked")
		return
	}
	ctx, cancel := context.WithCancelCause(ctx)
	r := &heldRequest{message: message, params: message.Object("params"), cancel: cancel}
	weight := int64(max(size, maxHeldBytes/maxOpenRequests))
	if err := s.admit(id, r, weight); err != nil {
		cancel(nil)
		s.respond(id, failed(codeInternal, err.Error()).response(id))
		return
	}
	go func() {
		defer s.working.Done()
		defer cancel(nil)
		response := answer(ctx, r).response(id)
		s.mu.Lock()
		delete(s.held, idKey(id))
		s.mu.Unlock()
		if _, isCancelled := errors.AsType[*cancelledError](context.Cause(ctx)); isCancelled {
			response = nil
		}
		s.respond(id, response)
		s.room.Release(weight)
	}()
}

func (s *session) admit(id bus.JSON, r *heldRequest, weight int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return errServerGone
	case s.held[idKey(id)] != nil:
		return errors.New("a call with this id is still open")
	case !s.room.TryAcquire(weight):
		return errors.New("too many calls are open: the limits are 1,024 calls and 128 MiB")
	}
	s.held[idKey(id)] = r
	s.working.Add(1)
	return nil
}

// cancel reports whether the notification was for a held request.
func (s *session) cancel(notification object) bool {
	id := notification.Object("params").NonNull("requestId")
	s.mu.Lock()
	r := s.held[idKey(id)]
	s.mu.Unlock()
	if r == nil {
		s.respond(id, nil)
		return false
	}
	r.cancel(&cancelledError{notification})
	return true
}

// ask sends a request under an id of the proxy's own, and waits for its outcome.
func (s *session) ask(ctx context.Context, message, schema object) outcome {
	if ctx.Err() != nil {
		return failed(codeInternal, context.Cause(ctx).Error())
	}
	answers := make(chan outcome, 1)
	s.mu.Lock()
	s.asked++
	id := bus.String(s.idPrefix + strconv.FormatUint(s.asked, 10))
	s.waiting[idKey(id)] = answers
	s.mu.Unlock()
	defer s.takeWaiting(id)
	if message.Text("method") == methodList {
		s.catalog.expect(id)
	}
	if err := s.Server.send(message.With("id", id).JSON(), schema); err != nil {
		return failed(codeInternal, err.Error())
	}
	select {
	case answer := <-answers:
		return answer
	case <-ctx.Done():
	}
	// A server may answer and exit at once.
	if len(answers) > 0 {
		return <-answers
	}
	if cancelled, ok := errors.AsType[*cancelledError](context.Cause(ctx)); ok {
		params := cancelled.notification.Object("params").With("requestId", id)
		s.forward(cancelled.notification.With("params", params.JSON()).JSON())
	}
	return failed(codeInternal, context.Cause(ctx).Error())
}

func (s *session) takeWaiting(id bus.JSON) chan<- outcome {
	s.mu.Lock()
	defer s.mu.Unlock()
	answers := s.waiting[idKey(id)]
	delete(s.waiting, idKey(id))
	return answers
}
