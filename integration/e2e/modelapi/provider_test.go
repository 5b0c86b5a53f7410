package modelapi

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient/modelapi"
	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/hooktest"
)

// provider is a mock of both providers. Each reply uses 42 tokens, and holds an address in its text and in a tool call.
type provider struct {
	*httptest.Server

	mu       sync.Mutex
	received []received
}

type received struct {
	path   string
	header http.Header
	body   string
}

func fixture(t testing.TB, r *http.Request, body string) (contentType, text string) {
	name := strings.Replace(path.Base(r.URL.Path), "completions", "chat", 1)
	contentType, extension := "application/json", ".json"
	if strings.Contains(body, `"stream":true`) {
		contentType, extension = "text/event-stream", ".sse"
	}
	raw, err := os.ReadFile("../../../agentclient/modelapi/internal/wire/testdata/" + name + extension)
	assert.NoError(t, err)
	return contentType, string(raw)
}

// startProvider hands each reply to send, or sends it whole if send is nil.
func startProvider(t testing.TB, send func(w http.ResponseWriter, r *http.Request, reply string)) *provider {
	t.Helper()
	p := &provider{}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		p.mu.Lock()
		p.received = append(p.received, received{r.URL.Path, r.Header, string(body)})
		p.mu.Unlock()
		contentType, reply := "application/json", `{"object":"list","data":[{"id":"m-1"}]}`
		if r.Method == http.MethodPost {
			contentType, reply = fixture(t, r, string(body))
		}
		w.Header().Set("Content-Type", contentType)
		if send != nil {
			send(w, r, reply)
			return
		}
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(p.Close)
	return p
}

// take returns the requests since it was last called.
func (p *provider) take() []received {
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := p.received
	p.received = nil
	return taken
}

// target is where an SDK is pointed.
type target struct {
	url    string
	client *http.Client
}

func startProxy(t testing.TB, hooks *hooktest.Server, upstream string, args ...string) (target, *rig.Process) {
	t.Helper()
	own := []string{"proxy", "--nats", hooks.URL, "--http", "127.0.0.1:0", "--upstream", upstream, "--tenant", "acme", "--timeout", "1m"}
	process := rig.Start(t, nil, rig.Hookrail(t), append(own, args...)...)
	return target{process.Await(`msg=ready http=(\S+)`)[1], &http.Client{}}, process
}

// eachRoute runs a test through the transport and through the built binary's proxy.
func eachRoute(t *testing.T, config string, test func(t *testing.T, hooks *hooktest.Server, route func(*provider) target)) {
	t.Run("transport", func(t *testing.T) {
		hooks := hooktest.Serve(t, config)
		test(t, hooks, func(p *provider) target {
			transport, err := modelapi.NewTransport(hooks.Client, modelapi.Options{})
			require.NoError(t, err)
			t.Cleanup(transport.Wait)
			return target{p.URL, &http.Client{Transport: transport}}
		})
	})
	t.Run("proxy", func(t *testing.T) {
		hooks := hooktest.Serve(t, config)
		test(t, hooks, func(p *provider) target {
			to, _ := startProxy(t, hooks, p.URL)
			return to
		})
	})
}
