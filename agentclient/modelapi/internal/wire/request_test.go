package wire

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
)

func sent(t *testing.T, r *Request, prompt bus.JSON) string {
	t.Helper()
	body, err := r.Body(prompt)
	require.NoError(t, err)
	return string(body)
}

func TestPromptHoldsAllThatReachesTheModel(t *testing.T) {
	for api, members := range map[string][]string{
		"chat":      {"messages", "tools", "functions", "prediction", "response_format", "documents"},
		"responses": {"instructions", "input", "prompt", "tools", "text", "new_tomorrow"},
		"messages":  {"system", "messages", "tools", "output_config", "context_management", "new_tomorrow"},
	} {
		for _, name := range members {
			body := `{ "seed": ` + bigID + `, "model" : "m-1",` + "\n" + `"` + name + `": [ "<&> \ud83d ` + address + `" ] , "temperature":1.0 }`
			r := request(t, api, body)
			assert.Equal(t, `{"`+name+`":["<&> \ud83d `+address+`"]}`, string(bus.Compact(r.Model.Prompt)))
			assert.Equal(t, body, sent(t, r, r.Model.Prompt))
			assert.Equal(t, strings.Replace(body, address, "[R]", 1), sent(t, r, mask(r.Model.Prompt)))
		}
	}
}

func TestHooksAddAndRemoveMembersButNoSettings(t *testing.T) {
	r := request(t, "messages", `{"model":"m","tools":[],"messages":[],"max_tokens":9}`)
	assert.JSONEq(t, `{"model":"m","messages":[],"max_tokens":9,"system":"Be brief."}`, sent(t, r, bus.JSON(`{"system":"Be brief.","messages":[]}`)))
	for _, prompt := range []string{`{"model":"dear"}`, `{"Model":"dear"}`, `{"stream":true}`, `{"max_tokens":99}`, `"text"`, `null`} {
		_, err := r.Body(bus.JSON(prompt))
		assert.Error(t, err, prompt)
	}
}

func TestAmbiguousRequestsAreRefused(t *testing.T) {
	for body, want := range map[string]string{
		`{"model":"m","messages":[],"messages":["tulip"]}`:                     "repeated",
		`{"model":"m","messages":[],"m\u0065ssages":["tulip"]}`:                "repeated",
		`{"model":"m","messages":[{"content":"a","content":"tulip"}]}`:         "repeated",
		`{"model":"m","Messages":["tulip"]}`:                                   "letter case",
		`{"model":"m","ſtream":true}`:                                          "letter case",
		`{"model":"m","tulip":1,"TULIP":2}`:                                    "letter case",
		`{"model":"m","messages":[{"content":"a","Content":"tulip"}]}`:         "letter case",
		`{"model":"m","messages":[{"content":[{"TEXT":"tulip"}]}]}`:            "letter case",
		`{"model":"m","stream":true,"stream_options":{"Include_Usage":false}}`: "letter case",
		`{"model":"m","stream":"true"}`:                                        "true or false",
		`{"model":"m","max_tokens":"9000"}`:                                    "must be a number",
		`{"model":"m","n":-1}`:                                                 "must be a number",
		`["tulip"]`:                                                            "not a JSON object",
		`{"model":"m"} {"messages":["tulip"]}`:                                 "",
		`{"model":"m","messages":["tulip`:                                      "",
		``:                                                                     "",
	} {
		_, err := parseRequest("chat", body)
		require.Error(t, err, body)
		assert.Contains(t, err.Error(), want, body)
		assert.NotContains(t, strings.ToLower(err.Error()), "tulip", body)
	}
}

func TestOutputCapCountsEveryChoice(t *testing.T) {
	assert.EqualValues(t, 300, request(t, "chat", `{"model":"m","max_tokens":7,"max_completion_tokens":1e2,"n":3}`).Model.MaxOutputTokens)
	assert.EqualValues(t, 50, request(t, "responses", `{"model":"m","max_output_tokens":50}`).Model.MaxOutputTokens)
	assert.Positive(t, request(t, "chat", `{"model":"m","max_tokens":1e300,"n":1e300}`).Model.MaxOutputTokens)
}

func TestChatUsageIsAskedForAndHidden(t *testing.T) {
	r := request(t, "chat", `{"model":"m","stream":true,"stream_options":{"include_obfuscation":false}}`)
	assert.Contains(t, sent(t, r, r.Model.Prompt), `"stream_options":{"include_obfuscation":false,"include_usage":true}`)
	reply := fold(t, r, fixture(t, "chat.sse"))
	assert.EqualValues(t, 12, reply.Usage.OutputTokens)
	assert.NotContains(t, bodyOf(t, reply, reply.Output), "prompt_tokens")
	assert.NotContains(t, bodyOf(t, reply, mask(reply.Output)), "prompt_tokens")
	assert.NotContains(t, string(r.Answer("hi", bus.Usage{})), "prompt_tokens")
}

func TestLoginsForMCPServersStayOutOfEvents(t *testing.T) {
	body := `{"model":"m","input":"` + address + `","tools":[{"authorization":"tulip","type":"mcp","server_url":"https://a.test","headers":{"K":"tulip"}}]}`
	r := request(t, "responses", body)
	assert.NotContains(t, string(r.Model.Prompt), "tulip")
	assert.Equal(t, string(mask(bus.JSON(body))), sent(t, r, mask(r.Model.Prompt)))
	prompt := string(r.Model.Prompt)
	assert.Contains(t, sent(t, r, bus.JSON(strings.Replace(prompt, `"mcp"`, `"mcp","allowed_tools":[]`, 1))), `"authorization":"tulip"`)
	assert.NotContains(t, sent(t, r, bus.JSON(strings.Replace(prompt, "a.test", "b.test", 1))), "tulip")

	r = request(t, "messages", `{"model":"m","mcp_servers":[{"authorization_token":"tulip"}]}`)
	assert.NotContains(t, string(r.Model.Prompt), "tulip")
}

func TestThinkingThatNoLongerFitsItsSignatureIsLeftOut(t *testing.T) {
	thinking := func(text, signature string) string {
		return `{"type":"thinking","thinking":"` + text + `","signature":"` + signature + `"}`
	}
	body := func(turns ...string) string {
		return `{"model":"m","messages":[{"role":"assistant","content":[` + strings.Join(turns, `]},{"role":"assistant","content":[`) + `]}]}`
	}
	kept := thinking("fine", "c2ln")
	r := request(t, "messages", body(kept+","+thinking(address, "b3RoZXI="), thinking("[R]", voidSignature)))
	assert.Equal(t, body(kept), sent(t, r, mask(r.Model.Prompt)))

	reply, err := r.ParseReply([]byte(`{"content":[` + thinking(address, "b3RoZXI=") + "," + kept + `]}`))
	require.NoError(t, err)
	assert.Equal(t, `{"content":[`+thinking("[R]", voidSignature)+","+kept+`]}`, bodyOf(t, reply, mask(reply.Output)))
}
