package worker_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/embedded"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/config"
	"github.com/hookrail/hookrail/processors/hooktest"
	"github.com/hookrail/hookrail/processors/worker"
)

func TestACallThatCannotBeRecordedIsUndone(t *testing.T) {
	for name, audit := range map[string]string{"the backlog fills meanwhile": "{backlog: 1}", "no acknowledgement": "{mode: strict}"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var s *hooktest.Server
			undone := make(chan bool, 1)
			reserve := processors.Func(func(context.Context, *bus.Event) (processors.Outcome, error) {
				if audit == "{backlog: 1}" {
					request(t, s.Conn, encoded(t, toolEvent("other", "fills"), bus.Structured))
				}
				return processors.Outcome{Undo: func(context.Context) { undone <- true }}, nil
			})
			s = hooktest.ServeWith(t, embedded.Options{}, worker.Options{
				ConfigText: "audit: " + audit + "\nhooks: [{name: h, type: reserve, tenants: [acme]}]",
				Types:      map[string]config.Type{"reserve": config.NewType(func(struct{}, config.Env) (processors.Hook, error) { return reserve, nil })},
			})
			updateStream(t, s, full)
			event := toolEvent("acme", "e")
			event.Expires = time.Now().Add(2 * time.Second)
			require.Equal(t, bus.CodeAuditUnavailable, request(t, s.Conn, encoded(t, event, bus.Structured)).Code)
			assert.Len(t, undone, 1)
			updateStream(t, s, roomy)
		})
	}
}

func TestExplainCanBeTurnedOffAndAnObservedEventIsNotEnforced(t *testing.T) {
	s := hooktest.Serve(t, "explain: false\nhooks: [{name: h, type: log}]")
	event := toolEvent("acme", "e")
	event.Explain, event.Observe = true, true
	assert.Nil(t, s.Client.Decide(t.Context(), event).Explain)
	assert.False(t, s.Records(1)[0].Enforced)
}
