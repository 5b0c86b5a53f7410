package console

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

// linkOf returns the link that a process printed.
func linkOf(p *rig.Process) string { return p.Await(`The console is at (\S+)\n`)[1] }

// fetch calls the API of the console at link, with the token that the link carries.
func fetch(t testing.TB, link, path string) string {
	t.Helper()
	base, token, _ := strings.Cut(link, "#token=")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, base+"api/"+path, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, string(body))
	return string(body)
}

func TestTheDemoFillsEveryPageAndLeavesNothing(t *testing.T) {
	demo := rig.Start(t, nil, rig.Hookrail(t), "demo", "--console")
	link, chainFile := linkOf(demo), demo.Await(`Chain +(\S+)`)[1]
	for path, want := range map[string]string{
		"decisions?verdict=deny": "no-recursive-delete", "decisions?run=refund-3001": `"agent":"billing"`, "history?range=5m": "Force pushes",
		"approvals": `"status":"pending"`, "budgets": "daily-spend", "stops": "crawler", "workers": "no-force-push",
	} {
		for deadline := time.Now().Add(rig.Timeout); !strings.Contains(fetch(t, link, path), want); time.Sleep(100 * time.Millisecond) {
			require.True(t, time.Now().Before(deadline), "%s never held %s", path, want)
		}
	}
	assert.FileExists(t, chainFile)
	assert.Zero(t, demo.Stop(), demo.Output())
	assert.NoFileExists(t, chainFile)
}
