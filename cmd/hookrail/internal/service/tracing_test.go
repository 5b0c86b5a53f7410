package service_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/service"
)

func TestOpenTelemetrysVariablesTurnTracesOff(t *testing.T) {
	for _, c := range []struct {
		name, value string
		traced      bool
	}{{"OTEL_SDK_DISABLED", "false", true}, {"OTEL_SDK_DISABLED", "True", false}, {"OTEL_TRACES_EXPORTER", "none", false}} {
		t.Run(c.name+"="+c.value, func(t *testing.T) {
			var traced atomic.Bool
			collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { traced.Store(true) }))
			defer collector.Close()
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
			t.Setenv(c.name, c.value)
			s, err := service.Serve(t.Context(), newConfig(), service.ServeOptions{DataDir: t.TempDir()})
			require.NoError(t, err)
			post(t, http.DefaultClient, s.URL()+"/v1/events?tenant=acme&agent=bot", toolCall)
			require.NoError(t, s.Stop(t.Context()))
			assert.Equal(t, c.traced, traced.Load())
		})
	}
}
