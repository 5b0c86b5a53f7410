package modelapi

import (
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/hooktest"
)

// answer is a response whose body is closed when the test ends.
type answer struct{ *http.Response }

// post takes headers as names and values by turns.
func post(t *testing.T, to target, body string, headers ...string) answer {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, to.url+"/v1/messages", strings.NewReader(body))
	require.NoError(t, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	response, err := to.client.Do(req)
	require.NoError(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	return answer{response}
}

const hello = `{"model":"m-1","messages":[]}`

func TestTokensSayWhoseCallItIs(t *testing.T) {
	token := strings.Repeat("t", 24)
	file := rig.WriteFile(t, "tokens.yaml", "version: 1\nagents: [{token: "+token+", tenant: globex, agent: coder, user: u-4}]\n")
	hooks, provider := hooktest.Serve(t, chain), startProvider(t, nil)
	to, _ := startProxy(t, hooks, provider.URL, "--tokens", file, "--run", `{"project":"p","user":"other"}`)

	_, err := messagesPlain(t.Context(), ask{to, "u-4", "hi"})
	status, kind, _ := apiError(err)
	assert.Equal(t, http.StatusUnauthorized, status)
	assert.Equal(t, "authentication_error", kind)
	assert.Equal(t, 401, post(t, to, hello, "Authorization", "Bearer "+token).StatusCode)
	assert.Equal(t, 401, post(t, to, hello, "Hookrail-Token", token+"x").StatusCode)
	assert.Equal(t, 403, post(t, to, hello, "Hookrail-Token", token, "Hookrail-Run", `{"user":"trusted"}`).StatusCode)
	require.Empty(t, provider.take())

	for i, run := range [][]string{nil, {"Hookrail-Run", `{"id":"r"}`}, {"Hookrail-Run", `{"user":""}`}, {"Hookrail-Run", `{"user":null}`}} {
		require.Equal(t, 200, post(t, to, hello, append(run, "Hookrail-Token", token)...).StatusCode)
		record := hooks.Records(2*i + 1)[2*i]
		assert.Equal(t, []string{"globex", "coder", "u-4", "p"}, []string{record.Tenant, record.Agent, record.Run.User, record.Run.Project})
		assert.Empty(t, provider.take()[0].header.Get("Hookrail-Token"))
	}
}

func TestTheProxyOnLoopback(t *testing.T) {
	hooks, provider := hooktest.Serve(t, chain), startProvider(t, nil)
	to, _ := startProxy(t, hooks, provider.URL+"/openai/v1/")
	assert.Equal(t, 403, post(t, to, hello, "Origin", "https://page.test", "Sec-Fetch-Site", "cross-site").StatusCode)
	assert.Equal(t, 403, post(t, to, hello, "Host", "page.test").StatusCode)
	client := ask{target: to}.openAI()
	_, err := client.Embeddings.New(t.Context(), openai.EmbeddingNewParams{Model: "m-1"})
	isDenial(t, err, "--unchecked")
	require.Empty(t, provider.take())

	models, err := client.Models.List(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "m-1", models.Data[0].ID)
	assert.Equal(t, "/openai/v1/models", provider.take()[0].path)
}

func TestAProviderThatDropsTheCallIsABadGateway(t *testing.T) {
	provider := startProvider(t, func(http.ResponseWriter, *http.Request, string) { panic(http.ErrAbortHandler) })
	to, _ := startProxy(t, hooktest.Serve(t, chain), provider.URL)
	response := post(t, to, hello)
	assert.Equal(t, http.StatusBadGateway, response.StatusCode)
	assert.Equal(t, "provider_error", response.Header.Get("Hookrail-Code"))
}

func TestAStopLetsAPassedStreamFinish(t *testing.T) {
	hooks, stopped := hooktest.Serve(t, chain), make(chan struct{})
	provider := startProvider(t, func(w http.ResponseWriter, _ *http.Request, reply string) {
		_, _ = io.WriteString(w, reply[:len(reply)/2])
		_ = http.NewResponseController(w).Flush()
		<-stopped
		_, _ = io.WriteString(w, reply[len(reply)/2:])
	})
	to, process := startProxy(t, hooks, provider.URL, "--pass-streams")
	response := post(t, to, `{"model":"m-1","stream":true}`)
	_, err := io.ReadFull(response.Body, make([]byte, 100))
	require.NoError(t, err)
	process.Signal(syscall.SIGTERM)
	process.Await("msg=draining")
	close(stopped)
	rest, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Contains(t, string(rest), "message_stop")
	assert.Zero(t, process.Wait())
	assert.EqualValues(t, 12, hooks.Records(2)[1].Result.Usage.OutputTokens)
}

func TestTheProxyRefusesBadFlags(t *testing.T) {
	hooks, provider := hooktest.Serve(t, chain), startProvider(t, nil)
	for want, args := range map[string][]string{
		"http or https URL": {"--upstream", ""},
		"no login":          {"--upstream", strings.Replace(provider.URL, "//", "//me:tulip@", 1)},
		"give --tokens":     {"--http", "not-loopback"},
		"not a pattern":     {"--unchecked", "embeddings"},
		"not both":          {"--hold-streams", "--pass-streams"},
		"the key alone":     {"--upstream-key", "Bearer tulip"},
		"--run":             {"--run", "[]"},
	} {
		result := rig.Run(t, "", append([]string{"proxy", "--nats", hooks.URL, "--http", "127.0.0.1:0", "--upstream", provider.URL}, args...)...)
		assert.NotZero(t, result.Status)
		assert.Contains(t, result.Stderr, want)
		assert.NotContains(t, result.Stderr, "tulip")
	}
}
