package console

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/web/access"
	"github.com/hookrail/hookrail/processors/hooktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	agentToken    = strings.Repeat("agent", 4)
	operatorToken = strings.Repeat("operator", 3)
)

type fixture struct {
	*hooktest.Server
	t       *testing.T
	console *Console
	mux     *http.ServeMux
}

func loadTokens(t *testing.T, operators string) *access.Tokens {
	path := filepath.Join(t.TempDir(), "tokens.yaml")
	require.NoError(t, os.WriteFile(path, []byte("version: 1\nagents: [{tenant: acme, token: "+agentToken+"}]\n"+operators), 0o600))
	tokens, err := access.Load(path)
	require.NoError(t, err)
	return tokens
}

func serve(t *testing.T, config string) *fixture {
	f := &fixture{Server: hooktest.Serve(t, config), t: t}
	f.mount(loadTokens(t, "operators: [{name: dana, token: "+operatorToken+"}]"), "127.0.0.1:8080")
	return f
}

func (f *fixture) mount(tokens *access.Tokens, address string) {
	var err error
	f.console, err = New(f.Conn, tokens, address, "")
	require.NoError(f.t, err)
	f.mux = http.NewServeMux()
	f.console.Mount(f.mux)
}

// send takes headers as names and values in turn.
func (f *fixture) send(method, path, body, token string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequestWithContext(f.t.Context(), method, "http://127.0.0.1:8080"+path, strings.NewReader(body))
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	if host := r.Header.Get("Host"); host != "" {
		r.Host = host
	}
	w := httptest.NewRecorder()
	f.mux.ServeHTTP(w, r)
	return w
}

func (f *fixture) post(path, body string) int {
	return f.send(http.MethodPost, root+"api/"+path, body, operatorToken).Code
}

func get[T any](f *fixture, path string) (value T) {
	f.t.Helper()
	w := f.send(http.MethodGet, root+"api/"+path, "", operatorToken)
	require.Equal(f.t, http.StatusOK, w.Code, w.Body.String())
	require.NoError(f.t, json.Unmarshal(w.Body.Bytes(), &value))
	return value
}

func toolEvent(name, args string) *bus.Event {
	return &bus.Event{Point: bus.BeforeTool, Data: bus.Data{Tool: bus.Tool{Name: name, Args: bus.JSON(args)}}}
}

// store appends records that were allowed now, but for what change makes of them.
func (f *fixture) store(count int, change func(i int, r *bus.Record)) {
	for i := range count {
		r := &bus.Record{Time: time.Now(), Tenant: "acme", Agent: "bot", Point: bus.BeforeTool, Name: "search", Verdict: bus.Continue, Worker: "w", Seq: int64(i + 1)}
		change(i, r)
		_, err := f.console.js.PublishAsync(r.Subject(), r.Encode())
		require.NoError(f.t, err)
		if i%1000 == 999 || i == count-1 {
			<-f.console.js.PublishAsyncComplete()
		}
	}
}
