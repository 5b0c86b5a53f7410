// Package consumers tests hookrail consume as a process.
package consumers

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/consumers"
)

func consume(t *testing.T, natsURL, configFile string, args ...string) (p *rig.Process, httpURL string) {
	args = append([]string{"consume", "--nats", natsURL, "-c", configFile, "--http", "127.0.0.1:0"}, args...)
	p = rig.Start(t, nil, rig.Hookrail(t), args...)
	return p, p.Await(`msg=ready http=(\S+)`)[1]
}

// total sums the samples that start with prefix.
func total(t *testing.T, httpURL, prefix string) (sum int) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, httpURL+"/metrics", http.NoBody)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, prefix) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			require.NoError(t, err)
			sum += int(value)
		}
	}
	return sum
}

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(rig.Timeout); !condition(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waiting for %s", what)
	}
}

// archived returns the numbers of a file's records, in the order in which each first appears.
func archived(t *testing.T, path string) (seqs []int64) {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text[:strings.LastIndex(string(text), "\n")+1])) {
		record, err := bus.DecodeRecord([]byte(line))
		require.NoError(t, err)
		if len(seqs) == 0 || record.Seq > seqs[len(seqs)-1] {
			seqs = append(seqs, record.Seq)
		}
	}
	return seqs
}

// connect shortens the observers' lease, so that a kill costs little time.
func connect(t *testing.T, natsURL string, options ...nats.Option) jetstream.JetStream {
	js, err := jetstream.New(rig.Connect(t, natsURL, options...))
	require.NoError(t, err)
	bucket := consumers.BucketConfig()
	bucket.TTL = time.Second
	_, err = js.CreateKeyValue(t.Context(), bucket)
	require.NoError(t, err)
	return js
}

// store publishes the record of an after event. Each two in a row are attempts at one event.
func store(t *testing.T, js jetstream.JetStream, seq int64) {
	r := bus.Record{
		Tenant: "acme", Agent: "bot", Point: bus.AfterModel, Event: bus.EventRef{ID: fmt.Sprint((seq + 1) / 2), Source: "/bot"},
		Name: "gpt", Verdict: bus.Continue, Worker: "w", Seq: seq,
		Result: &bus.RecordedResult{OK: true, Usage: &bus.Usage{InputTokens: 7}},
	}
	await(t, "the stream to take a record", func() bool {
		_, err := js.Publish(t.Context(), r.Subject(), r.Encode(), jetstream.WithMsgID(r.ID()))
		return err == nil
	})
}

func documentedPermissions(t *testing.T) string {
	page, err := os.ReadFile("../../docs/metrics.md")
	require.NoError(t, err)
	found := regexp.MustCompile("(?s)```text\r?\n(publish:.*?)```").FindSubmatch(page)
	require.NotNil(t, found)
	return string(found[1])
}

func TestKillsLoseNothingUnderTheDocumentedPermissions(t *testing.T) {
	t.Parallel()
	server := rig.StartNATS(t, "-c", rig.WriteFile(t, "nats.conf",
		"authorization { users: [{user: admin, password: a}, {user: consumer, password: c, permissions: {\n"+documentedPermissions(t)+"}}] }"))
	js := connect(t, server.URL, nats.UserInfo("admin", "a"))
	archive := filepath.Join(t.TempDir(), "audit.jsonl")
	configFile := rig.WriteFile(t, "hookrail.yaml", fmt.Sprintf("observers: [{name: archive, type: file, from: start, with: {path: %q}}]", archive))
	start := func() (*rig.Process, string) {
		return consume(t, server.URL, configFile, "--nats-user", "consumer", "--nats-password", "c")
	}

	var want []int64
	for round := range 6 {
		p, httpURL := start()
		before := len(want)
		// An odd number, so that a restart falls between an event and its retry.
		for range 501 {
			want = append(want, int64(len(want)+1))
			store(t, js, int64(len(want)))
		}
		if shown := total(t, httpURL, "hookrail_decisions_total"); shown != 0 {
			assert.GreaterOrEqual(t, shown, before, "a counter fell")
		}
		if round%2 == 0 {
			await(t, "some progress", func() bool { return len(archived(t, archive)) > before })
			assert.Zero(t, p.Stop())
		}
		p.Kill()
		assert.NotContains(t, strings.ToLower(p.Output()), "violation")
	}

	_, httpURL := start()
	await(t, "the archive", func() bool { return slices.Contains(archived(t, archive), int64(len(want))) })
	assert.Equal(t, want, archived(t, archive))
	await(t, "the count", func() bool { return total(t, httpURL, "hookrail_decisions_total") >= len(want) })
	assert.Equal(t, len(want), total(t, httpURL, "hookrail_decisions_total"))
	assert.Equal(t, len(want)/2*7, total(t, httpURL, "hookrail_tokens_total"))
}

func TestServeReloadsItsConsumersAndStatusShowsThem(t *testing.T) {
	t.Parallel()
	refusing := httptest.NewServer(http.NotFoundHandler())
	defer refusing.Close()
	archive := filepath.Join(t.TempDir(), "audit.jsonl")
	served := rig.Serve(t, fmt.Sprintf("observers: [{name: alerts, type: webhook, with: {url: %q}}]", refusing.URL+"/tulip"))
	conn := rig.Connect(t, served.NATS)
	call := func(id string) {
		event := `{"specversion":"1.0","id":"` + id + `","source":"/bot","type":"io.hookrail.before_tool.v1","data":{"run":{"user":"ann"},"tool":{"name":"ls"}}}`
		_, err := conn.Request(bus.CallSubject("acme", "bot", bus.BeforeTool), []byte(event), rig.Timeout)
		require.NoError(t, err)
	}
	call("1")
	failing := regexp.MustCompile(`(?s)metrics +running +0.*alerts +observer +failing +1 +the webhook answered 404 Not Found`)
	await(t, "the status", func() bool { return failing.MatchString(rig.Run(t, "", "status", "--nats", served.NATS).Stdout) })

	require.NoError(t, os.WriteFile(served.ConfigFile, []byte("observers: [{name: alerts}]"), 0o600))
	served.Await("the consumers refuse the changed configuration")
	changed := fmt.Sprintf("metrics: {labels: user}\nobservers: [{name: alerts, type: file, with: {path: %q}}]", archive)
	require.NoError(t, os.WriteFile(served.ConfigFile, []byte(changed), 0o600))
	served.Await("consumers reloaded")
	call("2")
	await(t, "both records", func() bool { return len(archived(t, archive)) == 2 })
	const labelled = `hookrail_decisions_total{agent="bot",code="",enforced="true",hook="",point="before_tool",tenant="acme",user="ann"`
	await(t, "the new label", func() bool { return total(t, served.HTTP, labelled) == 1 })
	assert.Equal(t, 2, total(t, served.HTTP, "hookrail_decisions_total"))
	assert.Zero(t, served.Stop())
	assert.NotContains(t, served.Output(), "tulip")
}
