//go:build e2e

// Package presidio runs `detectors` against the real Presidio, started as the docs say.
package presidio

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

func TestANameIsHiddenFromTheModelAndReachesTheTool(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), rig.Deploy("presidio/start"), "--install-only").CombinedOutput()
	require.NoError(t, err, "%s", output)
	analyzer := rig.Start(t, nil, rig.Deploy("presidio/start"), "127.0.0.1:0")
	url := analyzer.Await(`Serving on (http://\S+)\n`)[1]
	served := rig.Serve(t, `
hooks:
  - name: hide
    type: redact
    timeout: 20s
    with: {action: tokenize, allow: [Berlin], detectors: [{type: presidio, url: "`+url+`"}]}
  - {name: lookup, type: restore, tools: [lookup]}
`)
	client, err := agentclient.New(rig.Connect(t, served.NATS), agentclient.Options{Tenant: "acme", Agent: "bot", Timeout: 30 * time.Second})
	require.NoError(t, err)
	decide := func(e *bus.Event) bus.Decision {
		e.Run.Session = "s"
		decision := client.Decide(t.Context(), e)
		require.NoError(t, e.Apply(decision.Changes))
		return decision
	}
	prompt := func(text string) *bus.Event {
		return &bus.Event{Point: bus.BeforeModel, Data: bus.Data{Model: bus.Model{Name: "m", Prompt: bus.String(text)}}}
	}

	const text = "🙂🙂 The café in Berlin says that Margaret Wilson wrote from bo@example.org."
	asked := prompt(text)
	assert.Equal(t, bus.StreamHeld, decide(asked).Stream)
	assert.Regexp(t, `^"🙂🙂 The café in Berlin says that \[PERSON_\w{12}\] wrote from \[EMAIL_\w{12}\]\."$`, string(asked.Model.Prompt))

	call := &bus.Event{Point: bus.BeforeTool, Data: bus.Data{Tool: bus.Tool{Name: "lookup", Args: asked.Model.Prompt}}}
	decide(call)
	assert.Equal(t, text, bus.Text(call.Tool.Args))

	analyzer.Kill()
	again := prompt(text)
	assert.Equal(t, bus.Continue, decide(again).Verdict, "an earlier turn needs no request")
	assert.Equal(t, asked.Model.Prompt, again.Model.Prompt)
	assert.Equal(t, bus.CodeHookError, decide(prompt(strings.ToUpper(text))).Code)
}
