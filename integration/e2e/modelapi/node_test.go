//go:build e2e

package modelapi

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/hooktest"
)

// arrival is a piece of text, and when it came after the call was made.
type arrival struct {
	MS   float64
	Text string
}

type nodeReply struct {
	Text, Error string
	Calls       []string
	Arrivals    []arrival
}

// streamInNode needs `npm ci` in integration/.
func streamInNode(t testing.TB, api string, urls ...string) (replies []nodeReply) {
	t.Helper()
	result := rig.Exec(t, nil, "", "node", append([]string{"testdata/stream.mjs", api}, urls...)...)
	require.Zero(t, result.Status, result.Stderr)
	for line := range strings.Lines(result.Stdout) {
		var reply nodeReply
		require.NoError(t, json.Unmarshal([]byte(line), &reply))
		replies = append(replies, reply)
	}
	require.Len(t, replies, len(urls))
	return replies
}

func TestTheNodeSDKsReadLiveStreams(t *testing.T) {
	hooks := hooktest.Serve(t, `
hooks:
  - {name: no-mail, type: deny, tools: [send_email], with: {reason: No mail.}}
  - {name: banned, type: deny, points: [after_model], when: run.user == "banned", with: {reason: Not for this user.}}
  - {name: pii, type: redact, with: {replacement: "[R]"}}`)
	provider := startWriter(t, []string{"Please", " write to bo@exam", "ple.org", " now."}, steadily)
	live, _ := startProxy(t, hooks, provider.URL)
	checking, _ := startProxy(t, hooks, provider.URL, "--check-tool-calls")
	banned, _ := startProxy(t, hooks, provider.URL, "--run", `{"user":"banned"}`)
	for _, sdk := range sdkStreams {
		replies := streamInNode(t, sdk.name, live.url, checking.url, banned.url)
		assert.Equal(t, nodeReply{"Please write to [R] now.", "", []string{"send_email", "clock"}, replies[0].Arrivals}, replies[0])
		assert.Regexp(t, `^Please write to \[R\] now.\s*The call to send_email was not made. No mail.$`, replies[1].Text, replies[1].Error)
		assert.Equal(t, []string{"clock"}, replies[1].Calls)
		assert.Contains(t, replies[2].Error, "Not for this user.")
		assert.Empty(t, replies[2].Arrivals)
	}
}
