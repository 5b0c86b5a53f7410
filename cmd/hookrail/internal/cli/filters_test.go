package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/cmdline"
	"github.com/hookrail/hookrail/processors/unstable/report"
)

func TestAnEmptyFilterIsAUsageError(t *testing.T) {
	for _, name := range []string{"audit", "report", "replay"} {
		command, _, err := newRoot().Find([]string{name})
		require.NoError(t, err)
		for _, flag := range []string{"tenant", "agent", "user", "run", "call", "tool", "model", "verdict", "code", "hook", "point"} {
			require.ErrorContains(t, command.Flags().Set(flag, ""), "cannot be empty", "%s --%s", name, flag)
			require.NoError(t, command.Flags().Set(flag, "x"))
		}
		assert.Equal(t, cmdline.ExitUsage, Main([]string{name, "--user", ""}))
	}
}

func TestAFieldThatNoRecordHasIsNamed(t *testing.T) {
	by := []string{"user", "fields.team", "fields.nope"}
	assert.Equal(t, []string{"fields.nope"}, absentFields(by, []report.Row{{Keys: []string{"", "", ""}}, {Keys: []string{"", "a", ""}}}))
	assert.Empty(t, absentFields(by, nil))
}
