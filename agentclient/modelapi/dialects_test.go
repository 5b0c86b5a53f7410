package modelapi_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient/modelapi"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/hooktest"
)

// chatStream makes a chunk of each choice.
func chatStream(choices ...string) string {
	var stream strings.Builder
	for _, choice := range choices {
		stream.WriteString(`data: {"id":"c","choices":[` + choice + "]}\n\n")
	}
	return stream.String() + "data: [DONE]\n\n"
}

func TestAllBilledTokensAreCounted(t *testing.T) {
	hooks, recorded := hooktest.Serve(t, redacting), 0
	for _, c := range []struct {
		api, usage string
		want       bus.Usage
	}{
		{"chat", `{"prompt_tokens":32,"completion_tokens":9,"total_tokens":135}`, bus.Usage{InputTokens: 32, OutputTokens: 103}},
		{"chat", `{"prompt_tokens":32,"completion_tokens":9}`, bus.Usage{InputTokens: 32, OutputTokens: 9}},
		{"messages", `{"input_tokens":5,"output_tokens":2,"iterations":[{"type":"message","input_tokens":7,"output_tokens":1},` +
			`{"type":"advisor_message","input_tokens":100,"output_tokens":10},{"type":"fallback_message","input_tokens":5,"output_tokens":2}]}`,
			bus.Usage{InputTokens: 112, OutputTokens: 13}},
		{"messages", `{"input_tokens":5,"output_tokens":2,"iterations":[{"type":"compaction","input_tokens":100,"output_tokens":10}]}`,
			bus.Usage{InputTokens: 105, OutputTokens: 12}},
	} {
		newSetup(t, hooks, modelapi.Options{}, replying(200, `{"usage":`+c.usage+`}`)).post(paths[c.api], plain)
		recorded += 2
		assert.Equal(t, &c.want, hooks.Records(recorded)[recorded-1].Result.Usage, c.usage)
	}
}

func TestACallWithNoModelInItsBodyIsNamed(t *testing.T) {
	const vertex = "/v1/projects/p/locations/global/publishers/anthropic/models/"
	hooks, recorded := hooktest.Serve(t, redacting), 0
	s := newSetup(t, hooks, modelapi.Options{}, replying(200, `{}`))
	for _, c := range []struct{ path, members, name string }{
		{"/openai/deployments/Chat-EU/chat/completions?api-version=1", ``, "Chat-EU"},
		{"/openai/deployments/Chat-EU/chat/completions", `"model":"m-1",`, "m-1"},
		{"/v1/responses", `"prompt":{"id":"pmpt_1"},`, "pmpt_1"},
		{chatPath, ``, "unknown"},
		{vertex + "claude-x@20260101:rawPredict", `"anthropic_version":"vertex-2023-10-16",`, "claude-x@20260101"},
		{vertex + "claude-x:streamRawPredict", `"model":"cheap",`, "claude-x"},
		{vertex + "count-tokens:rawPredict", `"model":"claude-x",`, "claude-x"},
	} {
		got := s.post(c.path, `{`+c.members+`"messages":[{"role":"user","content":"I am al@example.net"}]}`)
		require.Equal(t, 200, got.status, got.body)
		assert.Contains(t, s.requests()[recorded/2].body, "I am [R]")
		recorded += 2
		assert.Equal(t, c.name, hooks.Records(recorded)[recorded-1].Name)
	}
	s = newSetup(t, hooks, modelapi.Options{Unchecked: []string{"/*"}}, replying(200, `{}`))
	s.post(vertex+"claude-x:rawpredict", plain).isRefusal(t, 403, "not_covered")
}

func TestAWebSocketOnResponsesIsToldToUseHTTP(t *testing.T) {
	s := newSetup(t, hooktest.Serve(t, redacting), modelapi.Options{}, replying(200, `{}`))
	s.do(s.newRequest("GET", "/v1/responses", "", "Upgrade", "websocket")).isRefusal(t, 426, "not_covered")
	assert.Empty(t, s.requests())
}

// refusing answers 400 to a request that holds what it objects to.
func refusing(t *testing.T, hooks *hooktest.Server, objection, failure, reply string) (s *setup) {
	s = newSetup(t, hooks, modelapi.Options{}, func(w http.ResponseWriter, r *http.Request) {
		if requests := s.requests(); strings.Contains(requests[len(requests)-1].body, objection) {
			replying(400, `{"error":{"message":"`+failure+`"}}`)(w, r)
			return
		}
		replying(200, reply)(w, r)
	})
	return s
}

func TestAProviderThatRefusesStreamOptions(t *testing.T) {
	hooks := hooktest.Serve(t, redacting)
	stream := chatStream(`{"delta":{"content":"sixteen letters."},"finish_reason":"stop"}`)
	s := refusing(t, hooks, "stream_options", "stream_options: Extra inputs are not permitted", stream)
	got := s.post(chatPath, `{"model":"m-1","stream":true,"messages":[]}`)
	assert.Equal(t, 200, got.status)
	assert.Contains(t, got.body, "sixteen")
	assert.Equal(t, &bus.Usage{InputTokens: 4, OutputTokens: 4}, hooks.Records(2)[1].Result.Usage)

	assert.Equal(t, 400, s.post(chatPath, streaming).status, "the caller's own option is the caller's to mend")
	assert.Len(t, s.requests(), 3)
}

func TestSignedReasoningThatNoLongerFitsIsLeftOut(t *testing.T) {
	const refused = "messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation."
	hooks := hooktest.Serve(t, redacting)
	for api, turn := range map[string]string{
		"messages": `"content":[{"type":"thinking","thinking":"Hm.","signature":"c2ln"},{"type":"redacted_thinking","data":"c2ln"},{"type":"text","text":"Hi."}]`,
		"chat":     `"content":"Hi.","reasoning_details":[{"type":"reasoning.text","text":"Hm.","signature":"c2ln"}]`,
	} {
		body := `{"model":"m-1","messages":[{"role":"user","content":"I am al@example.net"},{"role":"assistant",` + turn + `}]}`
		s := refusing(t, hooks, "c2ln", refused, `{}`)
		require.Equal(t, 200, s.post(paths[api], body).status, api)
		assert.Contains(t, s.requests()[0].body, "c2ln", "it still fits if the turn was masked alike when it was made")
		assert.Contains(t, s.requests()[1].body, `"Hi."`)
		assert.NotContains(t, s.requests()[1].body, "example.net")
	}
}

func TestSignedTextThatAHookChangesIsNeverSentAsSigned(t *testing.T) {
	signature := "Eq" + strings.Repeat("QBCk7YIBxg9CKk3Dsw", 3)
	hooks := hooktest.Serve(t, redacting)
	for _, c := range []struct{ api, reply, turn, left string }{
		{"messages", `{"content":[%s]}`, `{"type":"compaction","content":"To al@example.net","signature":"` + signature + `"}`, `[{"type":"text","text":"To [R]"}]`},
		{"messages", `{"content":[%s]}`, `{"type":"thinking","thinking":"al@example.net","signature":"` + signature + `"},` +
			`{"type":"redacted_thinking","data":"c2ln"},{"type":"text","text":"Hi."}`, `[{"type":"text","text":"Hi."}]`},
		{"chat", `{"choices":[{"message":{"reasoning_details":[%s]}}]}`, `{"type":"reasoning.text","text":"al@example.net","signature":"` + signature + `"}`, `[]`},
	} {
		member := map[string]string{"messages": "content", "chat": "reasoning_details"}[c.api]
		request := func(list string) string {
			return `{"model":"m-1","messages":[{"role":"assistant","` + member + `":` + list + `}]}`
		}
		s := newSetup(t, hooks, modelapi.Options{}, replying(200, strings.Replace(c.reply, "%s", c.turn, 1)))
		got := s.post(paths[c.api], request("["+c.turn+"]"))
		s.post(paths[c.api], request(got.body[strings.LastIndex(got.body, "[{"):strings.Index(got.body, "}]")+2]))
		fine := request("[" + strings.Replace(c.turn, "al@example.net", "nobody", 1) + "]")
		s.post(paths[c.api], fine)
		for i, want := range []string{request(c.left), request(c.left), fine} {
			assert.Equal(t, want, s.requests()[i].body)
		}
	}
}

func TestChatDialectsAreJoinedBeforeTheyAreMasked(t *testing.T) {
	const filter = `"content_filter_results":{"hate":{"filtered":false,"severity":"safe"}}`
	twice := func(text string) string {
		return `{"delta":{"reasoning":"` + text + `","reasoning_details":[{"type":"reasoning.text","text":"` + text + `","index":0}]}}`
	}
	thinking := func(text string) string {
		return `{"delta":{"content":[{"type":"thinking","thinking":[{"type":"text","text":"` + text + `"}]}]}}`
	}
	hooks := hooktest.Serve(t, redacting)
	for want, stream := range map[string]string{
		filter: chatStream(`{"delta":{"content":"bo@exam"},`+filter+`}`, `{"delta":{"content":"ple.org"},`+filter+`}`,
			`{"delta":{},"finish_reason":"stop","content_filter_results":{}}`),
		`"content":[{"type":"thinking","thinking":[{"type":"text","text":"[R]"}]},{"type":"text","text":"to [R]"}]`: chatStream(
			`{"delta":{"role":"assistant","content":""}}`, thinking("bo@exam"), `{"delta":{"content":""}}`, thinking("ple.org"),
			`{"delta":{"content":[{"type":"text","text":"to bo@ex"}]}}`, `{"delta":{"content":"ample.org"},"finish_reason":"stop"}`),
		`"content":[{"type":"text","text":"to [R]"}]`: chatStream(
			`{"delta":{"content":"to bo@ex"}}`, `{"delta":{"content":[{"type":"text","text":"ample.org"}]},"finish_reason":"stop"}`),
		`[{"type":"reasoning.summary","summary":"[R]","index":0},{"type":"reasoning.encrypted","data":"c2ln","index":0}]`: chatStream(
			`{"delta":{"reasoning_details":[{"type":"reasoning.summary","summary":"bo@exam","index":0}]}}`,
			`{"delta":{"reasoning_details":[{"type":"reasoning.summary","summary":"ple.org","index":0}]}}`,
			`{"delta":{"reasoning_details":[{"type":"reasoning.encrypted","data":"c2ln","index":0}]},"finish_reason":"stop"}`),
		`"text":"to [R]","index":0,"signature":"hookrail-changed"`: chatStream(twice("to bo@exam"), twice("ple.org"),
			`{"delta":{"reasoning_details":[{"type":"reasoning.text","signature":"c2ln","index":0}]}}`,
			`{"delta":{"content":"Sent it."}}`, `{"delta":{},"finish_reason":"stop"}`),
		`[{"type":"reasoning.text","text":"[R]"}]`: chatStream(`{"delta":{"reasoning_details":[{"type":"reasoning.text","text":"bo@exam"}]}}`,
			`{"delta":{"reasoning_details":[{"type":"reasoning.text","text":"ple.org"}]},"finish_reason":"stop"}`),
	} {
		held := stepwise(t, hooks, modelapi.Options{HoldStreams: true}, "chat", eventsIn(stream)...).body
		live := stepwise(t, hooks, modelapi.Options{}, "chat", eventsIn(stream)...).body
		assert.Contains(t, held, want)
		assert.NotRegexp(t, "exam|ple.org", held+live)
		assert.JSONEq(t, read(t, "chat", held).output, read(t, "chat", live).output)
	}
}

func TestWhatTheProviderItselfUsesStaysWhole(t *testing.T) {
	url := "https://b.s3.test/a.png?X-Amz-Credential=AKIA" + strings.Repeat("QW", 8) + "&X-Amz-Security-Token=tulip42x"
	schema := `{"properties":{"to":{"enum":["sales@acme.example","help@acme.example"],"description":"Not al@example.net"}}}`
	hooks := hooktest.Serve(t, redacting)
	for api, members := range map[string]string{
		"chat": `"tools":[{"type":"function","function":{"parameters":SCHEMA}}],` +
			`"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"URL"}},{"type":"text","text":"URL"}]}]`,
		"responses": `"text":{"format":{"schema":SCHEMA}},` +
			`"input":[{"role":"user","content":[{"image_url":"URL","type":"input_image"},{"type":"input_text","text":"URL"}]}]`,
		"messages": `"tools":[{"input_schema":SCHEMA}],"messages":[{"role":"user","content":[{"type":"image","source":{"type":"url","url":"URL"}},` +
			`{"type":"tool_use","input":{"schema":{"enum":["al@example.net"]},"source":{"url":"URL"}}}]}]`,
	} {
		s := newSetup(t, hooks, modelapi.Options{}, replying(200, `{}`))
		s.post(paths[api], `{"model":"m-1",`+strings.NewReplacer("URL", url, "SCHEMA", schema).Replace(members)+`}`)
		sent := s.requests()[0].body
		assert.Equal(t, 1, strings.Count(sent, url), sent)
		assert.Equal(t, 1, strings.Count(sent, "AKIA"), sent)
		assert.Contains(t, sent, `["sales@acme.example","help@acme.example"]`)
		assert.NotContains(t, sent, "example.net")
	}
}

func TestProseNeverStandsInForStructuredOutput(t *testing.T) {
	spent := hooktest.Serve(t, "hooks: [{name: credits, type: budget, with: {limit: 1, message: Out of credits.}}]")
	canned := hooktest.Serve(t, `hooks: [{name: canned, type: answer, points: [before_model], with: {output: '{"ok":true}'}}]`)
	for _, c := range []struct {
		api, member string
		status      int
	}{
		{"chat", `"response_format":{"type":"json_schema"}`, 403}, {"chat", `"response_format":{"type":"json_object"}`, 403},
		{"chat", `"tool_choice":"required"`, 403}, {"chat", `"tool_choice":{"type":"function"}`, 403},
		{"responses", `"text":{"format":{"type":"json_schema"}}`, 403}, {"messages", `"tool_choice":{"type":"tool"}`, 403},
		{"messages", `"output_config":{"format":{"type":"json_schema"}}`, 403}, {"messages", `"output_format":{"type":"json_schema"}`, 403},
		{"chat", `"response_format":{"type":"text"},"tool_choice":"auto"`, 200}, {"messages", `"tool_choice":{"type":"auto"}`, 200},
	} {
		body := `{"model":"m-1",` + c.member + `}`
		got := newSetup(t, spent, modelapi.Options{}, replying(200, `{}`)).post(paths[c.api], body)
		assert.Equal(t, c.status, got.status, c.member)
		assert.Contains(t, got.body, "Out of credits.")
		if strings.Contains(c.member, "json") {
			assert.Equal(t, 200, newSetup(t, canned, modelapi.Options{}, replying(200, `{}`)).post(paths[c.api], body).status)
		}
	}
}
