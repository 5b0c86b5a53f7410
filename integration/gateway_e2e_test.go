//go:build e2e

package integration

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

var pythonExamples = []string{"PYTHONPATH=../docs/examples", "PYTHONDONTWRITEBYTECODE=1", "no_proxy=127.0.0.1"}

func TestTheExamplesOfTheHTTPPage(t *testing.T) {
	page, err := os.ReadFile("../docs/http.md")
	require.NoError(t, err)
	served := rig.Serve(t, "")
	// The examples past this heading need tokens.
	forAnyone, _, _ := strings.Cut(string(page), "\n## Tokens")
	examples := regexp.MustCompile("(?s)```(sh|python)\n(.*?)```").FindAllStringSubmatch(forAnyone, -1)
	require.Len(t, examples, 3)
	for _, example := range examples {
		// The space is the sender's own.
		program, want := "sh", `{"verdict":"continue","changes":{"result":{"output": "Write to [REDACTED]"}}`
		if example[1] == "python" {
			program, want = "python3", "Bo: [REDACTED]\n"
		}
		result := rig.Exec(t, pythonExamples, strings.ReplaceAll(example[2], "http://127.0.0.1:8080", served.HTTP), program)
		assert.Contains(t, result.Stdout, want, result.Stderr)
	}
}

func TestThePythonDecorators(t *testing.T) {
	token := strings.Repeat("t", 20)
	served := rig.Serve(t, `
hooks:
  - {name: inbound, type: redact, points: [before_tool], tools: [shout]}
  - {name: outbound, type: redact}
  - {name: block, type: deny, tools: [wipe], with: {reason: No wiping.}}
  - {name: canned, type: answer, tools: [weather], with: {output: ask bo@example.org}}
  - {name: withhold, type: deny, points: [after_tool], tools: [vault], with: {reason: Too secret.}}
`, "--tokens", rig.WriteFile(t, "tokens.yml", "{version: 1, agents: [{tenant: acme, token: "+token+"}]}"))
	const script = `
import sys
from hookrail_http import Hookrail, ToolError

hooks = Hookrail(sys.argv[1], "acme", "bot", token=sys.argv[2])
def tool(function): return hooks.before_tool(hooks.after_tool(function))

@tool
def shout(text, count=12345678901234567890, **rest): return [text.lower(), count, rest]
@tool
def wipe(): sys.exit("wipe ran")
@tool
def weather(): sys.exit("weather ran")
@hooks.after_tool
def vault(): return "gold"
@tool
def fail(): raise ValueError("no bo@example.org")

print(shout("Hi bo@example.org", tone="é"), wipe(), weather(), vault(), sep="\n")
try:
    print(fail())
except ToolError as error:
    print("raised", error)
`
	result := rig.Exec(t, pythonExamples, script, "python3", "-X", "utf8", "-", served.HTTP, token)
	assert.Equal(t, `['hi [redacted]', 12345678901234567890, {'tone': 'é'}]
No wiping.
ask [REDACTED]
Too secret. The call did run and its result was withheld; do not repeat it.
raised ValueError: no [REDACTED]
`, result.Stdout, result.Stderr)

	result = rig.Exec(t, pythonExamples, script, "python3", "-X", "utf8", "-", served.HTTP, "wrong")
	assert.Equal(t, 5, strings.Count(result.Stdout, "Hookrail could not check the call: HTTP Error 401"), result.Stderr)
}

func TestAPythonToolWaitsForApproval(t *testing.T) {
	served := rig.Serve(t, "hooks: [{name: review, type: approval}]")
	python := rig.Start(t, pythonExamples, "python3", "-u", "-c", `
import sys
from hookrail_http import Hookrail

class Announcing(Hookrail):
    def decide(self, *args, **kwargs):
        decision = super().decide(*args, **kwargs)
        if "interrupt" in decision:
            print("waiting for", decision["interrupt"]["id"], "now")
        return decision

@Announcing(sys.argv[1], "acme", "bot").before_tool
def pay(): return "paid"

print(pay())
`, served.HTTP)
	id := python.Await(`waiting for (\S+) now`)[1]
	assert.NotContains(t, python.Output(), "paid")
	require.Zero(t, rig.Run(t, "", "approvals", "approve", id, "--nats", served.NATS).Status)
	python.Await("paid")
}
