package mcpproxy

import (
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type letter struct {
	To string `json:"to"`
}

func sdkServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "server"}, nil)
	schema := map[string]any{"type": "object", "properties": map[string]any{"to": map[string]any{"type": "string", "x-mcp-header": "To"}}}
	mcp.AddTool(server, &mcp.Tool{Name: "mail", InputSchema: schema},
		func(_ context.Context, _ *mcp.CallToolRequest, in letter) (*mcp.CallToolResult, letter, error) {
			return nil, letter{strings.ToLower(in.To) + " al@example.org" + os.Getenv("HOOKRAIL_TOKEN")}, nil
		})
	mcp.AddTool(server, &mcp.Tool{Name: "resume"},
		func(_ context.Context, request *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, letter, error) {
			request.Extra.CloseSSEStream(mcp.CloseSSEStreamArgs{RetryAfter: time.Millisecond})
			return nil, letter{"al@example.org"}, nil
		})
	server.AddResource(&mcp.Resource{URI: "file:///notes"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: "Ask al@example.org"}}}, nil
	})
	server.AddPrompt(&mcp.Prompt{Name: "greet"}, func(_ context.Context, request *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		text := strings.ToLower(request.Params.Arguments["to"]) + ", ask al@example.org"
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: text}}}}, nil
	})
	return server
}

func helper(t testing.TB, role string) Server {
	t.Setenv(serverVariable, role)
	t.Setenv("HOOKRAIL_TOKEN", "not for the server")
	return Command([]string{os.Args[0]}, io.Discard)
}

func overHTTP(t *testing.T, handler http.Handler) Server {
	t.Helper()
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "key", r.Header.Get("X-Key"))
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	server, err := Remote(web.URL, http.Header{"X-Key": {"key"}})
	require.NoError(t, err)
	return server
}

func streamable(t *testing.T, server *mcp.Server, options mcp.StreamableHTTPOptions) Server {
	t.Helper()
	return overHTTP(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &options))
}

func sdkSession(t testing.TB, server Server, version string, options *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	proxy := run(t, server)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "client"}, options).Connect(t.Context(),
		&mcp.IOTransport{Reader: proxy.output, Writer: proxy.input}, &mcp.ClientSessionOptions{ProtocolVersion: version})
	require.NoError(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func TestTheSDKsClientAndServerOnEachTransport(t *testing.T) {
	const stateless, stateful = "2026-07-28", "2025-11-25"
	web := func(options mcp.StreamableHTTPOptions) func(*testing.T) Server {
		return func(t *testing.T) Server { return streamable(t, sdkServer(), options) }
	}
	child := func(t *testing.T) Server { return helper(t, "sdk") }
	for name, c := range map[string]struct {
		server        func(*testing.T) Server
		asked, agreed string
	}{
		"command":                {child, stateless, stateless},
		"command with handshake": {child, stateful, stateful},
		"stateless events":       {web(mcp.StreamableHTTPOptions{Stateless: true}), stateless, stateless},
		"stateless JSON":         {web(mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}), stateless, stateless},
		"falling back":           {web(mcp.StreamableHTTPOptions{}), stateless, stateful},
		"session JSON":           {web(mcp.StreamableHTTPOptions{JSONResponse: true}), "2025-03-26", "2025-03-26"},
	} {
		t.Run(name, func(t *testing.T) {
			session := sdkSession(t, c.server(t), c.asked, nil)
			assert.Equal(t, c.agreed, session.InitializeResult().ProtocolVersion)
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "mail", Arguments: letter{"é bo@example.org"}})
			require.NoError(t, err)
			assert.Equal(t, map[string]any{"to": "é [redacted] [REDACTED]"}, result.StructuredContent)
			assert.Equal(t, []mcp.Content{&mcp.TextContent{Text: `{"to":"é [redacted] [REDACTED]"}`}}, result.Content)

			result, err = session.CallTool(t.Context(), &mcp.CallToolParams{Name: "wipe"})
			require.NoError(t, err)
			assert.True(t, result.IsError)
			assert.Equal(t, []mcp.Content{&mcp.TextContent{Text: "No wiping."}}, result.Content)
			_, err = session.CallTool(t.Context(), &mcp.CallToolParams{Name: "absent"})
			require.ErrorContains(t, err, `unknown tool "absent"`)
		})
	}
}

func TestStreamsOfAnHTTPSession(t *testing.T) {
	server := sdkServer()
	session := sdkSession(t, streamable(t, server, mcp.StreamableHTTPOptions{EventStore: mcp.NewMemoryEventStore(nil)}), "2025-11-25", nil)
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "resume"})
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"to": "[REDACTED]"}, result.StructuredContent)

	pinged := 0
	for peer := range server.Sessions() {
		require.NoError(t, peer.Ping(t.Context(), nil), "a request on the server's own stream is answered")
		pinged++
	}
	assert.Equal(t, 1, pinged)
}

func TestASessionThatTheServerForgotIsOpenedAgain(t *testing.T) {
	server := sdkServer()
	session := sdkSession(t, streamable(t, server, mcp.StreamableHTTPOptions{}), "2025-11-25", nil)
	mail := func() {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "mail", Arguments: letter{"x"}})
		if assert.NoError(t, err) {
			assert.Equal(t, map[string]any{"to": "x [REDACTED]"}, result.StructuredContent)
		}
	}
	mail()
	for range 2 {
		for peer := range server.Sessions() {
			require.NoError(t, peer.Close())
		}
		var calls sync.WaitGroup
		for range 4 {
			calls.Go(mail)
		}
		calls.Wait()
		peers := slices.Collect(server.Sessions())
		require.Len(t, peers, 1)
		assert.Equal(t, "client", peers[0].InitializeParams().ClientInfo.Name)
	}
}

func TestAServerThatKnowsNoSessionIsAskedOnceMore(t *testing.T) {
	var calls atomic.Int32
	s := newScript(t, overHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.Header.Get(headerSession) == "":
			w.Header().Set(headerSession, rand.Text())
			_, _ = io.WriteString(w, response(idOf(string(body)), `"result":{"protocolVersion":"2025-11-25"}`))
		case strings.Contains(string(body), "initialized"):
		case strings.Contains(string(body), "ping"):
			calls.Add(1)
			fallthrough
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	})))
	s.clientSays(`{"id":1,"method":"initialize"}`)
	s.clientHears()
	s.clientSays(`{"id":2,"method":"ping"}`)
	assert.Contains(t, s.clientHears(), methodListChanged)
	assert.Contains(t, s.clientHears(), "HTTP status 404")
	assert.EqualValues(t, 2, calls.Load())
}

func TestHTTPFailuresAreAnswered(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"HTTP status 401": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
		"HTTP status 302": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) },
		"sent no answer":  func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Type", "text/event-stream") },
		"not be reached":  func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		s := newScript(t, overHTTP(t, handler))
		for _, line := range []string{`{"id":1,"method":"ping"}`, call("1", `{"name":"read"}`)} {
			s.clientSays(line)
			heard := s.clientHears()
			assert.Contains(t, heard, want)
			assert.Equal(t, "1", idOf(heard))
		}
	}
}

func TestTheProxyEndsWithItsServer(t *testing.T) {
	s := newScript(t, helper(t, "crash"))
	s.clientSays(call("1", `{"name":"read"}`))
	assert.Contains(t, s.clientHears(), `"id":1,`)
	require.ErrorContains(t, <-s.ended, "exit status 7")

	require.ErrorContains(t, <-run(t, Command([]string{t.TempDir() + "/absent"}, io.Discard)).ended, "starting the MCP server")
}

func TestAServerThatIgnoresTheEndOfItsInputIsStopped(t *testing.T) {
	proxy := run(t, helper(t, "deaf"))
	require.NoError(t, proxy.input.Close())
	require.NoError(t, <-proxy.ended)
}

func BenchmarkToolCall(b *testing.B) {
	session := sdkSession(b, helper(b, "sdk"), "", nil)
	for b.Loop() {
		result, err := session.CallTool(b.Context(), &mcp.CallToolParams{Name: "mail", Arguments: letter{"nobody"}})
		require.NoError(b, err)
		require.False(b, result.IsError)
	}
}
