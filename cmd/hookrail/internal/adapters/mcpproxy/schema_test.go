package mcpproxy

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

func TestAMaskedResultThatBreaksItsSchemaComesAsText(t *testing.T) {
	s := newScript(t)
	for _, c := range []struct {
		schema, value string
		fits          bool
	}{
		{`{"type":"string"}`, `"bo@example.org"`, true},
		{`{"type":"string","format":"email"}`, `"bo@example.org"`, false},
		{`{"anyOf":[{"$ref":"#/$defs/email"},{"type":"null"}]}`, `"bo@example.org"`, false},
		{`{"pattern":"^(?!x).*@"}`, `"bo@example.org"`, false},
		{`{"type":"number"}`, `4111111111111111`, false},
		{`{"properties":{"format":{"format":"date"}}}`, `{"format":"2026-01-02","to":"bo@example.org"}`, true},
	} {
		s.clientSays(`{"id":0,"method":"tools/list"}`)
		s.serverAnswers(`"result":{"tools":[{"name":"t","outputSchema":{"$defs":{"email":{"format":"email"}},"properties":{"card":` + c.schema + `}}}]}`)
		s.clientHears()
		s.clientSays(call("1", `{"name":"t"}`))
		s.serverAnswers(`"result":{"content":[],"structuredContent":{"card":` + c.value + `,"n":7}}`)
		heard := bus.JSON(s.clientHears())
		assert.Contains(t, string(heard), "[REDACTED]", c)
		assert.Equal(t, c.fits, rawjson.Get(heard, "result", "structuredContent") != nil, c)
		assert.Equal(t, c.fits, rawjson.Get(heard, "result", "isError") == nil, c)
		if !c.fits {
			assert.Contains(t, string(heard), "The call did run")
			assert.Equal(t, `{"card":"[REDACTED]","n":7}`, bus.Text(rawjson.Get(heard, "result", "content", "1", "text")))
		}
	}
}

func TestChangedArgumentsMustFitTheInputSchema(t *testing.T) {
	s := newScript(t)
	for _, c := range []struct {
		schema, to string
		sent       bool
	}{
		{`{"type":"string","maxLength":10}`, `"bo@example.org"`, true},
		{`{"pattern":"^(?!x)"}`, `"bo@example.org"`, true},
		{`{"pattern":"@"}`, `"bo@example.org"`, false},
		{`{"enum":["bo@example.org"]}`, `"bo@example.org"`, false},
		{`{"$ref":"other.json"}`, `"bo@example.org"`, false},
		{`{"pattern":"@"}`, `"unchanged, so for the server to judge"`, true},
	} {
		s.clientSays(`{"id":0,"method":"tools/list"}`)
		s.serverAnswers(`"result":{"tools":[{"name":"mail","inputSchema":{"$schema":"http://json-schema.org/draft-07/schema#","properties":{"to":` + c.schema + `}}}]}`)
		s.clientHears()
		s.clientSays(call("1", `{"name":"mail","arguments":{"to":`+c.to+`}}`))
		if c.sent {
			s.serverAnswers(says("sent"))
			assert.Contains(t, s.clientHears(), "sent", c)
		} else {
			assert.Contains(t, s.clientHears(), "input schema", c)
			s.nothingPassed()
		}
	}
}
