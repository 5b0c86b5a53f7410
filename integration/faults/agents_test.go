//go:build e2e

package faults

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

var users = []string{"acme.support-bot", "acme.billing-bot", "globex.support-bot"}

func splitUser(user string) (tenant, agent string) {
	tenant, agent, _ = strings.Cut(user, ".")
	return tenant, agent
}

// agent is a client in some language. Each decide is a new attempt at its event.
type agent interface {
	decide(*bus.Event) bus.Decision
	// stream makes a model call whose reply comes in those pieces.
	stream(callID string, pieces []string) streamed
}

// streamed is what a stream's reader got, and the code of the denial that ended it, if any.
type streamed struct {
	Pieces []string `json:"pieces"`
	Code   bus.Code `json:"code"`
}

type goAgent struct{ client *agentclient.Client }

// connectAgents returns that many connections for each of the users.
func connectAgents(t *testing.T, connections int, as func(user string) bus.Connection) [][]agent {
	agents := make([][]agent, len(users))
	for i, user := range users {
		tenant, name := splitUser(user)
		for range connections {
			client, err := agentclient.Connect(as(user), agentclient.Options{Tenant: tenant, Agent: name, Timeout: callTimeout})
			require.NoError(t, err)
			t.Cleanup(func() { _ = client.Close(context.Background()) })
			agents[i] = append(agents[i], goAgent{client})
		}
	}
	return agents
}

func (a goAgent) decide(e *bus.Event) bus.Decision { return a.client.Decide(context.Background(), e) }

func (a goAgent) stream(callID string, pieces []string) (got streamed) {
	model := func(_ context.Context, _ bus.Model, emit func(string)) (*bus.Usage, error) {
		for _, piece := range pieces {
			emit(piece)
			time.Sleep(10 * time.Millisecond)
		}
		return nil, nil
	}
	for piece, err := range a.client.StreamModel(context.Background(), agentclient.ModelCall{ID: callID, Model: bus.Model{Name: "m"}}, model) {
		if denied, ok := errors.AsType[*agentclient.DeniedError](err); ok {
			got.Code = denied.Code
		} else {
			got.Pieces = append(got.Pieces, piece)
		}
	}
	return got
}

// pythonAgent has agent.py make its calls. Requests and answers are lines of JSON, paired by a number.
type pythonAgent struct {
	t       *testing.T
	stdin   io.Writer
	numbers atomic.Int64
	waiting sync.Map
	exited  chan struct{}
}

type pythonRequest struct {
	Number int64    `json:"number"`
	Event  bus.JSON `json:"event,omitzero"`
	CallID string   `json:"call_id,omitzero"`
	Pieces []string `json:"pieces,omitzero"`
}

type pythonAnswer struct {
	Number   int64        `json:"number"`
	Decision bus.Decision `json:"decision"`
	Streamed streamed     `json:"streamed"`
}

func startPython(t *testing.T, user string, connection bus.Connection) agent {
	tenant, name := splitUser(user)
	cmd := exec.Command(filepath.Join(rig.Root(), "agentclient/python/.venv/bin/python"), filepath.Join(rig.Root(), "integration/faults/testdata/agent.py"))
	cmd.Stderr, cmd.Env = os.Stderr, []string{
		"HOOKRAIL_NATS=" + connection.URL, "HOOKRAIL_NATS_USER=" + user, "HOOKRAIL_NATS_PASSWORD=" + connection.Password,
		"HOOKRAIL_TENANT=" + tenant, "HOOKRAIL_AGENT=" + name, "HOOKRAIL_TIMEOUT=" + callTimeout.String(),
	}
	stdin, stdinErr := cmd.StdinPipe()
	stdout, stdoutErr := cmd.StdoutPipe()
	require.NoError(t, errors.Join(stdinErr, stdoutErr, cmd.Start()))
	a, lines := &pythonAgent{t: t, stdin: stdin, exited: make(chan struct{})}, bufio.NewScanner(stdout)
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	require.True(t, lines.Scan(), "Python says when it is ready")
	go func() {
		defer close(a.exited)
		for lines.Scan() {
			var answer pythonAnswer
			assert.NoError(t, json.Unmarshal(lines.Bytes(), &answer))
			if waiter, ok := a.waiting.LoadAndDelete(answer.Number); ok {
				waiter.(chan pythonAnswer) <- answer
			}
		}
	}()
	return a
}

func (a *pythonAgent) ask(request pythonRequest) (answer pythonAnswer) {
	waiter := make(chan pythonAnswer, 1)
	request.Number = a.numbers.Add(1)
	a.waiting.Store(request.Number, waiter)
	line, err := json.Marshal(request)
	assert.NoError(a.t, err)
	_, _ = a.stdin.Write(append(line, '\n'))
	select {
	case answer = <-waiter:
	case <-a.exited:
		a.t.Error("the Python client has ended")
	case <-time.After(rig.Timeout):
		a.t.Error("a call in Python never ended")
	}
	return answer
}

func (a *pythonAgent) decide(e *bus.Event) bus.Decision {
	sent := *e
	sent.Tenant, sent.Agent, sent.Source = "python", "python", "/python"
	msg, err := sent.Encode(bus.Structured)
	if !assert.NoError(a.t, err) {
		return bus.Decision{}
	}
	return a.ask(pythonRequest{Event: msg.Data}).Decision
}

func (a *pythonAgent) stream(callID string, pieces []string) streamed {
	return a.ask(pythonRequest{CallID: callID, Pieces: pieces}).Streamed
}
