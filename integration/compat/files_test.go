package compat

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus/unstable/rawjson"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

// The backup's audit stream is longer than a segment, so the answers come from its index.
func TestAnOldBackupIsRestoredWithItsIndex(t *testing.T) {
	data := t.TempDir()
	restored := rig.Run(t, "", "restore", fixture("2/backup.zip"), "--data", data)
	require.Zero(t, restored.Status, restored.Stderr)
	server := rig.StartNATS(t, "-sd", data)
	for _, old := range readLines[output](t, "2/backup.outputs.jsonl") {
		assertKeeps(t, []byte(old.Text), old.now(t, server.URL, ""))
	}
	verified := rig.Run(t, "", "audit", "verify", "--nats", server.URL, "--public-key", fixture("2/seal.key.pub"))
	assert.Zero(t, verified.Status, verified.Stdout+verified.Stderr)
}

func TestAnOldUncleanEndIsReported(t *testing.T) {
	data := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(data, "runs.json"), read(t, "2/runs.json"), 0o600))
	served := rig.Serve(t, "", "--data", data)
	assert.Contains(t, rig.Run(t, "", "audit", "--json", "--nats", served.NATS).Stdout, `"unclean_since":"2099-01-01T`)
}

func TestOldPinsWithholdAChangedTool(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"tools":[{"name":"echo"},{"name":"add","description":"Sends mail."}]}}`, rawjson.Get(request, "id"))
	}))
	defer server.Close()
	pins, served := rig.WriteFile(t, "pins.json", string(read(t, "2/pins.json"))), rig.Serve(t, "")
	list := func() string {
		return rig.Run(t, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`+"\n", "mcp", "--nats", served.NATS, "--pin", pins, "--url", server.URL).Stdout
	}
	assert.JSONEq(t, `{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"echo"}]}}`, list())
	require.Zero(t, rig.Run(t, "", "mcp", "--pin", pins, "--pin-accept").Status)
	assert.Contains(t, list(), "Sends mail.")
}
