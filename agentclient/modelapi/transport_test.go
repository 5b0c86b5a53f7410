package modelapi_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/agentclient/modelapi"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/hooktest"
)

func TestWhatNoHookChangesKeepsItsBytes(t *testing.T) {
	hooks := hooktest.Serve(t, "hooks: [{name: keys, type: redact, with: {detect: [secrets]}}]")
	for api, path := range paths {
		for extension, stream := range map[string]string{".json": "false", ".sse": "true"} {
			body := "{ \"z\": 1187654321098765433,\n \"model\":\"m-1\", \"messages\": [\n\"<&> \\ud83d\", 12.0], " +
				`"stream_options":{"include_usage":true},"stream":` + stream + "}\n"
			s := newSetup(t, hooks, modelapi.Options{HoldStreams: true}, replying(200, fixture(t, api+extension)))
			got := s.post(path, body)
			assert.Equal(t, body, s.requests()[0].body)
			assert.Equal(t, fixture(t, api+extension), got.body)
			assert.Equal(t, "req-1", got.header.Get("X-Request-Id"))
		}
	}
}

func TestAValueSplitAtAnyPlaceIsMasked(t *testing.T) {
	const text = "write to bo@example.org now"
	hooks := hooktest.Serve(t, redacting)
	for api, path := range paths {
		for at := range len(text) + 1 {
			stream := strings.NewReplacer(`"write to bo@exam"`, `"`+text[:at]+`"`, `"ple.org now"`, `"`+text[at:]+`"`).Replace(fixture(t, api+".sse"))
			got := newSetup(t, hooks, modelapi.Options{HoldStreams: true}, replying(200, stream)).post(path, streaming)
			assert.Contains(t, got.body, `"write to [R] now"`)
			assert.NotRegexp(t, "exam|ple.org", got.body)
		}
	}
}

func TestALargePromptIsMaskedToItsEnd(t *testing.T) {
	if testing.Short() {
		t.Skip("a test of volume")
	}
	s := newSetup(t, hooktest.Serve(t, redacting), modelapi.Options{}, replying(200, `{}`))
	body := strings.Replace(plain, "I am", strings.Repeat("word ", 600_000), 1)
	require.Equal(t, 200, s.post(chatPath, body).status)
	assert.Equal(t, strings.Replace(body, "al@example.net", "[R]", 1), s.requests()[0].body)
}

func TestKeysPassThroughAndTheRunDoesNot(t *testing.T) {
	key := "sk-" + strings.Repeat("k", 30)
	events := make(chan bus.JSON, 2)
	hooks := serveHook(t, func(e *bus.Event) processors.Outcome {
		events <- must(e.EncodeData())
		return processors.Outcome{}
	})
	rejection := `{"error":{"message":"bad key ` + key + `"}}`
	s := newSetup(t, hooks, modelapi.Options{}, replying(401, rejection))
	req := s.newRequest("POST", chatPath, plain, "Authorization", "Bearer "+key, "Hookrail-Token", "tulip", modelapi.RunHeader, `{"user":"u-4"}`)
	got := s.do(req.WithContext(agentclient.WithRun(t.Context(), bus.Run{ID: "r-1", User: "nobody"})))

	assert.Equal(t, reply{401, got.header, rejection}, got)
	assert.Equal(t, "Bearer "+key, s.requests()[0].header.Get("Authorization"))
	for name := range s.requests()[0].header {
		assert.NotContains(t, name, "Hookrail")
	}
	assert.NotEmpty(t, req.Header.Get(modelapi.RunHeader), "the caller's request is left alone")
	for range 2 {
		event := string(<-events)
		assert.NotContains(t, event, key)
		assert.Contains(t, event, `"run":{"id":"r-1","user":"u-4"}`)
	}
	assert.Equal(t, hooks.Records(1)[0].CallID, got.header.Get("Hookrail-Call-Id"))
}

func TestTheRunHeaderAsClientsWriteIt(t *testing.T) {
	hooks := hooktest.Serve(t, redacting)
	s := newSetup(t, hooks, modelapi.Options{}, replying(200, `{}`))
	for i, run := range []string{`{"user":"José %41"}`, `{"user":"Jos\u00e9 %41"}`, "{\"user\":\"Jos\xe9 %41\"}", `%7B%22user%22%3A%22Jos%C3%A9%20%2541%22%7D`} {
		require.Equal(t, 200, s.post(chatPath, plain, modelapi.RunHeader, run).status, run)
		assert.Equal(t, "José %41", hooks.Records(2*i + 1)[2*i].Run.User)
	}
}

func TestBadRequestsNeverReachTheProvider(t *testing.T) {
	s := newSetup(t, hooktest.Serve(t, redacting), modelapi.Options{}, replying(200, `{}`))
	for _, run := range []string{`[]`, `{"user":1}`, `{"user":"a","user":"b"}`, `user=a`, `{"id":"` + strings.Repeat("x", 64<<10) + `"}`} {
		s.post(chatPath, plain, modelapi.RunHeader, run).isRefusal(t, 400, "invalid_request")
	}
	s.post(chatPath, plain, modelapi.RunHeader, `{}`, modelapi.RunHeader, `{}`).isRefusal(t, 400, "invalid_request")
	s.post(chatPath, `{"model":"m","Messages":[]}`).isRefusal(t, 400, "invalid_request")
	s.post(chatPath, plain, "Content-Encoding", "br").isRefusal(t, 400, "invalid_request")
	s.post(chatPath, plain, "Content-Encoding", "gzip").isRefusal(t, 400, "invalid_request")
	huge := strings.Repeat(" ", bus.MaxEventBytes) + plain
	s.post(chatPath, huge).isRefusal(t, 413, "too_large")
	s.post(chatPath, gzipped(huge), "Content-Encoding", "gzip").isRefusal(t, 413, "too_large")
	assert.Empty(t, s.requests())
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := must(gzip.NewWriterLevel(&out, gzip.BestSpeed))
	must(io.WriteString(w, text))
	_ = w.Close()
	return out.String()
}

func TestCompressedBodiesAreChecked(t *testing.T) {
	hooks := hooktest.Serve(t, redacting)
	zstded := func(text string) string { return string(must(zstd.NewWriter(nil)).EncodeAll([]byte(text), nil)) }
	for encoding, compress := range map[string]func(string) string{"gzip": gzipped, "zstd": zstded} {
		s := newSetup(t, hooks, modelapi.Options{}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", encoding)
			_, _ = io.WriteString(w, compress(fixture(t, "chat.json")))
		})
		got := s.post(chatPath, compress(plain), "Content-Encoding", encoding, "Accept-Encoding", "br")
		assert.Contains(t, s.requests()[0].body, "I am [R]")
		assert.Equal(t, "gzip", s.requests()[0].header.Get("Accept-Encoding"))
		assert.Contains(t, got.body, "write to [R] now")
		assert.Empty(t, s.requests()[0].header.Get("Content-Encoding")+got.header.Get("Content-Encoding"))
	}
}

func TestOnlyCheckedOrHarmlessRequestsPass(t *testing.T) {
	hooks := hooktest.Serve(t, redacting)
	s := newSetup(t, hooks, modelapi.Options{Unchecked: []string{"/embeddings", "/files/*"}}, replying(200, `{}`))
	for _, path := range []string{
		chatPath + "/", "/v1/Chat/Completions", "/v1/chat/%63ompletions", "/v1/chat%2Fcompletions", "/v1//chat/completions",
		"/v1/chat/completions/.", "/v1/chat/completions;/embeddings", "/v1/chat/completions%3F/embeddings", "/v1/files/..%2Fresponses",
		"/v1/files/%252e%252e%252fresponses", "/V1/MESSAGES", "/v1/completions", "/v1/batches", "/v1/messages/batches", "/v1/threads/t/messages",
		"/v1/conversations", "/v1/files", "/v1/models", "/v1beta/models/g:generateContent", "/v1/myembeddings", "",
	} {
		s.post(path, plain).isRefusal(t, 403, "not_covered")
	}
	for _, req := range []*http.Request{
		s.newRequest("PUT", chatPath, plain), s.newRequest("GET", "/v1/models", plain), s.newRequest("GET", "/v1/responses/resp_1", ""),
		s.newRequest("GET", "/v1/models/../responses", ""),
		s.newRequest("GET", "/v1/models", "", "Upgrade", "websocket"), s.newRequest("POST", "/v1/responses", `{"model":"m","background":true}`),
	} {
		s.do(req).isRefusal(t, 403, "not_covered")
	}
	require.Empty(t, s.requests())

	for _, path := range []string{"/v1/models?limit=5", "/v1/models/ft:M-1.5", "/v1/models/meta%2Fllama", "/openai/v1/files/f-1"} {
		assert.Equal(t, 200, s.do(s.newRequest("GET", path, "")).status, path)
	}
	s.post("/v1/embeddings", plain, modelapi.RunHeader, `{}`)
	assert.Equal(t, plain, s.requests()[4].body)
	assert.Empty(t, s.requests()[4].header.Get(modelapi.RunHeader))

	for _, pattern := range []string{"embeddings", "/files/", "/[", ""} {
		_, err := modelapi.NewTransport(hooks.Client, modelapi.Options{Unchecked: []string{pattern}})
		assert.ErrorContains(t, err, "not a pattern")
	}
}

func TestUncheckedNeverCoversACallThatCanBeChecked(t *testing.T) {
	s := newSetup(t, hooktest.Serve(t, redacting), modelapi.Options{Unchecked: []string{"/*"}}, replying(200, `{}`))
	for i, path := range []string{
		"/v1/responses", "/v1/responses/compact", "/v1/responses/input_tokens", "/v1/messages?beta=true", "/v1/messages/count_tokens",
		"/openai/deployments/M-1/chat/completions?api-version=1",
	} {
		assert.Equal(t, 200, s.post(path, plain).status)
		assert.Contains(t, s.requests()[i].body, "I am [R]")
	}
	s.post("/v1/Responses", plain).isRefusal(t, 403, "not_covered")
	assert.Equal(t, 200, s.post("/v1/responses", `{"model":"m","background":true}`).status)
}

func TestCountingTokensIsFree(t *testing.T) {
	hooks := hooktest.Serve(t, redacting)
	got := newSetup(t, hooks, modelapi.Options{}, replying(200, `{"input_tokens":9}`)).post("/v1/messages/count_tokens", plain)
	assert.JSONEq(t, `{"input_tokens":9}`, got.body)
	assert.Equal(t, &bus.Usage{}, hooks.Records(2)[1].Result.Usage)
}

func TestVerdictsAfterTheCall(t *testing.T) {
	var outcome atomic.Pointer[processors.Outcome]
	hooks := serveHook(t, func(e *bus.Event) processors.Outcome {
		if e.Point == bus.AfterModel {
			return *outcome.Load()
		}
		return processors.Outcome{}
	})
	for api, path := range paths {
		s := newSetup(t, hooks, modelapi.Options{}, replying(200, fixture(t, api+".sse")))
		post := func(o processors.Outcome) reply {
			outcome.Store(&o)
			got := s.post(path, streaming)
			assert.NotContains(t, got.body, "exam")
			return got
		}
		got := post(processors.Deny("Not that."))
		got.isRefusal(t, 403, "policy")
		assert.Contains(t, got.body, "Not that. The call did run")
		assert.Contains(t, post(processors.Answer(bus.String("Instead."))).body, `"Instead."`)
		assert.Contains(t, post(processors.Outcome{Changes: processors.Changes{Output: bus.String("Set.")}}).body, `"Set."`)
		post(processors.Outcome{Changes: processors.Changes{Output: bus.JSON(`[1]`)}}).isRefusal(t, 403, "hook_error")
	}
}

func TestAPromptThatCannotBeSentIsDenied(t *testing.T) {
	hooks := serveHook(t, func(e *bus.Event) (o processors.Outcome) {
		if e.Point == bus.BeforeModel {
			o.Changes.Prompt = bus.String("text")
		}
		return o
	})
	s := newSetup(t, hooks, modelapi.Options{}, replying(200, `{}`))
	s.post(chatPath, plain).isRefusal(t, 403, "hook_error")
	assert.Empty(t, s.requests())
	assert.Contains(t, hooks.Records(2)[1].Result.Error, "cannot be sent")
}

func TestWithNoWorkerTheCallIsDenied(t *testing.T) {
	hooks := hooktest.Serve(t, redacting)
	hooks.Client = must(agentclient.New(hooks.Conn, agentclient.Options{Tenant: "acme", Agent: "bot", Timeout: 1e8}))
	require.NoError(t, hooks.Worker.Drain(t.Context()))
	s := newSetup(t, hooks, modelapi.Options{}, replying(200, `{}`))
	s.post(chatPath, plain).isRefusal(t, 403, "unreachable")
	assert.Empty(t, s.requests())
}
