package wire

import (
	"crypto/rand"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

const (
	openAISettings names = "model stream stream_options background store user safety_identifier metadata service_tier moderation " +
		"prompt_cache_key prompt_cache_retention prompt_cache_options"
	chatEnvelope names = "id object created model system_fingerprint service_tier usage metadata obfuscation"
)

func chatAPI() *API {
	return &API{
		settings: openAISettings + " n max_tokens max_completion_tokens audio logit_bias modalities reasoning_effort verbosity " +
			"stop tool_choice function_call",
		content: "messages tools functions prediction response_format web_search_options",
		turns:   "messages", limits: []string{"max_tokens", "max_completion_tokens"},
		envelope: chatEnvelope, items: "choices",
		signedIn: "reasoning_details", format: func(body object) object { return body.Object("response_format") },
		outgoing: func(r *Request, body object) object { return askForUsage(r, dropChangedReasoning(r, body)) },
		usage:    chatUsage, tidy: tidyChoice, checkTools: checkChatCalls, answer: chatAnswer, render: renderChat,
		newFolder: func(r *Request) folder { return &chatFolder{hideUsage: !wantsUsage(r), positions: map[int64]int{}} },
	}
}

func wantsUsage(r *Request) bool {
	return string(r.body.Object("stream_options").Get("include_usage")) == "true"
}

// askForUsage sets include_usage, without which a stream reports none.
func askForUsage(r *Request, body object) object {
	if !r.Stream || wantsUsage(r) {
		return body
	}
	return body.With("stream_options", body.Object("stream_options").With("include_usage", bus.JSON("true")).JSON())
}

func chatUsage(usage object) bus.Usage {
	return openAIUsage(usage, "prompt_tokens", "completion_tokens")
}

func openAIUsage(usage object, input, output string) bus.Usage {
	details := usage.Object(input + "_details")
	u := bus.Usage{OutputTokens: countOrZero(usage, output),
		CachedInputTokens: countOrZero(details, "cached_tokens"), CacheWriteTokens: countOrZero(details, "cache_write_tokens")}
	u.InputTokens = max(countOrZero(usage, input), u.CachedInputTokens+u.CacheWriteTokens)
	// xAI and Gemini bill reasoning as output, and count it only in the total.
	u.OutputTokens = max(u.OutputTokens, countOrZero(usage, "total_tokens")-u.InputTokens)
	return u
}

func openAIUsageJSON(u bus.Usage, input, output string) bus.JSON {
	details := object{}.With("cached_tokens", number(u.CachedInputTokens)).With("cache_write_tokens", number(u.CacheWriteTokens))
	return object{}.With(input, number(u.InputTokens)).With(input+"_details", details.JSON()).
		With(output, number(u.OutputTokens)).With(output+"_details", bus.JSON(`{"reasoning_tokens":0}`)).
		With("total_tokens", number(u.InputTokens+u.OutputTokens)).JSON()
}

func tidyChoice(was, now object) object {
	before, message := was.Object("message"), now.Object("message")
	if !same(before.Get("content"), message.Get("content")) {
		message = message.Replacing("annotations", emptyList)
	}
	if audio := message.Object("audio"); !same(before.Object("audio").Get("transcript"), audio.Get("transcript")) {
		message = message.Replacing("audio", audio.Replacing("data", emptyText).JSON())
	}
	details := before.Items("reasoning_details")
	message = message.With("reasoning_details", mapItems(message.Get("reasoning_details"), func(i int, entry object) object {
		return voidIfChanged(objectAt(details, i), entry)
	}))
	// token_ids is vLLM's.
	return now.Replacing("message", message.JSON()).Replacing("logprobs", null).Replacing("token_ids", null)
}

func newID(prefix string) bus.JSON { return bus.String(prefix + "hookrail" + rand.Text()) }

func chatAnswer(model string, text bus.JSON, usage bus.Usage) object {
	message := rawjson.ObjectOf([]byte(`{"role":"assistant","content":"","refusal":null}`)).With("content", text)
	choice := rawjson.ObjectOf([]byte(`{"index":0,"message":{},"logprobs":null,"finish_reason":"stop"}`)).With("message", message.JSON())
	return object{}.With("id", newID("chatcmpl-")).With("object", bus.String("chat.completion")).
		With("created", number(time.Now().Unix())).With("model", bus.String(model)).
		With("choices", rawjson.List(choice.JSON())).With("usage", openAIUsageJSON(usage, "prompt_tokens", "completion_tokens"))
}
