package wire

import (
	"bytes"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// voidSignature marks a block whose signed text a hook changed.
const voidSignature = "hookrail-changed"

// reasoningBlocks are Anthropic's, and OpenRouter's entries of reasoning_details.
const reasoningBlocks names = "thinking redacted_thinking reasoning.text reasoning.summary reasoning.encrypted"

// signedText returns what a block's signature covers.
func signedText(block object) string {
	switch block.Text("type") {
	case "thinking":
		return block.Text("thinking")
	case "reasoning.text":
		return block.Text("text")
	case "compaction":
		return block.Text("content")
	}
	return ""
}

func voidIfChanged(was, now object) object {
	if now.Text("signature") == "" || signedText(was) == signedText(now) {
		return now
	}
	return now.With("signature", bus.String(voidSignature))
}

// dropChangedReasoning leaves out the blocks that no longer fit their signatures, as hooks changed them
// in this prompt or in an earlier reply, and the rest of that turn's reasoning, which is bound to them.
// A summary of earlier turns cannot be left out, and goes as plain text.
func dropChangedReasoning(r *Request, body object) object {
	was, now := r.body.Get("messages"), body.Get("messages")
	if !bytes.Contains(now, []byte(voidSignature)) && (bytes.Equal(was, now) || !bytes.Contains(now, []byte(`"signature"`))) {
		return body
	}
	pair := func(block object) [2]string { return [...]string{block.Text("signature"), signedText(block)} }
	signed := map[[2]string]bool{}
	for _, message := range rawjson.Items(was) {
		for _, raw := range rawjson.ObjectOf(message).Items(r.api.signedIn) {
			signed[pair(rawjson.ObjectOf(raw))] = true
		}
	}
	brokenTurn := -1
	return r.api.mapSigned(body, func(turn int, block object) object {
		kind, signature := block.Text("type"), block.Text("signature")
		broken := signature != "" && (signature == voidSignature || !signed[pair(block)])
		if broken {
			brokenTurn = turn
		}
		switch {
		case turn == brokenTurn && reasoningBlocks.has(kind):
			return nil
		case broken && kind == "compaction":
			return typed("text").With("text", block.Get("content")).With("cache_control", block.Get("cache_control"))
		}
		return block
	})
}

func dropAllReasoning(r *Request, body object) object {
	return r.api.mapSigned(body, func(_ int, block object) object {
		if reasoningBlocks.has(block.Text("type")) {
			return nil
		}
		return block
	})
}

// mapSigned rewrites each turn's list of blocks that may be signed, and drops a turn that is left with no content.
func (a *API) mapSigned(body object, change func(turn int, block object) object) object {
	return body.With("messages", mapItems(body.Get("messages"), func(turn int, message object) object {
		now := message.With(a.signedIn, mapItems(message.Get(a.signedIn), func(_ int, block object) object { return change(turn, block) }))
		if bytes.Equal(now.Get("content"), emptyList) && len(message.Items("content")) > 0 {
			return nil
		}
		return now
	}))
}
