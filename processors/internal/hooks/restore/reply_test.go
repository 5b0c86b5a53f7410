package restore_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/hooktest"
)

// In each reply, TEXT must be restored and ARG must not.
var replies = map[string]string{
	"a string":         `"Write to TEXT"`,
	"a custom object":  `{"type":"phone_call","name":"Bo","to":"TEXT","input":{"TEXT":["TEXT"]}}`,
	"Chat Completions": `{"choices":[{"message":{"content":"TEXT","tool_calls":[{"id":"1","function":{"name":"f","arguments":"{\"to\":\"ARG\"}"}},{"custom":{"input":"ARG"}}],"function_call":{"arguments":"ARG"}}}]}`,
	"Responses": `{"output":[{"type":"message","name":"","arguments":"","content":[{"type":"output_text","text":"TEXT"}]},{"arguments":"ARG","type":"function_call"},` +
		`{"type":"custom_tool_call","input":"ARG"},{"type":"local_shell_call","action":{"command":["ARG"]}},{"type":"computer_call","action":{"text":"ARG"}},` +
		`{"type":"apply_patch_call","operation":{"diff":"ARG"}},{"type":"mcp_approval_request","arguments":"ARG"},{"type":"future_call","call_id":"1","x":"ARG"}]}`,
	"Messages": `{"content":[{"input":{"ARG":"ARG"},"type":"tool_use"},{"type":"text","text":"TEXT"},{"type":"server_tool_use","input":{"query":"ARG"}}]}`,
	"Gemini":   `{"candidates":[{"content":{"parts":[{"text":"TEXT"},{"functionCall":{"args":{"to":"ARG"}}},{"function_call":{"args":{"to":"ARG"}}},{"executableCode":{"code":"ARG"}}]}}]}`,
	"Bedrock":  `{"output":{"message":{"content":[{"text":"TEXT"},{"toolUse":{"toolUseId":"1","name":"f","input":{"to":"ARG"}}}]}}}`,
	"LangChain": `{"type":"ai","content":["TEXT",{"type":"tool_call","args":{"to":"ARG"}}],"tool_calls":[{"args":{"to":"ARG"}}],` +
		`"invalid_tool_calls":[{"args":"ARG"}],"tool_call_chunks":[{"args":"ARG"}],"additional_kwargs":{"tool_calls":[{"function":{"arguments":"ARG"}}]}}`,
	"Vercel AI": `{"content":[{"type":"text","text":"TEXT"},{"type":"tool-call","input":"{\"to\":\"ARG\"}"},{"type":"tool-input-delta","delta":"ARG"},` +
		`{"type":"tool-send","toolCallId":"1","input":{"to":"ARG"}}],"toolCalls":[{"input":"ARG"}]}`,
	"Pydantic AI": `{"parts":[{"content":"TEXT","part_kind":"text"},{"args":"ARG","part_kind":"tool-call"},{"args":"ARG","part_kind":"builtin-tool-call"},` +
		`{"args_delta":"ARG","part_delta_kind":"tool_call"}],"kind":"response"}`,
	"stream events": `{"events":[{"type":"response.output_text.delta","delta":"TEXT"},{"type":"response.function_call_arguments.delta","delta":"ARG"},` +
		`{"type":"response.custom_tool_call_input.done","input":"ARG"},{"type":"content_block_delta","delta":{"type":"input_json_delta","partial_json":"ARG"}},` +
		`"{\"choices\":[{\"delta\":{\"content\":\"TEXT\",\"tool_calls\":[{\"function\":{\"arguments\":\"ARG\"}}]}}]}"]}`,
	"a bare call": `[{"name":"send","arguments":{"to":"ARG"}},"TEXT"]`,
}

func TestAReplysToolCallsAreNotRestored(t *testing.T) {
	client := hooktest.Serve(t, `
hooks:
  - {name: hide, type: redact, points: [before_model], with: {action: tokenize}}
  - {name: reply, type: restore, points: [after_model]}
`).NewClient(agentclient.Options{})
	decide := func(e *bus.Event) *bus.Event {
		e.Run.Session, e.Model.Name = "s", "m"
		require.NoError(t, e.Apply(client.Decide(t.Context(), e).Changes))
		return e
	}
	const value = "bo@example.org"
	placeholder := bus.Text(decide(&bus.Event{Point: bus.BeforeModel, Data: bus.Data{Model: bus.Model{Prompt: bus.String(value)}}}).Model.Prompt)
	require.NotEqual(t, value, placeholder)
	for name, reply := range replies {
		reply = strings.ReplaceAll(reply, "ARG", placeholder)
		sent := bus.Result{Output: bus.JSON(strings.ReplaceAll(reply, "TEXT", placeholder))}
		got := decide(&bus.Event{Point: bus.AfterModel, Data: bus.Data{Result: sent}})
		assert.Equal(t, strings.ReplaceAll(reply, "TEXT", value), string(got.Result.Output), name)
	}
}
