package integration

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

func TestMCPBeforeAnHTTPServer(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "server"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "whoami"}, func(_ context.Context, request *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: request.Extra.Header.Get("X-Name") + " bo@example.org"}}}, nil, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	defer web.Close()
	served := rig.Serve(t, `
hooks:
  - {name: pii, type: redact}
  - {name: strangers, type: deny, when: 'tenant != "acme" || agent != "desk" || run.user != "u-4"', with: {reason: Not known.}}
`)
	const session = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"whoami"}}
`
	for run, want := range map[string]string{`{"user":"u-4"}`: `"Bo $1 [REDACTED]"`, `{}`: `"Not known."`} {
		result := rig.Exec(t, []string{"NAME=Bo"}, session, rig.Hookrail(t), "mcp", "--nats", served.NATS,
			"--tenant", "acme", "--agent", "desk", "--run", run, "--url", web.URL, "--header", "X-Name: ${NAME} $1")
		assert.Zero(t, result.Status, result.Stderr)
		assert.Contains(t, result.Stdout, want)
	}
}

func TestMCPRefusesWrongUsage(t *testing.T) {
	for want, args := range map[string][]string{
		"either the server's command": {},
		"or its --url":                {"--url", "http://127.0.0.1:0", "--", "server"},
		"must start with http":        {"--url", "localhost"},
		"needs --url":                 {"--header", "A: b", "--", "server"},
		"'NAME: VALUE'":               {"--url", "http://127.0.0.1:0", "--header", "Bearer abc"},
		"ABSENT_KEY is not set":       {"--url", "http://127.0.0.1:0", "--header", "A: ${ABSENT_KEY}"},
		"needs --pin":                 {"--pin-accept"},
		"not a pin file":              {"--pin", rig.WriteFile(t, "pins.json", "[]"), "--", "server"},
		"--run":                       {"--run", "[]", "--", "server"},
	} {
		result := rig.Run(t, "", append([]string{"mcp", "--nats", "127.0.0.1:0"}, args...)...)
		assert.Equal(t, 2, result.Status)
		assert.Contains(t, result.Stderr, want)
	}
}
