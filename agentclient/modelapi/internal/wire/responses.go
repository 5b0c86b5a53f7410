package wire

import (
	"bytes"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

const responsesSettings = openAISettings + " max_output_tokens previous_response_id conversation include reasoning truncation " +
	"tool_choice context_management background_options access_programs client_metadata"

// A response repeats its request.
const responsesEnvelope = responsesSettings + " instructions prompt tools text id object status usage tool_usage billing " +
	"incomplete_details prompt_cache_diagnostics input_transformations"

func responsesAPI() *API {
	return &API{
		settings: responsesSettings, content: "instructions input prompt tools text",
		turns: "input", limits: []string{"max_output_tokens"},
		envelope: responsesEnvelope, items: "output", flatErrors: true, checkTools: checkOutputCalls,
		format:  func(body object) object { return body.Object("text").Object("format") },
		conceal: concealToolLogins, outgoing: restoreToolLogins, tidy: tidyItem, answer: responsesAnswer, render: renderResponse,
		usage:     func(usage object) bus.Usage { return openAIUsage(usage, "input_tokens", "output_tokens") },
		newFolder: func(*Request) folder { return &responsesFolder{texts: map[textKey]*pieces{}} },
	}
}

// toolLogin are the members of an MCP tool that the provider logs in with. The model never reads them.
const toolLogin names = "authorization headers"

func isLogin(m member) bool { return toolLogin.has(m.Name) }

func withoutLogin(tool object) object {
	if tool.Text("type") != "mcp" {
		return tool
	}
	return tool.Only(func(m member) bool { return !isLogin(m) })
}

func concealToolLogins(prompt object) object {
	if !bytes.Contains(prompt.Get("tools"), []byte(`"mcp"`)) {
		return prompt
	}
	return prompt.With("tools", mapItems(prompt.Get("tools"), func(_ int, tool object) object { return withoutLogin(tool) }))
}

// restoreToolLogins gives a login back only to a tool that still points to the same server.
func restoreToolLogins(r *Request, body object) object {
	was, now := r.body.Get("tools"), body.Get("tools")
	switch {
	case bytes.Equal(was, now):
		return body
	case same(now, rawjson.ObjectOf(r.Model.Prompt).Get("tools")):
		return body.With("tools", was)
	}
	server := func(tool object) [4]string {
		return [...]string{tool.Text("type"), tool.Text("server_label"), tool.Text("server_url"), tool.Text("connector_id")}
	}
	logins := map[[4]string]object{}
	for _, raw := range rawjson.Items(was) {
		if tool := rawjson.ObjectOf(raw); tool.Text("type") == "mcp" {
			logins[server(tool)] = tool.Only(isLogin)
		}
	}
	return body.With("tools", mapItems(now, func(_ int, tool object) object {
		for _, m := range logins[server(tool)] {
			tool = tool.With(m.Name, m.Value)
		}
		return tool
	}))
}

func tidyItem(was, now object) object {
	before := was.Items("content")
	return now.With("content", mapItems(now.Get("content"), func(i int, part object) object {
		if objectAt(before, i).Text("text") == part.Text("text") {
			return part
		}
		return part.Replacing("logprobs", emptyList).Replacing("annotations", emptyList)
	}))
}

func outputMessage(text bus.JSON) object {
	part := typed("output_text").With("text", text).With("annotations", emptyList).With("logprobs", emptyList)
	return typed("message").With("id", newID("msg_")).With("status", bus.String("completed")).
		With("role", bus.String("assistant")).With("content", rawjson.List(part.JSON()))
}

func responsesAnswer(model string, text bus.JSON, usage bus.Usage) object {
	return rawjson.ObjectOf([]byte(`{"id":"","object":"response","status":"completed","error":null,"incomplete_details":null,`+
		`"instructions":null,"metadata":{},"parallel_tool_calls":false,"temperature":null,"top_p":null,"tool_choice":"auto","tools":[]}`)).
		With("id", newID("resp_")).With("created_at", number(time.Now().Unix())).With("model", bus.String(model)).
		With("output", rawjson.List(outputMessage(text).JSON())).With("usage", openAIUsageJSON(usage, "input_tokens", "output_tokens"))
}
