package hooktest

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/config"
	"github.com/hookrail/hookrail/processors/internal/policy/trial"
)

// Result is what a caller would get for an event.
type Result struct {
	// Decision lists every hook in its Explain.
	bus.Decision
	// Data is the event's data with the decision's changes applied.
	Data bus.Data
	// Errors holds what failed hooks returned, which a real caller never sees.
	Errors []error
}

// String explains the decision: the verdict, what each hook did, and their errors.
func (r *Result) String() string {
	lines := []string{strings.Join(strings.Fields(fmt.Sprint(r.Verdict, " ", r.Code, " ", r.Reason)), " ")}
	lines = append(lines, trial.Trace(r.Explain)...)
	for _, err := range r.Errors {
		lines = append(lines, err.Error())
	}
	return strings.Join(lines, "\n  ")
}

// Want fails the test unless the verdict is the given one. A denial that comes
// from a hook's failure is not the one wanted; check Code for those.
func (r *Result) Want(t testing.TB, verdict bus.Verdict) *Result {
	t.Helper()
	if r.Verdict != verdict || r.Code == bus.CodeHookError || r.Code == bus.CodeHookTimeout {
		t.Fatalf("want the verdict %s with no hook failing, got %s", verdict, r)
	}
	return r
}

// Event makes an event of the JSON of its data, such as {"tool":{"name":"search"}}.
// Its members tell the point. It panics if the data is not valid, as it is meant for literals.
func Event(data string) *bus.Event {
	event, err := bus.ParseData(trial.PointOf(bus.JSON(data)), []byte(data))
	if err != nil {
		panic("hooktest.Event: " + err.Error())
	}
	return event
}

// Decide runs a chain on an event with no server. The event and the decision go
// through the real codec. Tenant and agent default to "acme" and "bot".
func Decide(ctx context.Context, chain *processors.Chain, event *bus.Event) (*Result, error) {
	sent := *event
	sent.Tenant, sent.Agent = cmp.Or(sent.Tenant, "acme"), cmp.Or(sent.Agent, "bot")
	ran, err := trial.Run(ctx, sent, chain.Run)
	if err != nil {
		return nil, fmt.Errorf("the event is refused: %w", err)
	}
	return &Result{ran.Decision, ran.After.Data, ran.Errors}, nil
}

// Run is [Decide] for one hook, named "hook". The explanation goes to the test's log.
func Run(t testing.TB, hook processors.Hook, event *bus.Event) *Result {
	t.Helper()
	chain, err := processors.NewChain(processors.Step{Name: "hook", Hook: hook, Timeout: testTimeout})
	must(t, err)
	return run(t, chain, event)
}

// RunConfig is [Run] for a configuration given as YAML. Hook types of one's own go in options.
func RunConfig(t testing.TB, configText string, options config.Options, event *bus.Event) *Result {
	t.Helper()
	options.Logger = cmp.Or(options.Logger, slog.New(slog.NewTextHandler(t.Output(), nil)))
	loaded, err := config.Parse("config", []byte(configText), options)
	must(t, err)
	return run(t, loaded.Chain, event)
}

func run(t testing.TB, chain *processors.Chain, event *bus.Event) *Result {
	t.Helper()
	result, err := Decide(t.Context(), chain, event)
	must(t, err)
	t.Log(result)
	return result
}
