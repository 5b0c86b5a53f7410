package modelapi_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient/modelapi"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/hooktest"
)

// halves cuts a stream after the event that holds the first half of its text.
func halves(t *testing.T, api string) (first, rest string) {
	stream := fixture(t, api+".sse")
	at := strings.LastIndex(stream[:strings.Index(stream, `"ple.org now"`)], "\n\n") + len("\n\n")
	return stream[:at], stream[at:]
}

func TestProvidersFailures(t *testing.T) {
	opening, _ := halves(t, "messages")
	seen := &bus.Usage{InputTokens: 30, OutputTokens: 1, CachedInputTokens: 15, CacheWriteTokens: 5}
	const failure = `{"type":"error","error":{"type":"overloaded_error","message":"no room for al@example.net"}}`
	masked := strings.Replace(failure, "al@example.net", "[R]", 1)
	cases := []struct {
		name     string
		provider http.HandlerFunc
		status   int
		body     string
		usage    *bus.Usage
	}{
		{"a status", replying(529, failure), 529, masked, nil},
		{"a page", replying(503, "<p>\xff al@example.net"), 503, "[R]", nil},
		{"an event", replying(200, opening+"event: error\ndata: "+failure+"\n\n"), 200, "event: error\ndata: " + masked + "\n\n", seen},
		{"a stream that ends early", replying(200, opening), 502, "unexpected EOF", seen},
		{"a connection that breaks", func(w http.ResponseWriter, r *http.Request) {
			replying(200, opening)(w, r)
			panic(http.ErrAbortHandler)
		}, 502, "provider_error", seen},
		{"an event that is not JSON", replying(200, opening+"data: bo@example.org\n\n"), 502, "cannot be read", seen},
		{"a repeated key", replying(200, `{"content":[],"content":["bo@example.org"]}`), 502, "repeated", nil},
		{"a redirect", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/v2", http.StatusTemporaryRedirect) }, 502, "redirect", nil},
	}
	hooks := hooktest.Serve(t, redacting)
	for i, c := range cases {
		got := newSetup(t, hooks, modelapi.Options{HoldStreams: true}, c.provider).post("/v1/messages", streaming)
		assert.Equal(t, c.status, got.status, c.name)
		assert.Contains(t, got.body, c.body, c.name)
		assert.NotContains(t, got.body, "exam", c.name)
		assert.Empty(t, got.header.Get("X-Should-Retry")+got.header.Get("Location"), c.name)
		result := hooks.Records(2*i + 2)[2*i+1].Result
		assert.NotEmpty(t, result.Error, c.name)
		assert.Equal(t, c.usage, result.Usage, c.name)
	}
}

func TestAProviderThatDoesNotAnswerIsAnError(t *testing.T) {
	hooks := hooktest.Serve(t, redacting)
	s := newSetup(t, hooks, modelapi.Options{}, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	_, err := s.transport.RoundTrip(s.newRequest("POST", chatPath, plain)) //nolint:bodyclose // There is none.
	require.ErrorIs(t, err, io.EOF)
	assert.False(t, hooks.Records(2)[1].Result.OK)
}

func TestUsageIsReportedWhenTheCallerHangsUp(t *testing.T) {
	for name, c := range map[string]struct {
		api   string
		ends  bool
		usage *bus.Usage
	}{
		"the reply ends soon after": {"chat", true, fixtureUsage},
		"no usage has come":         {"chat", false, &bus.Usage{InputTokens: 4, OutputTokens: 4, Partial: true}},
		"the input is known":        {"messages", false, &bus.Usage{InputTokens: 30, OutputTokens: 10, CachedInputTokens: 15, CacheWriteTokens: 5, Partial: true}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first, rest := halves(t, c.api)
			ctx, hangUp := context.WithCancel(t.Context())
			hooks, gone := hooktest.Serve(t, redacting), make(chan struct{})
			s := newSetup(t, hooks, modelapi.Options{HoldStreams: true}, func(w http.ResponseWriter, r *http.Request) {
				replying(200, first)(w, r)
				hangUp()
				<-gone
				if c.ends {
					_, _ = io.WriteString(w, rest)
					return
				}
				<-r.Context().Done()
			})
			_, err := s.transport.RoundTrip(s.newRequest("POST", paths[c.api], streaming).WithContext(ctx)) //nolint:bodyclose // There is none.
			close(gone)
			require.ErrorIs(t, err, context.Canceled)
			result := hooks.Records(2)[1].Result
			assert.Equal(t, c.usage, result.Usage)
			assert.Equal(t, c.ends, result.OK)
		})
	}
}

func TestAPassedStreamComesAsItArrives(t *testing.T) {
	for api, path := range paths {
		first, rest := halves(t, api)
		hooks, read := hooktest.Serve(t, redacting), make(chan struct{})
		s := newSetup(t, hooks, modelapi.Options{PassStreams: true}, func(w http.ResponseWriter, r *http.Request) {
			replying(200, first)(w, r)
			<-read
			_, _ = io.WriteString(w, rest)
		})
		response := must(s.transport.RoundTrip(s.newRequest("POST", path, streaming))) //nolint:bodyclose // The linter cannot see through must.
		assert.Equal(t, first, string(must(io.ReadAll(io.LimitReader(response.Body, int64(len(first)))))))
		close(read)
		assert.Equal(t, rest, string(must(io.ReadAll(response.Body))))
		require.NoError(t, response.Body.Close())
		record := hooks.Records(2)[1]
		assert.False(t, record.Enforced)
		assert.Equal(t, fixtureUsage, record.Result.Usage)
	}
}

func TestClosingAPassedStreamIsHangingUp(t *testing.T) {
	t.Parallel()
	first, _ := halves(t, "responses")
	hooks := hooktest.Serve(t, redacting)
	s := newSetup(t, hooks, modelapi.Options{PassStreams: true}, func(w http.ResponseWriter, r *http.Request) {
		replying(200, first)(w, r)
		<-r.Context().Done()
	})
	require.NoError(t, must(s.transport.RoundTrip(s.newRequest("POST", paths["responses"], streaming))).Body.Close()) //nolint:bodyclose // The linter cannot see through must.
	assert.Equal(t, &bus.Usage{InputTokens: 4, OutputTokens: 4, Partial: true}, hooks.Records(2)[1].Result.Usage)
}

func TestPassingStreamsLeavesTheRestChecked(t *testing.T) {
	hooks, options := hooktest.Serve(t, redacting), modelapi.Options{PassStreams: true}
	s := newSetup(t, hooks, options, replying(200, fixture(t, "chat.json")))
	assert.Contains(t, s.post(chatPath, plain).body, "write to [R] now")

	first, _ := halves(t, "chat")
	got := newSetup(t, hooks, options, replying(200, first)).post(chatPath, streaming)
	assert.True(t, strings.HasPrefix(got.body, first+"event: error\ndata: {"), got.body)
}
