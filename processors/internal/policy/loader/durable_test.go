package loader_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/embedded"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/config"
	"github.com/hookrail/hookrail/processors/hooktest"
	"github.com/hookrail/hookrail/processors/worker"
)

func TestADurableHookGivesItsFirstAnswerAgain(t *testing.T) {
	var runs atomic.Int64
	billing := config.NewType(func(struct{}, config.Env) (processors.Hook, error) {
		return processors.Func(func(_ context.Context, e *bus.Event) (processors.Outcome, error) {
			run := runs.Add(1)
			switch e.Tool.Name {
			case "pause":
				return processors.Pause(bus.Interrupt{Kind: bus.InterruptURL, URL: "https://example.org"}), nil
			case "fail":
				return processors.Outcome{}, errors.New("down")
			case "garble":
				return processors.Answer(bus.JSON("{")), nil
			case "deny":
				return processors.Deny(fmt.Sprint("Denied in run ", run)), nil
			}
			return processors.Outcome{Changes: processors.Changes{Args: fmt.Appendf(nil, `{"run":%d,"n":12.0,"s":"<\ud83d"}`, run)}}, nil
		}), nil
	})
	options := worker.Options{ConfigText: "hooks: [{name: bill, type: billing, durable: true}]", Types: map[string]config.Type{"billing": billing}}
	s := hooktest.ServeWith(t, embedded.Options{}, options)
	s.AddWorker(options)
	send := func(id, tool string) bus.Decision {
		return s.Client.Decide(t.Context(), &bus.Event{Point: bus.BeforeTool, ID: id, Data: bus.Data{Tool: bus.Tool{Name: tool}}})
	}

	decisions := make([]bus.Decision, 8)
	var attempts sync.WaitGroup
	for i := range decisions {
		attempts.Go(func() { decisions[i] = send("a", "charge") })
	}
	attempts.Wait()
	assert.Contains(t, string(decisions[0].Changes.Tool), `"n":12.0,"s":"<\ud83d"`)
	for _, d := range decisions {
		assert.Equal(t, decisions[0], d, "attempts at once agree on one answer")
	}
	assert.Equal(t, bus.CodeInvalidEvent, send("a", "other").Code)

	for tool, journaled := range map[string]bool{"charge": true, "deny": true, "pause": false, "fail": false, "garble": false} {
		first := send(tool, tool)
		before := runs.Load()
		assert.Equal(t, first, send(tool, tool), tool)
		assert.Equal(t, journaled, runs.Load() == before, tool)
	}
}
