package service_test

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/adapters/proxy"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/provision"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/service"
	"github.com/hookrail/hookrail/processors/unstable/report"
	"github.com/hookrail/hookrail/processors/worker"
)

func newConfig() service.Config {
	return service.Config{HTTP: service.Listener{Address: "127.0.0.1:0"}, Drain: service.DefaultDrain, Logger: slog.New(slog.DiscardHandler)}
}

// stopped takes what a start returns, and stops the service when the test ends.
func stopped(t *testing.T) func(*service.Service, error) *service.Service {
	return func(s *service.Service, err error) *service.Service {
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, s.Stop(t.Context())) })
		return s
	}
}

func post(t *testing.T, client *http.Client, url, body string) (int, string) {
	response, err := client.Post(url, "application/json", strings.NewReader(body))
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

const toolCall = `{"specversion":"1.0","id":"1","source":"/t","type":"io.hookrail.before_tool.v1","data":{"tool":{"name":"search"}}}`

func TestGatewayAndProxyServeTLS(t *testing.T) {
	// The provider lends its certificate, and a client that trusts it.
	provider := httptest.NewTLSServer(http.NotFoundHandler())
	defer provider.Close()
	key, err := x509.MarshalPKCS8PrivateKey(provider.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	config := newConfig()
	config.NATS.URL = stopped(t)(service.Serve(t.Context(), config, service.ServeOptions{DataDir: t.TempDir()})).NATSURL
	config.HTTP.CertFile, config.HTTP.KeyFile = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	require.NoError(t, os.WriteFile(config.HTTP.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: provider.Certificate().Raw}), 0o600))
	_, err = service.Gateway(t.Context(), config, nil, "")
	require.ErrorContains(t, err, "--http-key")
	require.NoError(t, os.WriteFile(config.HTTP.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))

	gateway := stopped(t)(service.Gateway(t.Context(), config, nil, ""))
	assert.True(t, strings.HasPrefix(gateway.ConsoleLink, "https://"), "the console's link is not HTTPS")
	_, body := post(t, provider.Client(), gateway.URL()+"/v1/events?tenant=acme&agent=bot", toolCall)
	assert.Contains(t, body, `"verdict":"continue"`)

	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"choices":[{"message":{"role":"assistant","content":"Write to bo@example.org"}}]}`)
	}))
	defer upstream.Close()
	address, err := url.Parse(upstream.URL)
	require.NoError(t, err)
	front := stopped(t)(service.Proxy(t.Context(), config, proxy.Config{Upstream: address, Client: agentclient.Options{Tenant: "acme", Agent: "bot", Timeout: time.Minute}}))
	require.True(t, strings.HasPrefix(front.URL(), "https://"), front.URL())
	status, body := post(t, provider.Client(), front.URL()+"/v1/chat/completions", `{"model":"m","messages":[{"role":"user","content":"Hi"}]}`)
	assert.Equal(t, http.StatusOK, status)
	assert.Contains(t, body, "Write to")
}

func TestAFailedStartGivesBackWhatItTook(t *testing.T) {
	options := service.ServeOptions{DataDir: t.TempDir()}
	options.Worker.ConfigFile = filepath.Join(t.TempDir(), "missing.yaml")
	_, err := service.Serve(t.Context(), newConfig(), options)
	require.ErrorContains(t, err, "missing.yaml")

	options.Worker.ConfigFile = ""
	stopped(t)(service.Serve(t.Context(), newConfig(), options))
	_, err = service.Serve(t.Context(), newConfig(), options)
	require.ErrorContains(t, err, "another hookrail is serving")
}

func TestADataDirectoryThatServeMakesIsKeptOutOfGit(t *testing.T) {
	existing := t.TempDir()
	made := filepath.Join(existing, "data")
	for _, dir := range []string{made, existing} {
		s, err := service.Serve(t.Context(), newConfig(), service.ServeOptions{DataDir: dir})
		require.NoError(t, err)
		require.NoError(t, s.Stop(t.Context()))
	}
	assert.FileExists(t, filepath.Join(made, ".gitignore"))
	assert.NoFileExists(t, filepath.Join(existing, ".gitignore"))
}

func TestServeKeepsItsRetentionAndKnowsItsRoom(t *testing.T) {
	dir := t.TempDir()
	serve := func(retention provision.Settings) (*report.Storage, error) {
		s, err := service.Serve(t.Context(), newConfig(), service.ServeOptions{DataDir: dir, Retention: retention})
		if err != nil {
			return nil, err
		}
		defer func() { assert.NoError(t, s.Stop(t.Context())) }()
		for range 4 {
			post(t, http.DefaultClient, s.URL()+"/v1/events?tenant=acme&agent=bot", toolCall)
		}
		conn, err := s.Connect("operator")
		require.NoError(t, err)
		js, err := bus.JetStream(conn)
		require.NoError(t, err)
		workers, err := worker.List(t.Context(), conn)
		require.NoError(t, err)
		return report.ReadStorage(t.Context(), js, workers)
	}
	storage, err := serve(provision.Settings{})
	require.NoError(t, err)
	assert.NotNil(t, storage.DaysLeft, "the disk is the limit")

	_, err = serve(provision.Settings{MaxBytes: map[string]int64{bus.AuditStream: 1024}})
	require.ErrorContains(t, err, "--force")
	_, err = serve(provision.Settings{MaxBytes: map[string]int64{bus.AuditStream: 1 << 60}})
	require.ErrorContains(t, err, "--max-bytes asks for 1.0 EiB")
	_, err = serve(provision.Settings{MaxAge: new(48 * time.Hour), MaxBytes: map[string]int64{bus.AuditStream: 1 << 20}})
	require.NoError(t, err)
	storage, err = serve(provision.Settings{})
	require.NoError(t, err)
	assert.Equal(t, []float64{2, 1 << 20}, []float64{storage.KeptDays, float64(storage.LimitBytes)})
}
