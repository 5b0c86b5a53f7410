//go:build e2e

package integration

import (
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

// filesystem is the real filesystem server behind hookrail mcp, as the official client sees it.
type filesystem struct {
	session  *mcp.ClientSession
	served   *rig.Served
	root     string
	progress chan string
}

func startFilesystem(t *testing.T, config string) *filesystem {
	t.Helper()
	program, err := filepath.Abs("node_modules/.bin/mcp-server-filesystem")
	require.NoError(t, err)
	require.FileExists(t, program, "run npm ci in integration/")
	f := &filesystem{served: rig.Serve(t, config), progress: make(chan string, 8)}
	f.root, err = filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	proxy := exec.CommandContext(context.WithoutCancel(t.Context()), rig.Hookrail(t), "mcp", "--nats", f.served.NATS, "--tenant", "acme", "--", program, f.root)
	proxy.Env, proxy.Stderr = []string{"PATH=" + os.Getenv("PATH")}, t.Output()
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { f.progress <- r.Params.Message },
	})
	f.session, err = client.Connect(t.Context(), &mcp.CommandTransport{Command: proxy, TerminateDuration: rig.Timeout}, nil)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, f.session.Close()) })
	return f
}

func (f *filesystem) call(ctx context.Context, tool, file, content string) (*mcp.CallToolResult, error) {
	ctx, cancel := context.WithTimeout(ctx, rig.Timeout)
	defer cancel()
	args := map[string]string{"path": filepath.Join(f.root, file)}
	if content != "" {
		args["content"] = content
	}
	return f.session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: args, Meta: mcp.Meta{"progressToken": file}})
}

func mcpText(text string) []mcp.Content { return []mcp.Content{&mcp.TextContent{Text: text}} }

func TestTheFilesystemServerBehindTheChain(t *testing.T) {
	f := startFilesystem(t, `
hooks:
  - {name: secrets, type: redact}
  - name: no-env-files
    type: deny
    when: tool.annotations.kind == "write" && tool.annotations.destructive && tool.paths.exists(p, p.endsWith(".env"))
    with: {reason: Environment files are read-only.}
`)
	original := "REGION=eu\nGITHUB=" + "ghp_" + strings.Repeat("a1B2c3D4e5F6", 3) + "\n"
	require.NoError(t, os.WriteFile(filepath.Join(f.root, ".env"), []byte(original), 0o600))

	result, err := f.call(t.Context(), "write_file", ".env", "gone")
	require.NoError(t, err)
	assert.True(t, result.IsError)
	assert.Equal(t, mcpText("Environment files are read-only."), result.Content)

	result, err = f.call(t.Context(), "read_text_file", ".env", "")
	require.NoError(t, err)
	const masked = "REGION=eu\nGITHUB=[REDACTED]\n"
	assert.Equal(t, mcpText(masked), result.Content)
	assert.Equal(t, map[string]any{"content": masked}, result.StructuredContent)

	large := strings.Repeat("plain <words> & é\n", 100_000)
	_, err = f.call(t.Context(), "write_file", "notes.txt", large)
	require.NoError(t, err)
	result, err = f.call(t.Context(), "read_text_file", "notes.txt", "")
	require.NoError(t, err)
	assert.True(t, assert.ObjectsAreEqual(mcpText(large), result.Content), "a file larger than one NATS message comes back whole")

	picture := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(picture)
	require.NoError(t, os.WriteFile(filepath.Join(f.root, "noise.png"), picture, 0o600))
	result, err = f.call(t.Context(), "read_media_file", "noise.png", "")
	require.NoError(t, err)
	assert.True(t, assert.ObjectsAreEqual([]mcp.Content{&mcp.ImageContent{Data: picture, MIMEType: "image/png"}}, result.Content), "masking leaves an image alone")

	f.served.Kill()
	result, err = f.call(t.Context(), "write_file", "unchecked.txt", "text")
	require.NoError(t, err)
	assert.True(t, result.IsError)
	assert.NoFileExists(t, filepath.Join(f.root, "unchecked.txt"))
}

func TestAPausedMCPCallWaitsForAPerson(t *testing.T) {
	f := startFilesystem(t, "hooks: [{name: review, type: approval, when: tool.annotations.destructive}]")
	// pause starts a write, and returns the approval that it waits for.
	pause := func(ctx context.Context, file string) (id string, ended chan *mcp.CallToolResult) {
		ended = make(chan *mcp.CallToolResult, 1)
		go func() {
			result, _ := f.call(ctx, "write_file", file, "text")
			ended <- result
		}()
		select {
		case message := <-f.progress:
			id = regexp.MustCompile(`hookrail approvals approve ([^)]+)`).FindStringSubmatch(message)[1]
		case <-time.After(rig.Timeout):
			require.FailNow(t, "the call did not pause")
		}
		return id, ended
	}
	settle := func(verb, id string) {
		result := rig.Run(t, "", "approvals", verb, id, "--nats", f.served.NATS)
		require.Zero(t, result.Status, result.Stderr)
	}
	impatient, cancel := context.WithCancel(t.Context())
	cancelledID, cancelled := pause(impatient, "cancelled.txt")
	cancel()
	<-cancelled
	approvedID, approved := pause(t.Context(), "approved.txt")
	declinedID, declined := pause(t.Context(), "declined.txt")

	listing, err := f.call(t.Context(), "list_directory", ".", "")
	require.NoError(t, err)
	assert.Equal(t, mcpText(""), listing.Content, "other calls go on, and nothing is written yet")

	settle("approve", cancelledID)
	settle("approve", approvedID)
	result := <-approved
	require.NotNil(t, result)
	assert.False(t, result.IsError)
	settle("decline", declinedID)
	result = <-declined
	require.NotNil(t, result)
	require.Len(t, result.Content, 1)
	assert.Regexp(t, `^A person declined this call. It stays declined until \S+$`, result.Content[0].(*mcp.TextContent).Text)

	listing, err = f.call(t.Context(), "list_directory", ".", "")
	require.NoError(t, err)
	assert.Equal(t, mcpText("[FILE] approved.txt"), listing.Content)

	// The proxy must still end cleanly when its client leaves during a pause.
	pause(t.Context(), "abandoned.txt")
}
