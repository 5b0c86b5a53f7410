package cli

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/cmdline"
)

func TestAnEmptyUpstreamKeyIsRefused(t *testing.T) {
	run := func(args ...string) error {
		cmd := newProxyCommand()
		cmd.SetOut(io.Discard)
		cmd.SetErr(io.Discard)
		// The timeout is checked after the key, and keeps the proxy from starting.
		cmd.SetArgs(append(args, "--upstream=http://127.0.0.1:0", "--nats=127.0.0.1:0", "--timeout=0"))
		return cmd.ExecuteContext(t.Context())
	}
	assert.ErrorContains(t, run(), "--timeout")
	for _, flag := range []string{"upstream-key", "upstream-key-file"} {
		t.Run(flag, func(t *testing.T) {
			assert.ErrorContains(t, run("--"+flag+"="), "set but empty")
			t.Setenv(cmdline.VariableFor(flag), "")
			assert.ErrorContains(t, run(), "set but empty")
			assert.ErrorContains(t, run("--upstream-key=local"), "--timeout")
		})
	}
}
