package cli

import (
	"io"
	"os"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/hooktest"
)

func TestExportKeepsAnExistingFile(t *testing.T) {
	js, err := jetstream.New(hooktest.Serve(t, "hooks: [{name: pii, type: redact}]").Conn)
	require.NoError(t, err)
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("old.jsonl", []byte("earlier"), 0o600))

	export := func(file io.Writer) error {
		_, err := audit.Export(t.Context(), js, file, audit.Start{})
		return err
	}
	require.ErrorContains(t, writeNewFile("old.jsonl", export), "old.jsonl already exists")
	kept, err := os.ReadFile("old.jsonl")
	require.NoError(t, err)
	assert.Equal(t, "earlier", string(kept))

	require.NoError(t, writeNewFile("new.jsonl", export))
	assert.FileExists(t, "new.jsonl")
	files, err := os.ReadDir(".")
	require.NoError(t, err)
	assert.Len(t, files, 2, "no partial file is left")
}
