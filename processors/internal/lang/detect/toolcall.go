package detect

import "strings"

// toolCallSigns is what an object's members say about whether it is a tool call, or a streamed part of one.
type toolCallSigns struct {
	typed             bool // its type is a tool call's
	mayBeTyped        bool // its type could be one that is not listed
	named, identified bool
	hasArguments      bool
}

const (
	// toolCallMembers hold tool calls. Names are compared without their case, hyphens and underscores.
	toolCallMembers wordList = " toolcall toolcalls toolcallchunks invalidtoolcalls statictoolcalls dynamictoolcalls" +
		" functioncall functioncalls tooluse executablecode "
	// toolCallTypes are parts of the types of tool calls and of their stream events, spelt in the same way.
	toolCallTypes = "toolcall tooluse toolinput toolinvocation toolapproval dynamictool functioncall inputjson argumentsdelta" +
		" mcpcall mcpapprovalrequest computercall shellcall applypatchcall searchcall codeinterpretercall codeexecutioncall imagegenerationcall"
)

// plainName makes one spelling of tool_call, tool-call and toolCall.
func plainName(name string) string {
	if len(name) > longestName {
		return ""
	}
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

func (c *toolCallSigns) noteName(name string) {
	c.hasArguments = c.hasArguments || wordList(" arguments args ").has(name)
}

// noteValue takes a string member. Empty ones say nothing, since SDKs write every member of a union.
func (c *toolCallSigns) noteValue(name, value string) {
	if value == "" {
		return
	}
	switch plainName(name) {
	case "type", "kind", "partkind", "partdeltakind":
		c.mayBeTyped = c.mayBeTyped || strings.HasSuffix(value, "_call") || strings.HasPrefix(value, "tool-")
		plain := plainName(value)
		for part := range strings.FieldsSeq(toolCallTypes) {
			c.typed = c.typed || strings.Contains(plain, part)
		}
	case "name", "toolname":
		c.named = true
	case "callid", "toolcallid", "tooluseid":
		c.identified = true
	}
}

// isToolCall decides at the end of an object or array. parent names the member that holds it.
func (c *toolCallSigns) isToolCall(parent string) bool {
	return c.typed || c.mayBeTyped && c.identified || c.named && c.hasArguments || toolCallMembers.has(plainName(parent))
}
