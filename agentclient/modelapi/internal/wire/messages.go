package wire

import (
	"bytes"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// voidSignature marks a thinking block whose text a hook changed.
const voidSignature = "hookrail-changed"

func messagesAPI() *API {
	return &API{
		settings: "model stream background max_tokens metadata service_tier inference_geo speed container cache_control diagnostics " +
			"stop_sequences thinking tool_choice mcp_servers fallbacks fallback_credit_token billing_policy thread",
		content: "system messages tools output_config output_format context_management compaction",
		turns:   "messages", limits: []string{"max_tokens"},
		envelope: "id type role model usage container stop_reason stop_sequence diagnostics context_management input_transformations",
		items:    "content",
		outgoing: dropChangedThinking, usage: messagesUsage, tidy: tidyBlock, answer: messagesAnswer, render: renderMessage,
		newFolder: func(*Request) folder { return &messagesFolder{} },
	}
}

// dropChangedThinking leaves out the thinking blocks that hooks changed, in this
// prompt or in an earlier reply. Anthropic refuses one that no longer fits its signature.
func dropChangedThinking(r *Request, body object) object {
	was, now := r.body.Get("messages"), body.Get("messages")
	if !bytes.Contains(now, []byte(voidSignature)) && (bytes.Equal(was, now) || !bytes.Contains(now, []byte(`"signature"`))) {
		return body
	}
	pair := func(block object) [2]string { return [...]string{block.Text("signature"), block.Text("thinking")} }
	signed := map[[2]string]bool{}
	for _, message := range rawjson.Items(was) {
		for _, raw := range rawjson.ObjectOf(message).Items("content") {
			if block := rawjson.ObjectOf(raw); block.Text("type") == "thinking" {
				signed[pair(block)] = true
			}
		}
	}
	return body.With("messages", mapItems(now, func(_ int, message object) object {
		content := mapItems(message.Get("content"), func(_ int, block object) object {
			signature := block.Text("signature")
			if block.Text("type") == "thinking" && signature != "" &&
				(signature == voidSignature || !signed[pair(block)]) {
				return nil
			}
			return block
		})
		if bytes.Equal(content, emptyList) && len(message.Items("content")) > 0 {
			return nil
		}
		return message.With("content", content)
	}))
}

// messagesUsage adds in what Anthropic counts apart: cache reads and writes, and compaction.
func messagesUsage(usage object) bus.Usage {
	counted := []object{usage}
	for _, raw := range usage.Items("iterations") {
		if iteration := rawjson.ObjectOf(raw); iteration.Text("type") == "compaction" {
			counted = append(counted, iteration)
		}
	}
	var u bus.Usage
	for _, part := range counted {
		u.CachedInputTokens += countOrZero(part, "cache_read_input_tokens")
		u.CacheWriteTokens += countOrZero(part, "cache_creation_input_tokens")
		u.InputTokens += countOrZero(part, "input_tokens")
		u.OutputTokens += countOrZero(part, "output_tokens")
	}
	u.InputTokens += u.CachedInputTokens + u.CacheWriteTokens
	return u
}

func tidyBlock(was, now object) object {
	if was.Text("text") != now.Text("text") {
		now = now.Replacing("citations", null)
	}
	if was.Text("thinking") != now.Text("thinking") && now.Text("signature") != "" {
		now = now.With("signature", bus.String(voidSignature))
	}
	return now
}

func messagesAnswer(model string, text bus.JSON, u bus.Usage) object {
	usage := object{}.With("input_tokens", number(u.InputTokens-u.CachedInputTokens-u.CacheWriteTokens)).
		With("cache_creation_input_tokens", number(u.CacheWriteTokens)).With("cache_read_input_tokens", number(u.CachedInputTokens)).
		With("output_tokens", number(u.OutputTokens))
	return typed("message").With("id", newID("msg_")).With("role", bus.String("assistant")).With("model", bus.String(model)).
		With("content", rawjson.List(typed("text").With("text", text).JSON())).
		With("stop_reason", bus.String("end_turn")).With("stop_sequence", null).With("usage", usage.JSON())
}
