package agentclient_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/embedded"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/config"
	"github.com/hookrail/hookrail/processors/hooktest"
	"github.com/hookrail/hookrail/processors/worker"
)

func TestAResendThatPassesOutweighsAFirstCopyThatFailed(t *testing.T) {
	var runs atomic.Int64
	resent, recovered := make(chan struct{}), make(chan struct{})
	flaky := processors.Func(func(context.Context, *bus.Event) (processors.Outcome, error) {
		switch runs.Add(1) {
		case 1:
			<-resent
			return processors.Outcome{}, errors.New("no leader")
		case 2:
			close(resent)
		}
		<-recovered
		return processors.Outcome{}, nil
	})
	s := hooktest.ServeWith(t, embedded.Options{}, worker.Options{
		ConfigText: "hooks: [{name: flaky, type: flaky, timeout: 1m}]",
		Types:      map[string]config.Type{"flaky": config.NewType(func(struct{}, config.Env) (processors.Hook, error) { return flaky, nil })},
	})
	client, decided := s.NewClient(agentclient.Options{Timeout: time.Minute}), make(chan bus.Decision, 1)
	go func() { decided <- client.Decide(t.Context(), afterEvent()) }()
	assert.Equal(t, bus.CodeHookError, s.Records(1)[0].Code)
	close(recovered)
	assert.Equal(t, bus.Continue, (<-decided).Verdict)
}
