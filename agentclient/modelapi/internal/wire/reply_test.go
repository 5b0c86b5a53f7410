package wire

import (
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
	"github.com/hookrail/hookrail/bus/unstable/sse"
)

var fixtureUsage = &bus.Usage{InputTokens: 30, OutputTokens: 12, CachedInputTokens: 15, CacheWriteTokens: 5}

func eachReply(t *testing.T, test func(t *testing.T, raw string, read func(string) *Reply)) {
	for api := range paths {
		t.Run(api+"/plain", func(t *testing.T) {
			test(t, fixture(t, api+".json"), func(raw string) *Reply {
				reply, err := request(t, api, `{"model":"m"}`).ParseReply([]byte(raw))
				require.NoError(t, err)
				return reply
			})
		})
		t.Run(api+"/streamed", func(t *testing.T) {
			test(t, fixture(t, api+".sse"), func(raw string) *Reply { return fold(t, streamed(t, api), raw) })
		})
	}
}

func TestUntouchedReplyKeepsItsBytes(t *testing.T) {
	eachReply(t, func(t *testing.T, raw string, read func(string) *Reply) {
		reply := read(raw)
		assert.Equal(t, fixtureUsage, reply.Usage)
		assert.Contains(t, string(reply.Output), "write to bo@example.org now")
		assert.Equal(t, raw, bodyOf(t, reply, reply.Output))
		assert.Equal(t, raw, bodyOf(t, reply, bus.Compact(reply.Output)))
	})
}

func TestMaskedReplyHoldsNoCopyOfTheValue(t *testing.T) {
	eachReply(t, func(t *testing.T, raw string, read func(string) *Reply) {
		reply := read(raw)
		body := bodyOf(t, reply, mask(reply.Output))
		assert.NotRegexp(t, "exam|ple.org", body)
		assert.Regexp(t, `"trace": ?`+bigID, body)
		again := read(body)
		assert.Equal(t, fixtureUsage, again.Usage)
		for _, kept := range []string{"write to [R] now", bigID, "12.0", "call_1", "call_2"} {
			assert.Contains(t, string(again.Output), kept)
		}
		assert.Equal(t, body, bodyOf(t, again, again.Output), "the new deltas and the items agree")
	})
}

func TestUntouchedEventsOfAMaskedStreamKeepTheirBytes(t *testing.T) {
	for api, untouched := range map[string]string{
		"chat": "keep-alive|prompt_tokens|DONE", "messages": `ping|"index":[03]|message_`, "responses": `created\n|"output_index":[03]`,
	} {
		raw := fixture(t, api+".sse")
		reply := fold(t, streamed(t, api), raw)
		body := bodyOf(t, reply, mask(reply.Output))
		events := regexp.MustCompile(`(?s).*?\n\n`).FindAllString(raw, -1)
		compared := 0
		for _, event := range events {
			if regexp.MustCompile(untouched).MatchString(event) {
				assert.Contains(t, body, event)
				compared++
			}
		}
		assert.GreaterOrEqual(t, compared, 3)
		assert.Contains(t, body, `"note":"ask [R]"`)
	}
}

func TestHooksMayRemoveItems(t *testing.T) {
	eachReply(t, func(t *testing.T, raw string, read func(string) *Reply) {
		reply := read(raw)
		name := reply.request.api.items
		items := rawjson.ObjectOf(reply.Output).Items(name)
		again := read(bodyOf(t, reply, object{}.With(name, rawjson.List(items[:len(items)/4]...)).JSON()))
		assert.Len(t, rawjson.ObjectOf(again.Output).Items(name), len(items)/4)
		assert.NotContains(t, string(again.Output), "exam")
		assert.Equal(t, fixtureUsage, again.Usage)

		for _, output := range []string{`null`, `[]`, `{}`, `{"` + name + `":[1]}`, `{"` + name + `":[],"usage":{}}`} {
			_, err := reply.Body(bus.JSON(output))
			assert.Error(t, err, output)
		}
	})
}

func TestAnswerReadsBackAsAReply(t *testing.T) {
	for api := range paths {
		r := streamed(t, api)
		reply := fold(t, r, string(r.Answer("Out of\n\ncredits.", *fixtureUsage)))
		assert.Contains(t, string(reply.Output), `"Out of\n\ncredits."`)
		assert.Equal(t, fixtureUsage, reply.Usage)
	}
}

func TestStreamsAsServersWriteThem(t *testing.T) {
	for api := range paths {
		clean := fixture(t, api+".sse")
		want := fold(t, streamed(t, api), clean).Output
		for name, raw := range map[string]string{
			"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"), "mark": "\ufeff" + clean,
			"no space": strings.ReplaceAll(clean, "data: ", "data:"), "no last line": strings.TrimSpace(clean),
			"two lines": strings.ReplaceAll(clean, "data: {", "data: {\ndata: "), "blank lines": strings.ReplaceAll(clean, "\n\n", "\n\n\n"),
		} {
			reply, err := readAll(streamed(t, api).ReadStream(iotest.OneByteReader(strings.NewReader(raw))))
			require.NoError(t, err, name)
			assert.JSONEq(t, string(want), string(reply.Output), name)
			assert.Equal(t, raw, bodyOf(t, reply, reply.Output), name)
			masked := bodyOf(t, reply, mask(reply.Output))
			assert.NotContains(t, masked, "exam", name)
			assert.Contains(t, string(fold(t, streamed(t, api), masked).Output), "write to [R] now", name)
		}
	}
}

func TestAStreamThatBreaksOffIsAnError(t *testing.T) {
	for api := range paths {
		raw := fixture(t, api+".sse")
		for _, cut := range []int{0, strings.Index(raw, "ple.org now"), strings.LastIndex(raw[:strings.Index(raw, "call_2")], "\n\n")} {
			_, err := readAll(streamed(t, api).ReadStream(strings.NewReader(raw[:cut])))
			assert.Error(t, err, "%s cut at %d", api, cut)
		}
	}
}

func TestProvidersErrorEvents(t *testing.T) {
	for api, data := range map[string]string{
		"chat":     `{"error":{"message":"busy"}}`,
		"messages": `{"type":"error","error":{"type":"overloaded_error","message":"busy"}}`,
		"responses": `{"type":"response.failed","response":{"instructions":"tulip","output":[{"text":"tulip"}],` +
			`"error":{"message":"busy"},"usage":{"input_tokens":3}}}`,
	} {
		stream := streamed(t, api).ReadStream(strings.NewReader(eventsOf(data)))
		_, err := readAll(stream)
		failure, ok := errors.AsType[*Failure](err)
		require.True(t, ok, api)
		assert.Contains(t, string(failure.Data), "busy")
		assert.NotContains(t, string(failure.Data), "tulip")
		assert.Equal(t, api == "responses", stream.Usage() != nil)
	}
}

func TestInterleavedChoicesRefusalsAndSplitEmoji(t *testing.T) {
	chunk := func(index int, delta, finish string) string {
		return `{"id":"c","choices":[{"index":` + strconv.Itoa(index) + `,"delta":` + delta + `,"finish_reason":` + finish + `}]}`
	}
	clean := []string{chunk(0, `{"content":"ok \ud83d"}`, "null"), chunk(0, `{"content":"\ude42"}`, `"stop"`)}
	reply := fold(t, streamed(t, "chat"), eventsOf(
		clean[0], chunk(1, `{"refusal":"not bo@exam"}`, "null"), chunk(2, `{"reasoning_content":"bo@"}`, "null"), clean[1],
		chunk(2, `{"reasoning_content":"example.org"}`, `"length"`), chunk(1, `{"refusal":"ple.org"}`, `"stop"`)))
	body := bodyOf(t, reply, mask(reply.Output))
	assert.Contains(t, body, eventsOf(clean...))
	assert.JSONEq(t, `{"choices":[
		{"index":0,"message":{"content":"ok 🙂"},"finish_reason":"stop"},
		{"index":2,"message":{"reasoning_content":"[R]"},"finish_reason":"length"},
		{"index":1,"message":{"refusal":"not [R]"},"finish_reason":"stop"}]}`, string(fold(t, streamed(t, "chat"), body).Output))
}

func TestToolCallsThatShareAnIndexStayApart(t *testing.T) {
	call := func(id string) string {
		return `{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"` + id + `","function":{"name":"f","arguments":"{}"}}]}}]}`
	}
	reply := fold(t, streamed(t, "chat"), eventsOf(call("a"), call("b"), doneMarker))
	assert.Len(t, objectAt(rawjson.ObjectOf(reply.Output).Items("choices"), 0).Object("message").Items("tool_calls"), 2)
}

func TestToolInputCutShortIsStillMasked(t *testing.T) {
	raw := strings.Replace(fixture(t, "messages.sse"), `,\"n\":12.0}`, "", 1)
	reply := fold(t, streamed(t, "messages"), raw)
	assert.Contains(t, bodyOf(t, reply, mask(reply.Output)), `"partial_json":"{\"to\":\"[R]\",\"id\":`+bigID+`"`)
}

func TestTextThatTheLastEventLacksIsNotSent(t *testing.T) {
	for was, now := range map[string]string{
		`"delta":"ple.org now"`: `"delta":"tulip"`, `"call_2","name":"clock","arguments":"{}"}}`: `"call_2","name":"clock","arguments":"tulip"}}`,
	} {
		raw := strings.Replace(fixture(t, "responses.sse"), was, now, 1)
		require.Contains(t, raw, "tulip")
		reply := fold(t, streamed(t, "responses"), raw)
		assert.NotContains(t, bodyOf(t, reply, reply.Output), "tulip")
	}
}

func TestItemsThatTheLastEventLeavesOutAreChecked(t *testing.T) {
	reply := fold(t, streamed(t, "responses"), eventsOf(
		`{"type":"response.output_item.done","item":{"type":"message","content":[{"type":"refusal","refusal":"not `+address+`"}]}}`,
		`{"type":"response.completed","sequence_number":1,"response":{"id":"r"}}`))
	body := bodyOf(t, reply, mask(reply.Output))
	assert.NotContains(t, body, address)
	assert.Contains(t, body, `{"type":"response.refusal.delta","sequence_number":2,"output_index":0,"content_index":0,"delta":"not [R]"}`)
	assert.Contains(t, body, `{"type":"response.completed","sequence_number":6,"response":{"id":"r"}}`)
}

func TestCompactionCountsAsUsage(t *testing.T) {
	usage := `{"input_tokens":5,"output_tokens":2,"iterations":[{"type":"compaction","input_tokens":100,"output_tokens":10},` +
		`{"type":"message","input_tokens":5,"output_tokens":2}]}`
	assert.Equal(t, bus.Usage{InputTokens: 105, OutputTokens: 12}, messagesUsage(rawjson.ObjectOf([]byte(usage))))
}

func TestOneHourCacheWritesAreCounted(t *testing.T) {
	usage := `{"input_tokens":5,"cache_creation_input_tokens":30,"cache_creation":{"ephemeral_5m_input_tokens":10,"ephemeral_1h_input_tokens":20},` +
		`"iterations":[{"type":"compaction","cache_creation_input_tokens":7,"cache_creation":{"ephemeral_1h_input_tokens":7}}]}`
	assert.Equal(t, bus.Usage{InputTokens: 42, CacheWriteTokens: 37, CacheWrite1hTokens: 27}, messagesUsage(rawjson.ObjectOf([]byte(usage))))
}

type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), len(p)/len(e)+1)), nil
}

func TestAnEndlessEventIsRefused(t *testing.T) {
	for _, body := range []io.Reader{endless("x"), endless("data: " + strings.Repeat("x", 1017) + "\n")} {
		_, err := readAll(streamed(t, "chat").ReadStream(body))
		assert.ErrorIs(t, err, sse.ErrTooLarge)
	}
}
