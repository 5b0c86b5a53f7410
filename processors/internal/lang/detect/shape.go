package detect

import "cmp"

// shape is what an object's members say about whether it is part of an OpenAI, Anthropic or Gemini message.
type shape uint8

const (
	toolBlock      shape = 1 << iota // its type is that of a tool call or result
	reasoningBlock                   // its type is that of signed or encrypted reasoning
	mediaBlock                       // its type, or a MIME type, says that it holds media
	message                          // it has a chat role
	hasContent                       // it has what a message or a Gemini part carries
)

// noteName reports whether name is one of the providers' own, which users' patterns must not rename.
func (sh *shape) noteName(name string) bool {
	switch name {
	case "content", "parts", "tool_calls", "text", "functionCall", "function_call", "thought":
		*sh |= hasContent
	case "mimeType", "mime_type", "media_type", "mediaType":
		*sh |= mediaBlock
	case "inlineData", "inline_data":
		*sh |= hasContent
	case "role", "type", "id", "name", "data", "messages", "contents", "system", "function", "arguments", "input",
		"output", "args", "source", "url", "image_url", "signature", "thinking", "tool_call_id", "tool_use_id", "call_id",
		"encrypted_content", "thoughtSignature", "functionResponse", "response":
	default:
		return false
	}
	return true
}

// noteValue reports whether a string member could be structure, depending on the rest of its object.
func (sh *shape) noteValue(name, value string) bool {
	switch name {
	case "type":
		switch value {
		case "function", "function_call", "function_call_output", "tool_use", "tool_result", "server_tool_use",
			"mcp_tool_use", "mcp_tool_result", "mcp_call", "custom_tool_call", "custom_tool_call_output",
			"web_search_tool_result", "web_search_call", "computer_call", "computer_call_output", "item_reference":
			*sh |= toolBlock
		case "thinking", "redacted_thinking", "reasoning", "signature_delta", "web_search_result", "compaction",
			"web_search_result_location", "reasoning.encrypted", "reasoning.text", "reasoning.summary":
			*sh |= reasoningBlock
		case "base64", "image", "audio", "input_image", "input_file", "image_generation_call":
			*sh |= mediaBlock
		case "text", "message", "input_text", "output_text", "image_url", "input_audio", "document":
		default:
			return false
		}
		return true
	case "role":
		switch value {
		case "system", "developer", "user", "assistant", "tool", "function", "model":
			*sh |= message
			return true
		}
	case "id", "name", "call_id", "tool_call_id", "tool_use_id":
		return all(value, urlSafe|dot)
	case "data", "signature", "encrypted_content", "encrypted_index", "thoughtSignature", "thought_signature",
		"b64_json", "file_data", "blob", "result", "bytes":
		return isBase64(value)
	}
	return false
}

// isStructure decides on a member for which noteValue was true. parent names the member that holds the object.
func (sh shape) isStructure(parent, name, value string) bool {
	inMessage := sh&message != 0 && sh&hasContent != 0
	inCall := sh&toolBlock != 0
	switch parent {
	case "function", "tool_calls", "function_call", "functionCall", "functionResponse", "function_response":
		inCall = true
	case "inlineData", "inline_data", "input_audio", "audio":
		sh |= mediaBlock
	}
	switch name {
	case "type", "role":
		return true
	case "id":
		return inCall || sh&reasoningBlock != 0
	case "name":
		// The name on a user's message is a person's.
		return inCall || inMessage && !has(value, digit)
	case "call_id", "tool_call_id", "tool_use_id":
		return inCall || inMessage
	case "signature", "encrypted_content", "encrypted_index":
		return sh&reasoningBlock != 0 || parent == "reasoningText"
	case "thoughtSignature", "thought_signature":
		return sh&hasContent != 0 || parent == "parts" || parent == "google"
	case "b64_json":
		return true
	case "bytes":
		return parent == "source"
	}
	return sh&(mediaBlock|reasoningBlock) != 0
}

// isBase64 takes the undecoded contents of a JSON string, in which some encoders escape a slash or wrap the lines.
func isBase64(s string) bool {
	for i := skip(s, 0, tokenish); i < len(s); i = skip(s, i, tokenish) {
		switch {
		case s[i] == '=' && !is(s, i+1, tokenish):
			i++
		case s[i] == '\\' && oneOf(s, i+1, "/nr"):
			i += len(`\/`)
		case hasPrefixFold(s[i:], `\u003d`), hasPrefixFold(s[i:], `\u002b`):
			i += len(`\u003d`)
		default:
			return false
		}
	}
	return true
}

// memberContext gives the name that says what a member holds. In {"phone": {"number": …}} that is the outer one, and
// in {"name": "DB_PASSWORD", "value": …} the value beside it.
func memberContext(object *container, name string) string {
	object.awaitsLabel = false
	switch name {
	case "value", "Value", "ParameterValue":
		object.awaitsLabel = object.label == ""
		return cmp.Or(object.label, object.name, name)
	case "number", "home", "work":
		return cmp.Or(object.name, name)
	}
	return name
}
