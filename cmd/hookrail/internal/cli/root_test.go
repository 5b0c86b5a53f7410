package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/cmdline"
)

func TestHelpOnAnUnknownCommandIsAUsageError(t *testing.T) {
	assert.Equal(t, cmdline.ExitUsage, Main([]string{"help", "nope"}))
	assert.Equal(t, cmdline.ExitUsage, Main([]string{"help", "audit", "nope"}))

	assert.Zero(t, Main([]string{"help"}))
	assert.Zero(t, Main([]string{"help", "audit", "export"}))
	assert.Zero(t, Main([]string{"help", "install", "codex"}))
}

func TestCompletionForAnUnknownShellIsAUsageError(t *testing.T) {
	assert.Equal(t, cmdline.ExitUsage, Main([]string{"completion", "nope"}))
	assert.Zero(t, Main([]string{"completion"}))
}
