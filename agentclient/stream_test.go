package agentclient_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/hooktest"
	"github.com/hookrail/hookrail/processors/worker"
)

const liveChain = `hooks: [{name: ban, type: deny, points: [after_model], when: 'run.user == "banned"'}]`

// streamTwo emits first, waits until the caller has read something, calls between, and emits second.
func streamTwo(ctx context.Context, client *agentclient.Client, first, second string, between func()) (got []string, last error) {
	read := make(chan struct{}, 1)
	for piece, err := range client.StreamModel(ctx, chat, func(ctx context.Context, _ bus.Model, emit func(string)) (*bus.Usage, error) {
		emit(first)
		select {
		case <-read:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		between()
		emit(second)
		return &bus.Usage{OutputTokens: 2}, nil
	}) {
		if err != nil {
			return got, err
		}
		if got = append(got, piece); len(got) == 1 {
			read <- struct{}{}
		}
	}
	return got, nil
}

func TestTextComesBeforeTheReplyEndsAndLeavesOneRecord(t *testing.T) {
	for _, chain := range []string{liveChain, "hooks: [{name: a, type: deny}]"} {
		s := hooktest.Serve(t, chain)
		got, err := streamTwo(t.Context(), s.Client, "one \xf0\x9f", "\x99\x82 two", func() {})
		require.NoError(t, err)
		assert.Equal(t, []string{"one ", "🙂 two"}, got)
		assert.Equal(t, bus.AfterModel, s.Records(2)[1].Point)
		assert.EqualValues(t, 2, s.Worker.Status().Decided)
	}
}

func TestHoldStreamsSendsNothingEarly(t *testing.T) {
	s := hooktest.Serve(t, liveChain)
	ended := false
	for _, err := range s.NewClient(agentclient.Options{HoldStreams: true}).StreamModel(t.Context(), chat, func(ctx context.Context, _ bus.Model, emit func(string)) (*bus.Usage, error) {
		assert.Equal(t, bus.StreamHeld, agentclient.NewText(ctx).Mode())
		emit("one")
		ended = true
		return nil, nil
	}) {
		require.NoError(t, err)
		assert.True(t, ended)
	}
}

func TestADeniedPieceEndsTheStreamWithNoText(t *testing.T) {
	s := hooktest.Serve(t, liveChain)
	got, err := streamTwo(agentclient.WithRun(t.Context(), bus.Run{User: "banned"}), s.Client, "one", "two", func() {})
	require.ErrorIs(t, err, bus.CodePolicy)
	assert.Empty(t, got)
	assert.Equal(t, "ban", s.Records(2)[1].Hook)
}

func TestAPieceWithNoDecisionEndsTheStream(t *testing.T) {
	s := hooktest.Serve(t, liveChain)
	got, err := streamTwo(t.Context(), s.NewClient(agentclient.Options{Timeout: 2 * time.Second}), "one ", "two", func() {
		assert.NoError(t, s.Worker.Drain(t.Context()))
	})
	require.ErrorIs(t, err, bus.CodeUnreachable)
	assert.Equal(t, []string{"one "}, got)
}

func TestAnotherChainInMidStreamHoldsTheRest(t *testing.T) {
	for next, want := range map[string]string{
		`hooks: [{name: a, type: redact, with: {patterns: [two]}}]`: "one [REDACTED]",
		`hooks: [{name: a, type: redact, with: {patterns: [one]}}]`: "one ",
	} {
		s := hooktest.Serve(t, liveChain)
		got, err := streamTwo(t.Context(), s.Client, "one ", "two", func() {
			assert.NoError(t, s.Worker.Drain(t.Context()))
			s.AddWorker(worker.Options{ConfigText: next})
		})
		assert.Equal(t, want, strings.Join(got, ""))
		assert.Equal(t, want == "one ", errors.Is(err, bus.CodePolicy), err)
	}
}

func TestAWorkerThatRefusesPiecesMakesTheCallerHold(t *testing.T) {
	s := hooktest.Serve(t, "")
	require.NoError(t, s.Worker.Drain(t.Context()))
	refused := make(chan struct{})
	_, err := s.Conn.Subscribe(bus.CallSubjects, func(msg *nats.Msg) {
		event, _ := bus.DecodeEvent(msg)
		decision := bus.Decision{Verdict: bus.Continue, Stream: bus.StreamLive}
		if event.Piece != nil {
			decision = event.Refused(errors.New("type must be io.hookrail.after_model.v1"))
			close(refused)
		} else if event.Point == bus.AfterModel {
			decision.Changes.Result = bus.JSON(`{"output":"masked"}`)
		}
		_ = msg.RespondMsg(decision.Encode(bus.Structured))
	})
	require.NoError(t, errors.Join(err, s.Conn.Flush()))
	var got []string
	for piece, err := range s.Client.StreamModel(t.Context(), chat, func(_ context.Context, _ bus.Model, emit func(string)) (*bus.Usage, error) {
		emit("one ")
		<-refused
		emit("two")
		return nil, nil
	}) {
		require.NoError(t, err)
		got = append(got, piece)
	}
	assert.Equal(t, []string{"masked"}, got)
}

func TestAPanicInALiveStreamReachesTheCaller(t *testing.T) {
	s := hooktest.Serve(t, liveChain)
	assert.PanicsWithValue(t, "boom", func() {
		_, _ = streamTwo(t.Context(), s.Client, "one ", "two", func() { panic("boom") })
	})
	assert.Equal(t, "the call panicked", s.Records(2)[1].Result.Error)
}
