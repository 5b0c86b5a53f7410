// Package scenarios runs the scenarios that all clients share with the Go client. README.md describes them.
package scenarios

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

type scenario struct {
	Name, Kind, Target, Returns, Raises, Given string

	Inputs []bus.JSON
	Pieces []string
	Usage  *bus.Usage
	Expect struct {
		Runs        int
		Received    []any
		Reads       []string
		Never, Live string
		Denied      bus.Code
		Records     []any
	}
}

func TestGoClient(t *testing.T) {
	text, err := os.ReadFile("scenarios.json")
	require.NoError(t, err)
	var scenarios []scenario
	require.NoError(t, json.Unmarshal(text, &scenarios, json.MatchCaseInsensitiveNames(true), json.RejectUnknownMembers(true)))
	served := rig.Serve(t, "", "-c", "hookrail.yaml")
	for _, s := range scenarios {
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			r := &runner{scenario: s, t: t, nats: served.NATS, tenant: nuid.Next()}
			r.run()
			r.check()
		})
	}
}

// runner plays one scenario, and notes what the body and the caller saw.
type runner struct {
	scenario
	t            *testing.T
	nats, tenant string

	mu       sync.Mutex
	received []any
	reads    []string
	denied   bus.Code
}

func (r *runner) hookrail(args ...string) string {
	result := rig.Run(r.t, "", append(args, "--nats", r.nats)...)
	assert.Zero(r.t, result.Status, result.Stderr)
	return result.Stdout
}

func (r *runner) connect(url string, options agentclient.Options) *agentclient.Client {
	options.Tenant, options.Agent = r.tenant, "bot"
	client, err := agentclient.New(rig.Connect(r.t, url), options)
	assert.NoError(r.t, err)
	return client
}

func (r *runner) run() {
	ctx, cancel := context.WithCancel(agentclient.WithRun(r.t.Context(), bus.Run{ID: r.tenant, User: "u-4"}))
	defer cancel()
	client := r.connect(r.nats, agentclient.Options{Timeout: rig.Timeout})
	switch r.Given {
	case "", "approved", "declined":
	case "stopped":
		r.hookrail("stop", "--tenant", r.tenant)
		probe := &bus.Event{Point: bus.BeforeTool, Data: bus.Data{Tool: bus.Tool{Name: "probe"}}}
		require.Eventually(r.t, func() bool { return client.Decide(ctx, probe).Code == bus.CodeStopped }, rig.Timeout, 10*time.Millisecond)
	case "down":
		client = r.connect(rig.StartNATS(r.t).URL, agentclient.Options{Timeout: 300 * time.Millisecond})
	case "cancelled":
		client = r.connect(r.nats, agentclient.Options{FailOpen: true, OnPause: func(context.Context, bus.Interrupt) { cancel() }})
	default:
		r.t.Fatalf("unknown given: %s", r.Given)
	}
	var calls sync.WaitGroup
	for _, input := range r.Inputs {
		calls.Go(func() {
			read, err := r.call(ctx, client, input)
			r.mu.Lock()
			defer r.mu.Unlock()
			if err != nil {
				read += err.Error()
			}
			r.reads = append(r.reads, read)
			if denied, ok := errors.AsType[*agentclient.DeniedError](err); ok {
				r.denied = denied.Code
			}
		})
	}
	calls.Wait()
}

func (r *runner) body(input bus.JSON) (bus.JSON, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var value any
	assert.NoError(r.t, json.Unmarshal(input, &value))
	r.received = append(r.received, value)
	if r.Raises != "" {
		return nil, errors.New(r.Raises)
	}
	return bus.String(r.Returns), nil
}

func (r *runner) call(ctx context.Context, client *agentclient.Client, input bus.JSON) (string, error) {
	model := agentclient.ModelCall{Model: bus.Model{Name: r.Target, Prompt: input}}
	switch r.Kind {
	case "tool":
		return r.callTool(ctx, client, input)
	case "stream":
		return r.stream(ctx, client, model)
	case "model":
		result, err := client.CallModel(ctx, model, func(_ context.Context, model bus.Model) (bus.JSON, *bus.Usage, error) {
			output, err := r.body(model.Prompt)
			return output, r.Usage, err
		})
		return bus.Text(result.Output), err
	case "handoff":
		return "", client.Handoff(ctx, agentclient.HandoffCall{Handoff: bus.Handoff{Target: r.Target}}, func(context.Context, bus.Handoff) error {
			_, err := r.body(input)
			return err
		})
	}
	r.t.Errorf("unknown kind: %s", r.Kind)
	return "", nil
}

func (r *runner) callTool(ctx context.Context, client *agentclient.Client, args bus.JSON) (string, error) {
	body := func(_ context.Context, tool bus.Tool) (bus.JSON, error) { return r.body(tool.Args) }
	result, err := client.CallTool(ctx, agentclient.ToolCall{Tool: bus.Tool{Name: r.Target, Args: args}}, body)
	if r.Given == "approved" || r.Given == "declined" {
		result, err = r.connect(r.nats, agentclient.Options{}).ResumeTool(ctx, r.settle(err), body)
	}
	if result.Denied != nil {
		err = result.Denied
	}
	return bus.Text(result.Output), err
}

// settle has an operator decide on a pause, and returns the pause as it comes out of storage.
func (r *runner) settle(err error) *agentclient.PausedError {
	var paused, restored *agentclient.PausedError
	if !assert.ErrorAs(r.t, err, &paused) {
		return nil
	}
	assert.Empty(r.t, r.received)
	stored, err := json.Marshal(paused)
	assert.NoError(r.t, err)
	assert.NoError(r.t, json.Unmarshal(stored, &restored))
	r.hookrail("approvals", strings.TrimSuffix(r.Given, "d"), paused.Interrupt.ID, "--reason", "Not this one.")
	return restored
}

func (r *runner) stream(ctx context.Context, client *agentclient.Client, call agentclient.ModelCall) (string, error) {
	live, arrived := context.WithCancel(ctx)
	defer arrived()
	read := ""
	for text, err := range client.StreamModel(ctx, call, func(_ context.Context, model bus.Model, emit func(string)) (*bus.Usage, error) {
		last := len(r.Pieces) - 1
		for _, piece := range r.Pieces[:last] {
			emit(piece)
		}
		select {
		case <-live.Done():
		case <-time.After(20 * time.Second):
			r.t.Error("the stream is not live")
		}
		emit(r.Pieces[last])
		_, err := r.body(model.Prompt)
		return r.Usage, err
	}) {
		if err != nil {
			return read, err
		}
		if read += text; strings.Contains(read, r.Expect.Live) {
			arrived()
		}
	}
	return read, nil
}

func (r *runner) check() {
	assert.Len(r.t, r.received, r.Expect.Runs)
	assert.Equal(r.t, r.Expect.Denied, r.denied)
	if r.Expect.Received != nil {
		assert.ElementsMatch(r.t, r.Expect.Received, r.received)
	}
	if r.Expect.Never != "" {
		assert.NotContains(r.t, strings.Join(r.reads, "\n"), r.Expect.Never)
	}
	if r.Expect.Reads != nil {
		assertPaired(r.t, r.reads, r.Expect.Reads, strings.Contains)
	}
	if r.Expect.Records == nil {
		return
	}
	var records []any
	for line := range strings.Lines(r.hookrail("audit", "--json", "--run", r.tenant)) {
		var event struct {
			Data map[string]any `json:"data"`
		}
		require.NoError(r.t, json.Unmarshal([]byte(line), &event))
		if event.Data["name"] == r.Target {
			assert.Equal(r.t, map[string]any{"id": r.tenant, "user": "u-4"}, event.Data["run"])
			records = append(records, event.Data)
		}
	}
	assertPaired(r.t, records, r.Expect.Records, hasMembers)
}

// assertPaired checks that each wanted value matches one that was seen, and that none is left over.
func assertPaired[T any](t *testing.T, seen, wanted []T, matches func(seen, wanted T) bool) {
	t.Helper()
	for _, want := range wanted {
		i := slices.IndexFunc(seen, func(value T) bool { return matches(value, want) })
		require.GreaterOrEqual(t, i, 0, "%v is not in %v", want, seen)
		seen = slices.Delete(seen, i, i+1)
	}
	assert.Empty(t, seen)
}

func hasMembers(seen, wanted any) bool {
	members, isObject := wanted.(map[string]any)
	if !isObject {
		return seen == wanted
	}
	object, _ := seen.(map[string]any)
	for name, member := range members {
		if !hasMembers(object[name], member) {
			return false
		}
	}
	return true
}
