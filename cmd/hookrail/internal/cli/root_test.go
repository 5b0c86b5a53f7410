package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHelpOnAnUnknownCommandIsAUsageError(t *testing.T) {
	assert.Equal(t, exitUsage, Main([]string{"help", "nope"}))
	assert.Equal(t, exitUsage, Main([]string{"help", "audit", "nope"}))

	assert.Zero(t, Main([]string{"help"}))
	assert.Zero(t, Main([]string{"help", "audit", "export"}))
	assert.Zero(t, Main([]string{"help", "install", "codex"}))
}

func TestCompletionForAnUnknownShellIsAUsageError(t *testing.T) {
	assert.Equal(t, exitUsage, Main([]string{"completion", "nope"}))
	assert.Zero(t, Main([]string{"completion"}))
}
