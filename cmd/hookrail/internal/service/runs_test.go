package service_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/service"
	"github.com/hookrail/hookrail/processors/audit"
)

func jetStreamOf(t *testing.T, s *service.Service) jetstream.JetStream {
	conn, err := s.Connect("operator")
	require.NoError(t, err)
	js, err := bus.JetStream(conn)
	require.NoError(t, err)
	return js
}

func problems(t *testing.T, js jetstream.JetStream) []audit.Problem {
	report, err := audit.Verify(t.Context(), js, audit.Start{}, audit.VerifyOptions{})
	require.NoError(t, err)
	return report.Problems
}

func TestAStartAfterAnUncleanEndIsReportedOnce(t *testing.T) {
	for name, leave := range map[string]func(whileRunning []byte) []byte{
		"killed": func(whileRunning []byte) []byte { return whileRunning },
		"torn":   func(whileRunning []byte) []byte { return whileRunning[:20] },
	} {
		t.Run(name, func(t *testing.T) {
			options := service.ServeOptions{DataDir: t.TempDir()}
			path := filepath.Join(options.DataDir, "runs.json")
			for run, unclean := range []int{0, 1, 1} {
				s, err := service.Serve(t.Context(), newConfig(), options)
				require.NoError(t, err)
				found := problems(t, jetStreamOf(t, s))
				whileRunning, err := os.ReadFile(path)
				require.NoError(t, err)
				require.NoError(t, s.Stop(t.Context()))
				require.Len(t, found, unclean)
				if run == 0 {
					require.NoError(t, os.WriteFile(path, leave(whileRunning), 0o600))
				} else {
					assert.Equal(t, audit.Unproven, found[0].Kind)
				}
			}
		})
	}
}

func TestARunsFileOfAnotherVersionIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "runs.json"), []byte(`{"version":2}`), 0o600))
	_, err := service.Serve(t.Context(), newConfig(), service.ServeOptions{DataDir: dir})
	require.ErrorContains(t, err, "has version 2")
	text, err := os.ReadFile(filepath.Join(dir, "runs.json"))
	require.NoError(t, err)
	assert.Equal(t, `{"version":2}`, string(text))
}

func TestWhatAFullStreamRefusedIsCountedAcrossRestarts(t *testing.T) {
	config, options := newConfig(), service.ServeOptions{DataDir: t.TempDir()}
	config.Drain = 200 * time.Millisecond
	setLimit := func(js jetstream.JetStream, maxBytes int64) {
		settings := audit.StreamConfig()
		settings.MaxBytes = maxBytes
		_, err := js.UpdateStream(t.Context(), settings)
		require.NoError(t, err)
	}
	s, err := service.Serve(t.Context(), config, options)
	require.NoError(t, err)
	setLimit(jetStreamOf(t, s), 1)
	answered := 0
	for ; ; answered++ {
		if _, body := post(t, http.DefaultClient, s.URL()+"/v1/events?tenant=acme&agent=bot", toolCall); strings.Contains(body, "audit_unavailable") {
			break
		}
		require.Less(t, answered, 1000, "calls go on into the backlog")
	}
	require.ErrorContains(t, s.Stop(t.Context()), "did not acknowledge")

	// The stream is still full during the second run.
	s, err = service.Serve(t.Context(), newConfig(), options)
	require.NoError(t, err)
	require.NoError(t, s.Stop(t.Context()))

	js := jetStreamOf(t, stopped(t)(service.Serve(t.Context(), newConfig(), options)))
	setLimit(js, -1)
	for entry, err := range audit.Read(t.Context(), js, audit.Query{Filter: audit.Filter{Ops: true}, Follow: true}) {
		require.NoError(t, err)
		assert.Equal(t, []bus.UnrecordedCount{{Cause: "audit_unavailable", Count: 1}, {Cause: "lost", Count: int64(answered)}}, entry.Unrecorded().Counts)
		break
	}
	found := problems(t, js)
	require.Len(t, found, 1)
	assert.Equal(t, audit.Lost, found[0].Kind)
}
