package modelapi

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/hooktest"
)

const masking = "hooks: [{name: pii, type: redact, with: {replacement: '[R]'}}]"

func TestCallersGiveTheirTokenAndTheProxyTheKey(t *testing.T) {
	key := "sk-" + strings.Repeat("real", 8)
	tokens := rig.WriteFile(t, "tokens.yaml", "version: 1\nagents: [{token: "+madeUpKey+", tenant: globex}]\n")
	hooks := hooktest.Serve(t, "hooks: []")
	provider := startProvider(t, func(w http.ResponseWriter, r *http.Request, reply string) {
		if r.Header.Get("X-Fail") != "" {
			w.WriteHeader(http.StatusBadRequest)
			reply = `{"error":{"message":"not for ` + key + `"}}`
		}
		_, _ = io.WriteString(w, reply)
	})
	to, process := startProxy(t, hooks, provider.URL, "--tokens", tokens, "--upstream-key-file", rig.WriteFile(t, "key", "\ufeff"+key+"\r\n"))
	for _, sdk := range sdkCalls {
		got, err := sdk.call(t.Context(), ask{target: to})
		require.NoError(t, err)
		assert.Equal(t, replyWith("bo@example.org"), got)
		header := provider.take()[0].header
		assert.Contains(t, []string{"Bearer " + key + "|", "|" + key}, header.Get("Authorization")+"|"+header.Get("X-Api-Key"))
	}
	assert.Equal(t, "globex", hooks.Records(1)[0].Tenant)
	assert.Equal(t, 401, post(t, to, hello, "X-Api-Key", key).StatusCode)
	require.Empty(t, provider.take())

	body, err := io.ReadAll(post(t, to, hello, "X-Api-Key", madeUpKey, "X-Fail", "yes").Body)
	require.NoError(t, err)
	assert.Contains(t, string(body), "not for ****")
	assert.NotContains(t, string(body)+process.Output()+hooks.Records(14)[13].Result.Error, "real")
}

func TestToolRulesHoldForAnAgentThatOnlyChangedItsBaseURL(t *testing.T) {
	hooks := hooktest.Serve(t, `
hooks:
  - {name: no-mail, type: deny, tools: [send_email], with: {reason: No mail.}}
  - {name: no-clock, type: deny, tools: [clock], when: run.user == "strict", with: {reason: No clock.}}
  - {name: zone, type: set, tools: [clock], with: {tool.args.zone: '"UTC"'}}
  - {name: pii, type: redact, points: [after_model], with: {replacement: "[R]"}}`)
	to, _ := startProxy(t, hooks, startProvider(t, nil).URL, "--check-tool-calls")
	for _, sdk := range sdkCalls {
		got, err := sdk.call(t.Context(), ask{target: to})
		require.NoError(t, err, sdk.name)
		assert.Regexp(t, `^write to \[R\] now\s*The call to send_email was not made. No mail.$`, got.text, sdk.name)
		assert.Equal(t, seen{text: got.text, calls: []string{`call_2 clock {"zone":"UTC"}`}}, got, sdk.name)

		got, err = sdk.call(t.Context(), ask{target: to, user: "strict"})
		require.NoError(t, err, sdk.name)
		assert.Regexp(t, `No mail.\s*The call to clock was not made. No clock.$`, got.text, sdk.name)
		assert.Equal(t, seen{text: got.text, final: true}, got, sdk.name)
	}
}

func TestAPauseResumesAfterARestart(t *testing.T) {
	hooks, provider := hooktest.Serve(t, "hooks: [{name: ask, type: approval, points: [before_model]}]"), startProvider(t, nil)
	to, first := startProxy(t, hooks, provider.URL)
	require.NotEmpty(t, post(t, to, hello).Header.Get("Hookrail-Interrupt"))
	first.Kill()
	result := rig.Run(t, "", "approvals", "approve", hooks.Records(1)[0].Interrupt.ID, "--nats", hooks.URL)
	require.Zero(t, result.Status, result.Stderr)

	to, _ = startProxy(t, hooks, provider.URL)
	assert.Empty(t, post(t, to, hello).Header.Get("Hookrail-Interrupt"))
	assert.NotEmpty(t, post(t, to, hello).Header.Get("Hookrail-Interrupt"))
	assert.Len(t, provider.take(), 1)
}

func TestKillingAWorkerInMidStreamChangesNothing(t *testing.T) {
	hooks, config := hooktest.Serve(t, masking), rig.WriteFile(t, "hookrail.yaml", masking)
	require.NoError(t, hooks.Worker.Drain(t.Context()))
	doomed := rig.Worker(t, hooks.URL, "-c", config)
	frozen, resumed := make(chan struct{}), make(chan struct{})
	provider := startWriter(t, []string{"First write to bo@exam", "ple.org, and then ", "rest."}, func(_ time.Time, piece int) {
		if piece > 0 {
			<-[]chan struct{}{frozen, resumed}[piece-1]
		}
	})
	to, _ := startProxy(t, hooks, provider.URL)

	var started, wentOn, ended sync.WaitGroup
	for _, sdk := range sdkStreams {
		started.Add(1)
		wentOn.Add(1)
		start, goOn := sync.OnceFunc(started.Done), sync.OnceFunc(wentOn.Done)
		ended.Go(func() {
			defer start()
			defer goOn()
			var text string
			assert.NoError(t, sdk.stream(t.Context(), ask{target: to}, func(piece string) {
				if text += piece; strings.Contains(text, "write to") {
					start()
				}
				if strings.Contains(text, "then") {
					goOn()
				}
			}))
			assert.Equal(t, "First write to [R], and then rest.", text, sdk.name)
		})
	}
	started.Wait()
	// The worker takes the pieces that complete the address, and dies with them.
	doomed.Signal(syscall.SIGSTOP)
	close(frozen)
	rig.Worker(t, hooks.URL, "-c", config)
	doomed.Kill()
	wentOn.Wait()
	close(resumed)
	ended.Wait()
}
