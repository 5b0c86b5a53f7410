package worker_test

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/embedded"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/config"
	"github.com/hookrail/hookrail/processors/hooktest"
	"github.com/hookrail/hookrail/processors/worker"
)

// brokenTracer panics on the spans of one point, as a fault outside any hook.
type brokenTracer struct{ noop.Tracer }

type brokenProvider struct{ noop.TracerProvider }

func (brokenProvider) Tracer(string, ...trace.TracerOption) trace.Tracer { return brokenTracer{} }

func (b brokenTracer) Start(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	if strings.HasSuffix(name, "after_tool") {
		panic("a secret argument")
	}
	return b.Tracer.Start(ctx, name, options...)
}

func TestAPanicOutsideAHookCostsOneCall(t *testing.T) {
	var log strings.Builder
	s := hooktest.ServeWith(t, embedded.Options{}, worker.Options{TracerProvider: brokenProvider{}, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	after := toolEvent("acme", "bad")
	after.Point = bus.AfterTool
	denied := request(t, s.Conn, encoded(t, after, bus.Structured))
	assert.Equal(t, []any{bus.Deny, bus.CodeHookError, "bad"}, []any{denied.Verdict, denied.Code, denied.EventID})
	assert.Equal(t, bus.Continue, request(t, s.Conn, encoded(t, toolEvent("acme", "good"), bus.Structured)).Verdict)

	assert.Equal(t, bus.CodeHookError, s.Records(1)[0].Code)
	require.NoError(t, s.Worker.Drain(t.Context()))
	assert.Contains(t, log.String(), "panic")
	assert.NotContains(t, log.String(), "secret")
}

func TestHooksThatComputeApartAreBounded(t *testing.T) {
	var stop atomic.Bool
	s := hooktest.ServeWith(t, embedded.Options{}, worker.Options{
		ConfigText: "hooks: [{name: spin, type: spin, tenants: [slow], timeout: 5m}]",
		Types: map[string]config.Type{"spin": config.NewType(func(struct{}, config.Env) (processors.Hook, error) {
			return processors.Func(func(context.Context, *bus.Event) (processors.Outcome, error) {
				for !stop.Load() {
					runtime.Gosched()
				}
				return processors.Outcome{}, nil
			}), nil
		})},
		Concurrency: 64 * runtime.GOMAXPROCS(0),
	})
	defer stop.Store(true)
	calls := 64 * runtime.GOMAXPROCS(0)
	answered := fill(t, s, calls)
	for i := range 20 {
		assert.Equal(t, bus.Continue, request(t, s.Conn, encoded(t, toolEvent("other", fmt.Sprint(i)), bus.Structured)).Verdict)
	}
	assert.Less(t, s.Worker.Status().Running, calls/3)
	stop.Store(true)
	answered.Wait()
}
