package integration_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/shell"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

func TestDemoShowsAllFourVerdictsAndTheirRecords(t *testing.T) {
	result := rig.Run(t, "", "demo")
	require.Zero(t, result.Status, result.Stderr)
	for _, line := range []string{
		`model gets +I am \[REDACTED\]\. Refund card \[REDACTED\]`, `model reads +Recursive deletes`, `model reads +Monday`, `control goes to +human-desk`,
		`user reads .*\[REDACTED\]`, `after_model +scripted +continue +\$0\.0081 `, `(?s)model reads +Look the order up.*refund \S+\n +model reads +The tool ran`,
		`before_model +scripted +continue`, `before_tool +shell +deny`, `before_tool +opening_hours +handled`, `before_handoff +human-desk +continue`,
	} {
		assert.Regexp(t, line, result.Stdout)
	}
}

func TestTheReadmesFirstChainAnswersAsShown(t *testing.T) {
	block := func(language string) string {
		return regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(docPages(t)["../README.md"])[1]
	}
	served, examples := rig.Serve(t, block("yaml")), strings.Split(block("console"), "$ hookrail ")[1:]
	require.Len(t, examples, 3)
	for _, example := range examples {
		command, shown, _ := strings.Cut(example, "\n")
		args, err := shell.Fields(command, nil)
		require.NoError(t, err)
		printed := rig.Run(t, "", append(args, "--nats", served.NATS)...).Stdout
		assert.Subset(t, slices.Collect(strings.Lines(printed)), slices.Collect(strings.Lines(shown)))
	}
}

func TestAVariableThatIsMeantForOneCommandLeavesTheOthersAlone(t *testing.T) {
	served := rig.Serve(t, `hooks: [{name: ask, type: approval}, {name: calls, type: budget, with: {unit: calls, limit: 9}}]`)
	env := []string{"NATS_URL=" + served.NATS, "HOOKRAIL_BY=dana", `HOOKRAIL_RUN={"id":"r-1"}`, "HOOKRAIL_ID=e-1", `HOOKRAIL_ARGS={"n":1}`}
	run := func(args ...string) string {
		result := rig.Exec(t, env, "", rig.Hookrail(t), args...)
		assert.Empty(t, result.Stderr, args)
		return result.Stdout
	}
	approval := regexp.MustCompile(`approval (\w{28})`).FindStringSubmatch(run("send", "--tool", "pay", "--args", `{"n":2}`))[1]
	run("approvals", "approve", approval)
	assert.NotContains(t, run("approvals", "show", approval, "--json"), "edited")
	assert.Contains(t, run("audit"), "run=r-1")
	assert.Contains(t, run("report", "--json"), `"calls": 1`)
	run("budgets", "set", "5", "--tenant", "default", "--hook", "calls")
}

func TestSendAndStatus(t *testing.T) {
	served := rig.Serve(t, `hooks: [{name: no, type: deny, tools: [rm], with: {reason: "No\e[2J."}}, {name: pii, type: redact}]`)
	env := []string{"NATS_URL=" + served.NATS, "HOOKRAIL_TENANT=acme"}
	run := func(stdin string, args ...string) rig.Result {
		return rig.Exec(t, env, stdin, rig.Hookrail(t), args...)
	}

	const data = `{"tool":{"name":"rm"}}`
	denied := run(data, "send")
	assert.Equal(t, 3, denied.Status)
	assert.Contains(t, denied.Stdout, `No\x1b[2J.`)
	for _, marks := range []string{"\ufeff", "\ufeff\ufeff"} {
		assert.Equal(t, denied, run(marks+data+"\r\n", "send"))
	}
	assert.Contains(t, run(`{"tool":{"name":"a","name":"rm"}}`, "send", "--json").Stdout, `"code":"invalid_event"`)
	explained := run("", "send", "--model", "m", "--prompt", "bo@example.org", "--explain")
	assert.Zero(t, explained.Status)
	assert.Regexp(t, `no +passed over .*\npii +continue .* changed model.prompt`, explained.Stdout)
	assert.Equal(t, 2, run("", "send", "--args", "{}").Status)
	assert.Equal(t, 2, run("", "sned").Status)

	var status struct {
		Workers []struct{ Decided, PID int }
	}
	require.NoError(t, json.Unmarshal([]byte(run("", "status", "--json").Stdout), &status))
	require.Len(t, status.Workers, 1)
	assert.Equal(t, []int{4, served.PID()}, []int{status.Workers[0].Decided, status.Workers[0].PID})

	observed := `{"specversion":"1.0","id":"o","source":"/a","type":"io.hookrail.after_tool.v1","observe":true,"data":{"tool":{"name":"a"},"result":{"output":"bo@example.org"}}}`
	_, err := rig.Connect(t, served.NATS).Request("hookrail.call.acme.a.after_tool", []byte(observed), rig.Timeout)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		return strings.Contains(run("", "audit").Stdout, "(pii would have changed result.output, not enforced)")
	}, rig.Timeout, 20*time.Millisecond)

	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		response, err := http.Get(served.HTTP + path)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, http.StatusOK, response.StatusCode, path)
	}
	second := run("", "serve", "--data", served.Data, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
	assert.Contains(t, second.Stderr, "another hookrail is serving")
}

func TestCheckNamesTheFileTheLineAndTheNearestKey(t *testing.T) {
	path := rig.WriteFile(t, "c.yaml", "hooks:\n  - name: a\n    type: deny\n    tols: [x]\n")
	assert.Equal(t, rig.Result{Status: 1, Stderr: "hookrail: " + path + `:4: unknown key "tols"; did you mean "tools"?` + "\n"}, rig.Run(t, "", "check", path))
}

func TestBenchSendsUsersEventsAndCountsTheirVerdicts(t *testing.T) {
	served := rig.Serve(t, "hooks: [{name: no, type: deny, tools: [rm]}]")
	events := rig.WriteFile(t, "events.jsonl", "\ufeff"+`{"tool":{"name":"rm"}}`+"\r\n\r\n"+`{"model":{"name":"m"}}`+"\r\n")
	for _, rate := range []string{"0", "2000"} {
		result := rig.Run(t, "", "bench", "--nats", served.NATS, "--events", events, "--calls", "200", "--duration", "2m", "--rate", rate, "--json")
		var report struct {
			Decided  int
			Verdicts map[string]int
			Latency  map[string]float64 `json:"latency_ms"`
		}
		require.NoError(t, json.Unmarshal([]byte(result.Stdout), &report), result.Stderr)
		assert.Equal(t, 200, report.Decided)
		assert.Equal(t, map[string]int{"continue": 100, "deny": 100}, report.Verdicts)
		assert.Positive(t, report.Latency["p50"])
	}
	assert.Contains(t, rig.Run(t, "", "bench", "--events", rig.WriteFile(t, "e", "\n{\"tool\":{}}")).Stderr, ":2: data.tool.name is missing")
}

func TestTheSignerExampleSignsTheRedactedPrompt(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "signer")
	built := rig.Exec(t, nil, "", "go", "build", "-o", binary, "../docs/examples/signer")
	require.Zero(t, built.Status, built.Stderr)
	server := rig.StartNATS(t)
	signer := rig.Start(t, []string{"NATS_URL=" + server.URL, "SIGNING_KEY=k3y"}, binary, "../docs/examples/signer/hookrail.yaml")
	signer.Await("ready")

	mac := hmac.New(sha256.New, []byte("k3y"))
	mac.Write([]byte(`"mail [REDACTED]"`))
	result := rig.Run(t, `{"model":{"name":"m","prompt":"mail bo@example.org"},"extra":{"n":12.0}}`, "send", "--nats", server.URL, "--json")
	assert.Contains(t, result.Stdout, `"extra":{"n":12.0,"signature":"`+hex.EncodeToString(mac.Sum(nil))+`"}`)
	assert.Zero(t, signer.Stop())
}

func TestCheckListsObserversWithoutTheirSettings(t *testing.T) {
	path := rig.WriteFile(t, "c.yaml", `observers:
- {name: alerts, type: webhook, points: [after_tool], when: "!result.ok", with: {url: "https://example.org/private"}}
- {name: archive, type: file, with: {path: private.jsonl}}`)
	table, asJSON := rig.Run(t, "", "check", path).Stdout, rig.Run(t, "", "check", path, "--json").Stdout
	assert.Regexp(t, `alerts +webhook +after_tool +when …\narchive +file +all +-`, table)
	assert.Regexp(t, `"observers": \[\s+\{\s+"name": "alerts",\s+"type": "webhook"`, asJSON)
	assert.NotContains(t, table+asJSON, "private")
}

func TestMistakesOnTheCommandLineAreNamed(t *testing.T) {
	served := rig.Serve(t, "hooks: []")
	for line, want := range map[string]string{
		"sevre":              "Did you mean this?\n  serve\n",
		"audit --code polcy": `the code "polcy" is not one of [policy token_limit`,
		"stop --run r-1":     "give --tenant",
	} {
		result := rig.Exec(t, []string{"NATS_URL=" + served.NATS}, "", rig.Hookrail(t), strings.Fields(line)...)
		assert.Contains(t, result.Stderr, want, line)
	}
	served.Stop()
	assert.Contains(t, rig.Run(t, "", "send", "--tool", "a", "--nats", served.NATS).Stderr, "start one with `hookrail serve`")
}

func TestSendAndBenchGiveABudgetItsCallID(t *testing.T) {
	served := rig.Serve(t, "hooks: [{name: tokens, type: budget, with: {limit: 2000000}}]")
	sent := rig.Run(t, "", "send", "--nats", served.NATS, "--model", "m", "--prompt", "hello")
	assert.Zero(t, sent.Status, sent.Stdout)
	events := rig.WriteFile(t, "events.jsonl", `{"model":{"name":"m"}}`)
	assert.Contains(t, rig.Run(t, "", "bench", "--nats", served.NATS, "--events", events, "--calls", "2").Stdout, "verdicts  continue 2\n")
}
