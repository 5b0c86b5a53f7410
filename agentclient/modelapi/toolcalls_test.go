package modelapi_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient/modelapi"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/hooktest"
)

var checking = modelapi.Options{CheckToolCalls: true}

func TestToolCallsOfAStreamWaitForTheirRules(t *testing.T) {
	const rules = `
hooks:
  - {name: no-travel, type: deny, tools: [t0], with: {reason: No travel.}}
  - {name: sender, type: set, tools: [t1], with: {tool.args.to: '"desk"'}}
`
	for _, chain := range []string{rules, rules + "  - {name: pii, type: redact, points: [after_model]}"} {
		hooks := hooktest.Serve(t, chain)
		for api := range paths {
			for _, options := range []modelapi.Options{checking, {CheckToolCalls: true, PassStreams: true}} {
				c := converse(t, hooks, options, api, letter.events(api), time.Hour)
				c.sendThrough(`"t1"`)
				c.await("Friday.")
				stream := c.finish()
				assert.Regexp(t, `by Friday\.\s*The call to t0 was not made\. No travel\.\{"to":"desk"\}$`, read(t, api, stream).deltas)
				assert.NotRegexp(t, "Oslo|call_0", stream)
			}
		}
	}
}

func TestAToolCallThatPassesKeepsItsBytesAndHasARecord(t *testing.T) {
	for api, path := range paths {
		hooks := hooktest.Serve(t, "hooks: [{name: no, type: deny, tools: [other]}]")
		got := newSetup(t, hooks, checking, replying(200, fixture(t, api+".json"))).post(path, plain, modelapi.RunHeader, `{"user":"u-4"}`)
		assert.Equal(t, fixture(t, api+".json"), got.body)
		record := hooks.Records(4)[2]
		assert.Equal(t, []string{string(bus.BeforeTool), "send_email", "call_1", "u-4"}, []string{string(record.Point), record.Name, record.CallID, record.Run.User})
	}
}

func TestEveryFormOfToolCallIsChecked(t *testing.T) {
	hooks := hooktest.Serve(t, "hooks: [{name: no, type: deny, tools: [rm, shell, local_shell, apply_patch, computer]}]")
	chat := func(message string) string {
		return `{"choices":[{"message":{` + message + `},"finish_reason":"tool_calls"}]}`
	}
	output := func(members string) string { return `{"output":[{"call_id":"c",` + members + `}]}` }
	for body, api := range map[string]string{
		chat(`"function_call":{"name":"rm","arguments":"{\"a\":\"tulip\"}"}`):                          "chat",
		chat(`"tool_calls":[{"type":"custom","custom":{"name":"rm","input":"tulip"}}]`):                "chat",
		chat(`"tool_calls":[{"function":{"name":"rm","arguments":{"a":"tulip"}}}]`):                    "chat",
		chat(`"tool_calls":[{"function":{"name":"ls","arguments":"{\"a\":\"tulip"}}]`):                 "chat",
		chat(`"tool_calls":[{"function":{"name":"ls","arguments":"{\"a\":1,\"a\":\"tulip\"}"}}]`):      "chat",
		output(`"type":"custom_tool_call","name":"rm","input":"tulip"`):                                "responses",
		output(`"type":"local_shell_call","action":{"command":["tulip"]}`):                             "responses",
		output(`"type":"shell_call","action":{"commands":["tulip"]}`):                                  "responses",
		output(`"type":"apply_patch_call","operation":{"path":"tulip"}`):                               "responses",
		output(`"type":"computer_call","actions":[{"text":"tulip"}]`):                                  "responses",
		`{"content":[{"type":"tool_use","name":"rm","input":{"a":"tulip"}}],"stop_reason":"tool_use"}`: "messages",
	} {
		got := newSetup(t, hooks, checking, replying(200, body)).post(paths[api], plain)
		assert.Contains(t, got.body, "was not made", body)
		assert.NotRegexp(t, `tulip|tool_calls|tool_use|_call"`, got.body)
	}
}

func TestAStreamCarriesTheCallThatWasChecked(t *testing.T) {
	hooks := hooktest.Serve(t, "hooks: [{name: no, type: deny, tools: [rm]}]")
	chunk := func(delta string) string { return `data: {"choices":[{"index":0,"delta":` + delta + "}]}\n\n" }
	for _, form := range []string{`{"tool_calls":[{"index":0,"function":CALL}]}`, `{"function_call":CALL}`} {
		stream := chunk(`{"role":"assistant","content":"Now."}`) +
			chunk(strings.Replace(form, "CALL", `{"name":"ls","arguments":""}`, 1)) +
			chunk(strings.Replace(form, "CALL", `{"name":"rm","arguments":"{}"}`, 1)) +
			chunk(`{},"finish_reason":"tool_calls"`) + "data: [DONE]\n\n"
		for _, options := range []modelapi.Options{checking, {CheckToolCalls: true, PassStreams: true}, {CheckToolCalls: true, HoldStreams: true}} {
			got := newSetup(t, hooks, options, replying(200, stream)).post(chatPath, streaming)
			assert.Contains(t, got.body, `{"name":"lsrm","arguments":"{}"}`)
			assert.Equal(t, 1, strings.Count(got.body, `"name"`), got.body)
		}
	}
	for api, path := range paths {
		stream := fixture(t, api+".sse")
		got := newSetup(t, hooks, checking, replying(200, stream)).post(path, streaming)
		assert.JSONEq(t, read(t, api, stream).output, read(t, api, got.body).output, api)
	}
}

func TestAnApprovedToolCallPassesOnceWhenTheModelMakesItAgain(t *testing.T) {
	hooks := hooktest.Serve(t, "hooks: [{name: ask, type: approval, tools: [send_email]}]")
	post := func(id string) reply {
		return newSetup(t, hooks, checking, replying(200, strings.Replace(fixture(t, "chat.json"), "call_1", id, 1))).post(chatPath, plain)
	}
	paused := post("call_a")
	require.NotContains(t, paused.body, "call_a")
	assert.Contains(t, paused.body, "needs approval")
	approve(t, hooks, approvalOf(paused))
	assert.Contains(t, post("call_b").body, "call_b")
	assert.NotContains(t, post("call_c").body, "call_c")
}
