package agentclient_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/embedded"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/config"
	"github.com/hookrail/hookrail/processors/hooktest"
	"github.com/hookrail/hookrail/processors/worker"
)

func neverRuns(t *testing.T) agentclient.ToolFunc {
	return func(context.Context, bus.Tool) (bus.JSON, error) {
		t.Error("the tool ran")
		return nil, nil
	}
}

func TestACallersOwnDeadlineNeverFailsOpen(t *testing.T) {
	s := hooktest.Serve(t, "hooks: [{name: no, type: deny}]")
	open := s.NewClient(agentclient.Options{FailOpen: true})
	passed, cancel := context.WithDeadline(t.Context(), time.Now().Add(-time.Second))
	defer cancel()
	_, err := open.CallTool(passed, refund, neverRuns(t))
	require.ErrorIs(t, err, context.DeadlineExceeded)
	_, err = open.CallModel(passed, chat, nil)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorIs(t, err, bus.CodeUnreachable)

	require.NoError(t, s.Worker.Drain(t.Context()))
	_, err = s.Conn.QueueSubscribeSync(bus.CallSubjects, bus.QueueGroup)
	require.NoError(t, errors.Join(err, s.Conn.Flush()))
	soon, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = open.CallTool(soon, refund, neverRuns(t))
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestAResumedPauseNeverFailsOpen(t *testing.T) {
	s := hooktest.Serve(t, "hooks: [{name: review, type: approval}]")
	_, err := s.Client.CallTool(t.Context(), refund, neverRuns(t))
	paused, ok := errors.AsType[*agentclient.PausedError](err)
	require.True(t, ok)
	require.NoError(t, s.Worker.Drain(t.Context()))
	result, err := s.NewClient(agentclient.Options{FailOpen: true, Timeout: 50 * time.Millisecond}).ResumeTool(t.Context(), paused, neverRuns(t))
	require.NoError(t, err)
	require.ErrorIs(t, result.Denied, bus.CodeUnreachable)
}

func TestADecisionThatCannotBeFetchedNeverFailsOpen(t *testing.T) {
	s := hooktest.Serve(t, "")
	require.NoError(t, s.Worker.Drain(t.Context()))
	_, err := s.Conn.Subscribe(bus.CallSubjects, func(msg *nats.Msg) {
		_ = msg.RespondMsg(&nats.Msg{Header: nats.Header{bus.HeaderSize: {"2000000"}, bus.HeaderTransfer: {"gone.x"}}})
	})
	require.NoError(t, errors.Join(err, s.Conn.Flush()))
	assert.Equal(t, bus.Deny, s.NewClient(agentclient.Options{FailOpen: true, Timeout: time.Minute}).Decide(t.Context(), afterEvent()).Verdict)
}

func TestAWaitOutlastsABrokenHookInOneAttempt(t *testing.T) {
	var polls atomic.Int64
	attempts := make(chan string, 3)
	flaky := processors.Func(func(_ context.Context, event *bus.Event) (processors.Outcome, error) {
		attempts <- event.AttemptID
		switch polls.Add(1) {
		case 1:
			return processors.Pause(bus.Interrupt{Kind: bus.InterruptURL, URL: "https://example.org", RetryAfterMS: 1}), nil
		case 2:
			return processors.Outcome{}, errors.New("broken")
		}
		return processors.Outcome{}, nil
	}, bus.BeforeTool)
	s := hooktest.ServeWith(t, embedded.Options{}, worker.Options{ConfigText: "hooks: [{name: flaky, type: flaky}]", Types: map[string]config.Type{
		"flaky": config.NewType(func(struct{}, config.Env) (processors.Hook, error) { return flaky, nil }),
	}})
	result, err := s.NewClient(agentclient.Options{OnPause: func(context.Context, bus.Interrupt) {}}).CallTool(t.Context(), refund, echo)
	require.NoError(t, err)
	require.Equal(t, refund.Tool.Args, result.Output)
	first := <-attempts
	assert.NotEmpty(t, first)
	assert.Equal(t, []string{first, first}, []string{<-attempts, <-attempts})
}

func TestAWithheldReplyIsNotReturnedBesideItsDenial(t *testing.T) {
	s := hooktest.Serve(t, "hooks: [{name: no, type: deny, points: [after_model]}]")
	result, err := s.Client.CallModel(t.Context(), chat, func(context.Context, bus.Model) (bus.JSON, *bus.Usage, error) {
		return bus.String("secret"), nil, nil
	})
	require.ErrorIs(t, err, bus.CodePolicy)
	assert.Nil(t, result.Output)
}

func TestAnEventExpiresBeforeItsCallerStopsWaiting(t *testing.T) {
	s := hooktest.Serve(t, "")
	seen, err := s.Conn.SubscribeSync(bus.CallSubjects)
	require.NoError(t, errors.Join(err, s.Conn.Flush()))
	s.NewClient(agentclient.Options{Timeout: time.Hour}).Decide(t.Context(), afterEvent())
	msg, err := seen.NextMsg(time.Minute)
	require.NoError(t, err)
	event, err := bus.DecodeEvent(msg)
	require.NoError(t, err)
	assert.WithinRange(t, event.Expires, time.Now(), time.Now().Add(time.Hour))
}
