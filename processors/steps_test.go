package processors_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
)

func chainOf(t *testing.T, steps ...processors.Step) *processors.Chain {
	chain, err := processors.NewChain(steps...)
	require.NoError(t, err)
	return chain
}

func TestAnInlineHookThatReturnsLateHasTimedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := processors.Func(func(context.Context, *bus.Event) (outcome, error) {
			time.Sleep(2 * time.Second)
			return outcome{}, nil
		})
		chain := chainOf(t, processors.Step{Name: "slow", Hook: slow, Inline: true, Timeout: time.Second})
		assert.Equal(t, bus.CodeHookTimeout, chain.Run(t.Context(), &bus.Event{Point: bus.BeforeTool}).Decision.Code)
	})
}

func TestAShadowHookCannotMarkACallReplayed(t *testing.T) {
	for _, shadow := range []bool{false, true} {
		chain := chainOf(t, processors.Step{Name: "h", Hook: always(outcome{Replayed: true}), Shadow: shadow})
		assert.Equal(t, !shadow, chain.Run(t.Context(), &bus.Event{Point: bus.BeforeTool}).Decision.Replayed)
	}
}

func TestOneSendersStepsAreNotAnothers(t *testing.T) {
	only := processors.Selector{Tenants: []string{"acme"}, Agents: []string{"bot"}, Tools: []string{"rm"}}
	chain := chainOf(t, processors.Step{Name: "h", Hook: always(processors.Deny("")), Selector: only})
	for _, call := range []string{"acme bot rm", "other bot rm", "acme other rm", "acme bot ls", "acme bot rm"} {
		names := strings.Fields(call)
		event := &bus.Event{Tenant: names[0], Agent: names[1], Point: bus.BeforeTool, Data: bus.Data{Tool: bus.Tool{Name: names[2]}}}
		assert.Equal(t, call == "acme bot rm", chain.Run(t.Context(), event).Decision.Verdict == bus.Deny, call)
	}
}

// lagging releases all but the last byte of a text, which it carries.
var lagging = processors.Func(func(_ context.Context, e *bus.Event) (outcome, error) {
	text := e.Piece.Carry + e.Piece.Text
	cut := len(text)
	if !e.Piece.Last {
		cut--
	}
	return outcome{Changes: changes{Piece: &bus.Piece{Text: text[:cut], Carry: text[cut:]}}}, nil
})

func pieceOf(text, carry string, last bool) *bus.Event {
	return &bus.Event{Point: bus.AfterModel, Data: bus.Data{Piece: &bus.Piece{Text: text, Carry: carry, Last: last}}}
}

func TestEachLiveStepHasACarryOfItsOwn(t *testing.T) {
	chain := chainOf(t, processors.Step{Name: "a", Hook: lagging, Stream: bus.StreamLive}, processors.Step{Name: "b", Hook: lagging, Stream: bus.StreamLive})
	first := chain.Run(t.Context(), pieceOf("abcd", "", false)).Decision.Piece
	assert.Equal(t, "ab", first.Text)
	assert.Equal(t, &bus.Piece{Text: "cde"}, chain.Run(t.Context(), pieceOf("e", first.Carry, true)).Decision.Piece)
	for _, damaged := range []string{"!", first.Carry[:2], first.Carry + "AA", "_____w"} {
		assert.Equal(t, bus.Decision{Verdict: bus.Continue, Stream: bus.StreamHeld}, chain.Run(t.Context(), pieceOf("e", damaged, true)).Decision, damaged)
	}
}

func TestAPieceThatAHookFailsOnOrAnswersIsNeverReleased(t *testing.T) {
	broken := processors.Func(func(context.Context, *bus.Event) (outcome, error) { return outcome{}, errors.New("broken") })
	for step, want := range map[*processors.Step]bus.Verdict{
		{Hook: broken}: bus.Deny, {Hook: broken, ContinueOnError: true}: bus.Continue, {Hook: always(processors.Answer(bus.String("x")))}: bus.Continue,
	} {
		step.Name, step.Stream = "h", bus.StreamLive
		decision := chainOf(t, *step).Run(t.Context(), pieceOf("secret", "", false)).Decision
		assert.Equal(t, want, decision.Verdict)
		assert.Nil(t, decision.Piece)
	}
}
