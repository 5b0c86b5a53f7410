package mcpproxy

import (
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestResourcesAndPromptsPassTheChain(t *testing.T) {
	for _, version := range []string{"2025-11-25", "2026-07-28"} {
		session := sdkSession(t, helper(t, "sdk"), version, nil)
		read := func(uri string) (string, error) {
			result, err := session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: uri})
			if err != nil {
				return "", err
			}
			assert.Equal(t, uri, result.Contents[0].URI)
			return result.Contents[0].Text, nil
		}
		for uri, want := range map[string]string{"file:///notes": "Ask [REDACTED]", "file:///canned": "From a hook."} {
			text, err := read(uri)
			require.NoError(t, err)
			assert.Equal(t, want, text)
		}
		_, err := read("file:///%2Eenv")
		require.ErrorContains(t, err, "Not that file.")

		prompt, err := session.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "greet", Arguments: map[string]string{"to": "bo@example.org"}})
		require.NoError(t, err)
		assert.Equal(t, &mcp.TextContent{Text: "[redacted], ask [REDACTED]"}, prompt.Messages[0].Content)
	}
}

func TestAReadCannotGoRoundTheChain(t *testing.T) {
	s := newScript(t)
	for line, want := range map[string]string{
		`[{"id":1,"method":"resources/read","params":{"uri":"file:///.env"}}]`:          "Not that file.",
		`{"id":1,"method":"Resources/Read","params":{"uri":"file:///.env"}}`:            "Not that file.",
		`{"id":1,"method":"resources/read","params":{"uri":"a:","URI":"file:///.env"}}`: "spelt another way",
		`{"id":1,"method":"prompts/get","params":{"name":["greet"]}}`:                   "with a name",
	} {
		s.clientSays(line)
		assert.Contains(t, s.clientHears(), want)
	}
	s.nothingPassed()
}
