package modelapi_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient/modelapi"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/scenarios/corpus"
	"github.com/hookrail/hookrail/processors/hooktest"
	"github.com/hookrail/hookrail/processors/worker"
)

var held = modelapi.Options{HoldStreams: true}

var letter = script{
	reasoning: []string{"They mean al@exam", "ple.net, so", " write."},
	text:      []string{"Dear all, write to bo@exam", "ple.org by Fri", "day."},
	calls:     [][]string{{`{"city":`, `"Oslo"}`}, {`{"to":"bo@exam`, `ple.org"}`}},
}

const maskedLetter = `They mean [R], so write.Dear all, write to [R] by Friday.{"city":"Oslo"}{"to":"[R]"}`

// countPieces counts the pieces sent so far.
func countPieces(t *testing.T, hooks *hooktest.Server) func() int64 {
	var pieces atomic.Int64
	subscription := must(hooks.Conn.Subscribe(bus.CallSubjects, func(msg *nats.Msg) {
		if strings.Contains(string(msg.Data), "io.hookrail.piece.v1") {
			pieces.Add(1)
		}
	}))
	require.NoError(t, hooks.Conn.Flush())
	return func() int64 {
		require.NoError(t, hooks.Conn.Flush())
		done := make(chan struct{})
		require.NoError(t, hooks.Conn.Barrier(func() { close(done) }))
		<-done
		require.True(t, subscription.IsValid())
		return pieces.Load()
	}
}

func TestLiveOutputEqualsHeldOutput(t *testing.T) {
	for api := range paths {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			hooks, random := hooktest.Serve(t, redacting), rand.New(rand.NewPCG(14, uint64(len(api))))
			pieces, texts := countPieces(t, hooks), corpus.Texts()
			for _, text := range texts {
				s := script{text: corpus.Cut(random, text, max(8, len(text)/16))}
				if s.reasoning = []string{"Hm."}; random.IntN(4) == 0 {
					s.reasoning = corpus.Cut(random, "So "+corpus.Mix(random, 2), 40)
					for range random.IntN(3) {
						s.calls = append(s.calls, corpus.Cut(random, `{"note":`+quoted(corpus.Mix(random, 1))+`}`, 40))
					}
				}
				var stretches []string
				for events := s.events(api); len(events) > 0; {
					n := min(len(events), 1+random.IntN(2))
					stretches, events = append(stretches, strings.Join(events[:n], "")), events[n:]
				}
				want := read(t, api, stepwise(t, hooks, held, api, strings.Join(stretches, "")).body)
				got := read(t, api, stepwise(t, hooks, modelapi.Options{}, api, stretches...).body)
				require.JSONEq(t, want.output, got.output, "%q", s)
				require.Equal(t, want.deltas, got.deltas, "%q", s)
				require.Equal(t, want.outline, got.outline, "%q", s)
			}
			assert.Greater(t, pieces(), int64(3*len(texts)))
		})
	}
}

func TestTextAndToolCallsComeAsTheyAreDecided(t *testing.T) {
	for api := range paths {
		hooks := hooktest.Serve(t, "hooks: [{name: pii, type: redact, with: {replacement: '[R]'}}, {name: credits, type: budget, with: {limit: 9999}}]")
		events := letter.events(api)
		events[len(events)-1] = strings.Replace(events[len(events)-1], "data: [DONE]", `data: {"choices":[],"usage":{"total_tokens":7}}`+"\n\ndata: [DONE]", 1)
		c := converse(t, hooks, modelapi.Options{}, api, events, time.Hour)
		c.sendThrough("Dear all")
		c.await("They mean [R], so write.Dear all, write to")
		c.sendThrough(`city`)
		assert.NotContains(t, c.await("[R] by Friday."), "city", "half a call waits")
		c.sendThrough(`"t1"`)
		c.await(`{"city":"Oslo"}`)
		stream := c.finish()
		assert.Equal(t, maskedLetter, read(t, api, stream).deltas)
		assert.NotRegexp(t, "exam|ple.org", stream)
		awaitUse(t, hooks, 7)
		assert.EqualValues(t, 2, hooks.Worker.Status().Decided)
		assert.True(t, hooks.Records(2)[1].Enforced)
	}
}

func TestNothingBesideALiveTextGivesItAway(t *testing.T) {
	masking, sparing := hooktest.Serve(t, redacting), hooktest.Serve(t, "hooks: [{name: keys, type: redact, with: {detect: [secrets]}}]")
	for api := range paths {
		stream := fixture(t, api+".sse")
		live := stepwise(t, masking, modelapi.Options{}, api, eventsIn(stream)...).body
		assert.NotRegexp(t, "exam|ple.org", live)
		assert.Equal(t, read(t, api, stepwise(t, masking, held, api, stream).body).deltas, read(t, api, live).deltas)

		// An unchanged text keeps its logprobs, annotations, citations and signature.
		live = stepwise(t, sparing, modelapi.Options{}, api, eventsIn(stream)...).body
		want, got := read(t, api, stream), read(t, api, live)
		assert.JSONEq(t, want.output, got.output)
		assert.Equal(t, want.outline, got.outline)
		assert.Equal(t, strings.Count(stream, `"logprob"`), strings.Count(live, `"logprob"`))
	}
}

func TestProseThatNoHookChangesKeepsItsEvents(t *testing.T) {
	hooks := hooktest.Serve(t, redacting)
	s := script{reasoning: []string{"Easy", "."}, text: regexp.MustCompile(` ?\pL+|[^\pL]`).FindAllString("The cat sat down, and slept.", -1)}
	for api := range paths {
		assert.Equal(t, strings.Join(s.events(api), ""), stepwise(t, hooks, modelapi.Options{}, api, s.events(api)...).body)
	}
}

func TestChoicesFlowSideBySideAndAnEmojiMayBeCut(t *testing.T) {
	events := eventsIn(chatStream(`{"index":0,"delta":{"content":"ok \ud83d"}}`, `{"index":1,"delta":{"content":"to bo@exam"}}`,
		`{"index":0,"delta":{"content":"\ude42 al@exam"}},{"index":1,"delta":{"content":"ple.org now"}}`,
		`{"index":0,"delta":{"content":"ple.net"},"finish_reason":"stop"}`, `{"index":1,"delta":{"content":" or never"}}`,
		`{"index":1,"delta":{},"finish_reason":"stop"}`))
	c := converse(t, hooktest.Serve(t, redacting), modelapi.Options{}, "chat", events, time.Hour)
	c.sendThrough("never")
	c.await("now or")
	assert.JSONEq(t, `{"choices":[{"index":0,"message":{"content":"ok 🙂 [R]"},"finish_reason":"stop"},
		{"index":1,"message":{"content":"to [R] now or never"},"finish_reason":"stop"}]}`, read(t, "chat", c.finish()).output)
}

func TestPlaceholdersAreRestoredInTextAndNotInToolCalls(t *testing.T) {
	hooks := hooktest.Serve(t, `
hooks:
  - {name: hide, type: redact, points: [before_model], with: {action: tokenize}}
  - {name: show, type: restore, points: [after_model]}`)
	s := newSetup(t, hooks, modelapi.Options{}, replying(200, `{}`))
	s.post(chatPath, plain, modelapi.RunHeader, `{"session":"s-1"}`)
	placeholder := regexp.MustCompile(`\[EMAIL_\w+\]`).FindString(s.requests()[0].body)
	reply := script{reasoning: []string{"Hm."}, text: strings.Split("Hi "+placeholder+"!", ""), calls: [][]string{{`{"to":"` + placeholder + `"}`}, {`{}`}}}
	for api := range paths {
		got := read(t, api, stepwise(t, hooks, modelapi.Options{}, api, reply.events(api)...).body)
		assert.Equal(t, `Hm.Hi al@example.net!{"to":"`+placeholder+`"}{}`, got.deltas)
	}
}

func TestAStreamThatNoHookCanChangeGoesUntouched(t *testing.T) {
	hooks := hooktest.Serve(t, "hooks: [{name: pii, type: redact, points: [before_model]}, {name: trial, type: redact, mode: shadow}]")
	pieces := countPieces(t, hooks)
	for api := range paths {
		c := converse(t, hooks, modelapi.Options{}, api, letter.events(api), time.Hour)
		c.sendThrough("Dear all")
		c.await("write to bo@exam")
		assert.Equal(t, strings.Join(letter.events(api), ""), c.finish())
	}
	assert.Zero(t, pieces())
}

func TestAHeldStreamGetsKeepAlivesAndNoText(t *testing.T) {
	const judging = `hooks: [{name: rude, type: deny, points: [after_model], when: 'toJson(result.output).contains("Oslo")', with: {reason: Not that.}}]`
	masking, denying := hooktest.Serve(t, redacting), hooktest.Serve(t, judging)
	for api := range paths {
		for hooks, options := range map[*hooktest.Server]modelapi.Options{masking: held, denying: {}} {
			c := converse(t, hooks, options, api, letter.events(api), time.Millisecond)
			c.sendThrough("Dear all")
			assert.Empty(t, strings.ReplaceAll(c.await(strings.Repeat(": keep-alive\n\n", 3)), ": keep-alive\n\n", ""))
			if stream := c.finish(); hooks == masking {
				assert.Equal(t, maskedLetter, read(t, api, stream).deltas)
			} else {
				assert.Regexp(t, `^(: keep-alive\n\n)+event: error\ndata: .*Not that\. The call did run.*\n\n$`, stream)
			}
		}
	}
}

// beforeError returns the text that a stream gave before it ended with an error of the given code.
func beforeError(t *testing.T, stream, code string) string {
	t.Helper()
	events := eventsIn(stream)
	assert.Regexp(t, `^event: error\ndata: \{"type":"error","error":\{.*"code":"`+code+`"`, events[len(events)-1])
	assert.False(t, slices.ContainsFunc(events, regexp.MustCompile(`\[DONE\]|message_stop|response.completed`).MatchString))
	deltas, _ := deltasOf(t, stream)
	return strings.TrimSpace(deltas)
}

func TestAPieceWithNoDecisionEndsTheStreamWithAnError(t *testing.T) {
	for api := range paths {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			hooks := hooktest.Serve(t, redacting)
			c := converse(t, hooks, modelapi.Options{}, api, letter.events(api), time.Hour)
			c.sendThrough("Dear all")
			c.await("write to")
			require.NoError(t, hooks.Worker.Drain(t.Context()))
			c.sendThrough("by Fri")
			c.await("event: error")
			hooks.AddWorker(worker.Options{ConfigText: redacting})
			assert.Equal(t, "They mean [R], so write.Dear all, write to", beforeError(t, c.finish(), "unreachable"))
			assert.Contains(t, hooks.Records(2)[1].Result.Error, "a piece was denied (unreachable)")
		})
	}
}

func TestAChainThatChangesInMidStream(t *testing.T) {
	for api := range paths {
		for next, code := range map[string]string{
			`{name: also, type: redact, with: {patterns: [Friday], replacement: Friday}}`: "",
			`{name: also, type: redact, with: {patterns: [Dear]}}`:                        "hook_error",
			`{name: also, type: redact, with: {patterns: [They]}}`:                        "hook_error",
			`{name: also, type: answer, points: [after_model], with: {output: Sorry.}}`:   "policy",
		} {
			hooks := hooktest.Serve(t, redacting)
			c := converse(t, hooks, modelapi.Options{}, api, letter.events(api), time.Hour)
			c.sendThrough("Dear all")
			c.await("write to")
			require.NoError(t, hooks.Worker.Drain(t.Context()))
			hooks.AddWorker(worker.Options{ConfigText: strings.TrimSuffix(redacting, "]") + ", " + next + "]"})
			c.sendThrough("by Fri")
			if stream := c.finish(); code == "" {
				assert.Equal(t, maskedLetter, read(t, api, stream).deltas)
			} else {
				assert.Equal(t, "They mean [R], so write.Dear all, write to", beforeError(t, stream, code), next)
			}
		}
	}
}

func TestALiveStreamThatFailsKeepsItsUndecidedText(t *testing.T) {
	hooks := hooktest.Serve(t, redacting)
	for api := range paths {
		events := letter.events(api)
		events = events[:1+slices.IndexFunc(events, func(event string) bool { return strings.Contains(event, "Dear all") })]
		for code, end := range map[string]string{
			"provider_error": "", "busy": "event: error\ndata: " + `{"type":"error","error":{"code":"busy","message":"al@example.net"}}` + "\n\n",
		} {
			stream := stepwise(t, hooks, modelapi.Options{}, api, append(slices.Clip(events), end)...).body
			assert.Equal(t, "They mean [R], so write.Dear all, write to", beforeError(t, stream, code))
			assert.NotContains(t, stream, "exam")
		}
	}
}
