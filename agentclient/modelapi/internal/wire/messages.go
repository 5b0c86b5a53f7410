package wire

import (
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

const messagesEnvelope names = "id type role model usage container stop_reason stop_sequence diagnostics context_management input_transformations"

func messagesAPI() *API {
	return &API{
		settings: "model stream background max_tokens metadata service_tier inference_geo speed container cache_control diagnostics " +
			"stop_sequences thinking tool_choice mcp_servers fallbacks fallback_credit_token billing_policy thread anthropic_version anthropic_beta",
		content: "system messages tools output_config output_format context_management compaction",
		turns:   "messages", limits: []string{"max_tokens"},
		envelope: messagesEnvelope,
		items:    "content",
		signedIn: "content", format: messagesFormat,
		outgoing: dropChangedReasoning, usage: messagesUsage, tidy: tidyBlock, answer: messagesAnswer, render: renderMessage,
		checkTools: checkToolUses, newFolder: func(*Request) folder { return &messagesFolder{} },
	}
}

// messagesUsage adds up the iterations, as the top level leaves out compaction, advisors and declined attempts.
func messagesUsage(usage object) bus.Usage {
	total := func(read func(object) int64) int64 {
		var answering, others int64
		for _, raw := range usage.Items("iterations") {
			if iteration := rawjson.ObjectOf(raw); names("message fallback_message").has(iteration.Text("type")) {
				answering += read(iteration)
			} else {
				others += read(iteration)
			}
		}
		return max(read(usage), answering) + others
	}
	count := func(name string) int64 { return total(func(o object) int64 { return countOrZero(o, name) }) }
	u := bus.Usage{OutputTokens: count("output_tokens"),
		CachedInputTokens: count("cache_read_input_tokens"), CacheWriteTokens: count("cache_creation_input_tokens")}
	// A stream can lower the total of the writes without sending its parts again.
	u.CacheWrite1hTokens = min(u.CacheWriteTokens, total(func(o object) int64 {
		return countOrZero(o.Object("cache_creation"), "ephemeral_1h_input_tokens")
	}))
	u.InputTokens = count("input_tokens") + u.CachedInputTokens + u.CacheWriteTokens
	return u
}

func messagesFormat(body object) object {
	if body.Has("output_format") {
		return body.Object("output_format")
	}
	return body.Object("output_config").Object("format")
}

func tidyBlock(was, now object) object {
	if was.Text("text") != now.Text("text") {
		now = now.Replacing("citations", null)
	}
	return voidIfChanged(was, now)
}

func messagesAnswer(model string, text bus.JSON, u bus.Usage) object {
	usage := object{}.With("input_tokens", number(u.InputTokens-u.CachedInputTokens-u.CacheWriteTokens)).
		With("cache_creation_input_tokens", number(u.CacheWriteTokens)).With("cache_read_input_tokens", number(u.CachedInputTokens)).
		With("output_tokens", number(u.OutputTokens))
	return typed("message").With("id", newID("msg_")).With("role", bus.String("assistant")).With("model", bus.String(model)).
		With("content", rawjson.List(typed("text").With("text", text).JSON())).
		With("stop_reason", bus.String("end_turn")).With("stop_sequence", null).With("usage", usage.JSON())
}
