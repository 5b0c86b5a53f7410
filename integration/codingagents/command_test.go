package codingagents

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

const noPush = `
hooks:
  - name: no-push
    type: deny
    when: tool.annotations.kind == "shell" && runs(tool.args.command, "git push")
    with: {reason: Ask first.}
`

func bashEvent(command string) string {
	return `{"session_id":"s","cwd":"/repo","hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"` + command + `"}}`
}

func TestHookDeniesABadCommandLine(t *testing.T) {
	served := rig.Serve(t, noPush)
	hook := func(variable string, args ...string) rig.Result {
		env := []string{"HOOKRAIL_NATS=" + served.NATS, "HOOKRAIL_TIMEOUT=1m", variable}
		return rig.Exec(t, env, bashEvent("ls"), rig.Hookrail(t), append([]string{"hook"}, args...)...)
	}
	require.Equal(t, rig.Result{Stdout: "{}\n"}, hook("A=", "codex"))
	assert.Regexp(t, `"deny".*Ask the user to start Hookrail`, hook("A=", "codex", "--nats", "127.0.0.1:"+rig.FreePort(t)).Stdout)

	for want, result := range map[string]rig.Result{
		"unknown flag: --tennant":      hook("A=", "codex", "--tennant", "a"),
		"HOOKRAIL_WAIT is not a valid": hook("HOOKRAIL_WAIT=soon", "codex"),
		"--timeout must be":            hook("A=", "codex", "--timeout", "0"),
		"--run:":                       hook("HOOKRAIL_RUN={", "codex"),
		"agent name must be":           hook("A=", "codex", "--agent", "a.b"),
		"name one host":                hook("A=", "codex", "gemini"),
		"NKey file":                    hook("A=", "codex", "--nkey", filepath.Join(t.TempDir(), "none")),
	} {
		assert.Zero(t, result.Status, want)
		assert.Contains(t, result.Stdout, `"permissionDecision":"deny"`, want)
		assert.Contains(t, result.Stdout, want)
	}
	for want, result := range map[string]rig.Result{
		"the host must be": hook("A=", "claude"),
		"name one host":    hook("A="),
		"unknown flag":     hook("A=", "--tennant", "codex"),
	} {
		assert.Equal(t, 2, result.Status, want)
		assert.Empty(t, result.Stdout)
		assert.Contains(t, result.Stderr, want)
	}
}

func TestInstall(t *testing.T) {
	home := t.TempDir()
	path := filepath.Join(home, ".claude", "settings.json")
	install := func(args ...string) rig.Result {
		env := []string{"HOME=" + home, "CLAUDE_CONFIG_DIR=", "HOOKRAIL_NATS_TOKEN=tulip42", "HOOKRAIL_TENANT=acme"}
		result := rig.Exec(t, env, "", rig.Hookrail(t), append([]string{"install", "claude-code"}, args...)...)
		require.Zero(t, result.Status, result.Stderr)
		assert.NotContains(t, result.Stdout+result.Stderr, "tulip42")
		return result
	}
	assert.Contains(t, install("--dry-run").Stdout, `+    "PreToolUse": [`)
	require.NoDirExists(t, filepath.Dir(path))

	flags := []string{"--nats", "nats://bo:tulip42@127.0.0.1:1", "--nats-password", "tulip42", "--run", `{"context":{"token":"tulip42"}}`, "--creds", "bo.creds", "--wait", "2m"}
	assert.Equal(t, 4, strings.Count(install(flags...).Stderr, "was not written"))
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.NotContains(t, string(text), "tulip42")
	assert.Regexp(t, `hookrail\S* hook claude-code --creds \S*/codingagents/bo.creds\S* --tenant acme --timeout 10s --wait 2m0s",\s+"timeout": 135,`, string(text))

	assert.Contains(t, install(flags...).Stdout, "already")
	assert.Contains(t, install("--remove").Stdout, "Took the hook out")
	text, err = os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "{}\n", string(text))
}

func TestInstallPrefersTheSmallBinaryBesideIt(t *testing.T) {
	dir := t.TempDir()
	large, small, settings := filepath.Join(dir, "hookrail"), filepath.Join(dir, "hookrail-hook"), filepath.Join(dir, "settings.json")
	require.Zero(t, rig.Exec(t, nil, "", "cp", rig.Hookrail(t), large).Status)
	served := rig.Serve(t, noPush)
	install := func() string {
		require.Zero(t, rig.Exec(t, nil, "", large, "install", "claude-code", "--file", settings, "--nats", served.NATS).Status)
		text, err := os.ReadFile(settings)
		require.NoError(t, err)
		return string(text)
	}
	before := install()
	require.Contains(t, before, large+" hook claude-code")
	require.NoError(t, os.Symlink(rig.HookrailHook(t), small))
	require.Equal(t, strings.ReplaceAll(before, large, small), install())

	for command, want := range map[string]string{"ls": "{}", "git push": "Ask first."} {
		args := []string{"hook", "claude-code", "--nats", served.NATS, "--timeout", "1m"}
		result := rig.Exec(t, nil, bashEvent(command), small, args...)
		assert.Contains(t, result.Stdout, want)
		assert.Equal(t, rig.Run(t, bashEvent(command), args...), result)
	}
}
