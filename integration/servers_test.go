package integration

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
	"github.com/hookrail/hookrail/processors/consumers"
	"github.com/hookrail/hookrail/processors/state"
)

func unchanged(line string) string { return line }

func copyLines(to, from net.Conn, edit func(string) string) {
	defer func() { _ = to.Close() }()
	for lines := bufio.NewReader(from); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		_, _ = io.WriteString(to, edit(line))
	}
}

// relaying returns the URL of a relay to a real server, which edits the lines of the protocol.
func relaying(t *testing.T, url string, toServer, toClient func(string) string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", strings.TrimPrefix(url, "nats://"))
			if err != nil {
				return
			}
			go copyLines(server, client, toServer)
			go copyLines(client, server, toClient)
		}
	}()
	return "nats://" + listener.Addr().String()
}

// announcing changes only the version in a server's INFO lines. It sends one more after the greeting.
func announcing(t *testing.T, version, url string) string {
	announced := regexp.MustCompile(`^(INFO .*?"version":")[^"]*`)
	return relaying(t, url, unchanged, func(line string) string { return announced.ReplaceAllString(line, "${1}"+version) })
}

// A cluster drops requests while it elects a leader, which can take longer than the NATS client waits by itself.
func TestAStartOutlastsAnElection(t *testing.T) {
	const dropped = 2
	for _, service := range []string{"worker", "consume"} {
		t.Run(service, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int32
			url := relaying(t, rig.StartNATS(t).URL, func(line string) string {
				if strings.HasPrefix(line, "PUB $JS.API.STREAM.INFO.") && requests.Add(1) <= dropped {
					return "PUB lost 0\r\n"
				}
				return line
			}, unchanged)
			rig.Start(t, nil, rig.Hookrail(t), service, "--nats", url, "--http", "127.0.0.1:0").Await("msg=ready")
			assert.Greater(t, int(requests.Load()), dropped)
		})
	}
}

// refusal returns what a service says as it refuses to start.
func refusal(t *testing.T, args ...string) string {
	t.Helper()
	p := rig.Start(t, nil, rig.Hookrail(t), args...)
	require.Equal(t, "hookrail:", p.Await(`hookrail:|msg=ready|RESULT`)[0], "%s started", args[0])
	require.Equal(t, 1, p.Wait())
	return p.Output()
}

func TestAnOldServerIsRefused(t *testing.T) {
	s := newSetupTarget(t, rig.StartNATS(t).URL)
	for _, version := range []string{"2.10.29", "2.14.2"} {
		for _, command := range []string{"worker", "consume", "setup"} {
			assert.Contains(t, refusal(t, command, "--nats", announcing(t, version, s.url)), "version "+version+", and Hookrail needs 2.14.3 or later")
		}
	}
	assert.Equal(t, 8, strings.Count(s.run(0, "--dry-run"), "would create"), "no stream was made on it")
	rig.Worker(t, announcing(t, "2.16.0-RC.1", s.url))
}

// createAsAnOldServerDid leaves out the settings that NATS 2.10 did not know.
func createAsAnOldServerDid(t *testing.T, js jetstream.JetStream) {
	for _, config := range append(state.StreamConfigs(), consumers.StreamConfig()) {
		config.AllowMsgTTL, config.AllowAtomicPublish = false, false
		_, err := js.CreateStream(t.Context(), config)
		require.NoError(t, err)
	}
}

func TestSetupUpdatesStreamsThatServicesRefuse(t *testing.T) {
	s := newSetupTarget(t, rig.StartNATS(t).URL)
	createAsAnOldServerDid(t, s.js)
	assert.Regexp(t, "HOOKRAIL_LEDGER has allow_msg_ttl false.*`hookrail setup`", refusal(t, "worker", "--nats", s.url))
	assert.Regexp(t, "HOOKRAIL_METRICS has allow_atomic false.*`hookrail setup`", refusal(t, "consume", "--nats", s.url))
	updated := s.run(0)
	assert.Equal(t, len(state.StreamConfigs()), strings.Count(updated, "allow_msg_ttl false -> true"), updated)
	assert.Regexp(t, `HOOKRAIL_METRICS +updated +allow_atomic false -> true`, updated)

	for setting, damage := range map[string]struct {
		stream string
		change func(*jetstream.StreamConfig)
	}{
		"discard":              {bus.AuditStream, func(c *jetstream.StreamConfig) { c.Discard, c.MaxBytes = jetstream.DiscardOld, 1<<20 }},
		"subjects":             {bus.AuditStream, func(c *jetstream.StreamConfig) { c.Subjects = []string{bus.AuditSubjects} }},
		"no_ack":               {bus.AuditStream, func(c *jetstream.StreamConfig) { c.NoAck = true }},
		"retention":            {bus.AuditStream, func(c *jetstream.StreamConfig) { c.Retention = jetstream.InterestPolicy }},
		"max_msgs_per_subject": {bus.AuditStream, func(c *jetstream.StreamConfig) { c.MaxMsgsPerSubject = 10 }},
		"max_age":              {"HOOKRAIL_CONTROL", func(c *jetstream.StreamConfig) { c.MaxAge = time.Hour }},
		"republish":            {"HOOKRAIL_CONTROL", func(c *jetstream.StreamConfig) { c.RePublish = nil }},
	} {
		stream, err := s.js.Stream(t.Context(), damage.stream)
		require.NoError(t, err)
		config := stream.CachedInfo().Config
		damage.change(&config)
		_, err = s.js.UpdateStream(t.Context(), config)
		require.NoError(t, err)
		assert.Contains(t, refusal(t, "worker", "--nats", s.url), damage.stream+" has "+setting)
		assert.Regexp(t, damage.stream+" +updated +"+setting, s.run(0))
	}
	rig.Worker(t, s.url)
}

// Nobody could run setup on the server of a serve that refuses to start.
func TestServeUpdatesItsOwnStreams(t *testing.T) {
	old := rig.StartNATS(t)
	createAsAnOldServerDid(t, newSetupTarget(t, old.URL).js)
	old.Stop()
	served := rig.Serve(t, "", "--data", old.Data)
	assert.Equal(t, 8, strings.Count(newSetupTarget(t, served.NATS).run(0), "unchanged"))
}

func TestSetupSizesEveryStream(t *testing.T) {
	config := rig.WriteFile(t, "nats.conf", "accounts { A { jetstream { max_bytes_required: true }, users: [{user: u, password: p}] } }\nno_auth_user: u")
	s := newSetupTarget(t, rig.StartNATS(t, "-c", config).URL)
	assert.Contains(t, refusal(t, "worker", "--nats", s.url), "--stream-max-bytes")
	assert.Contains(t, s.run(1, "--max-bytes", "8MiB"), "--stream-max-bytes")
	assert.Contains(t, s.run(2, "--stream-max-bytes", "nope=1MiB"), "HOOKRAIL_VAULT")
	created := s.run(0, "--stream-max-bytes", "vault=4MiB", "--stream-max-bytes", "2MiB")
	assert.Regexp(t, `HOOKRAIL_VAULT +created +replicas 1, max_bytes 4.0 MiB`, created)
	assert.Regexp(t, `KV_HOOKRAIL_OBSERVERS +created +replicas 1, max_bytes 2.0 MiB`, created)
	assert.Equal(t, 8, strings.Count(s.run(0), "unchanged"))
	assert.EqualValues(t, 8<<20, s.audit().Config.MaxBytes)
	rig.Worker(t, s.url)
	rig.Start(t, nil, rig.Hookrail(t), "consume", "--nats", s.url).Await("msg=ready")
}

func TestEveryCommandReachesJetStreamInAnotherDomain(t *testing.T) {
	port := rig.FreePort(t)
	rig.StartNATS(t, "-c", rig.WriteFile(t, "hub.conf", "jetstream { domain: hub }\nleafnodes { listen: \"127.0.0.1:"+port+"\" }"))
	leaf := rig.StartNATS(t, "-c", rig.WriteFile(t, "leaf.conf", "jetstream { domain: edge }\nleafnodes { remotes: [{url: \"nats://127.0.0.1:"+port+"\"}] }"))
	env := []string{"HOOKRAIL_NATS=" + leaf.URL, "HOOKRAIL_JS_DOMAIN=hub"}
	run := func(args ...string) string {
		result := rig.Exec(t, env, "", rig.Hookrail(t), args...)
		assert.Empty(t, result.Stderr, args)
		return result.Stdout
	}
	start := func(args ...string) *rig.Process {
		p := rig.Start(t, env, rig.Hookrail(t), args...)
		p.Await("msg=ready")
		return p
	}
	config := rig.WriteFile(t, "hookrail.yaml", fmt.Sprintf(`
hooks: [{name: quota, type: budget, tools: [pay], with: {unit: calls, limit: 1}}]
audit: {mode: strict}
observers: [{name: copy, type: file, with: {path: %q}}]`, t.TempDir()+"/copy.jsonl"))
	run("setup")
	start("worker", "-c", config)
	start("consume", "-c", config)
	start("gateway", "--http", "127.0.0.1:0")

	assert.Contains(t, run("send", "--tool", "pay"), "continue")
	assert.Contains(t, run("send", "--tool", "pay"), "budget")
	assert.Contains(t, run("budgets"), "quota")
	run("stop", "--tenant", "default")
	assert.Regexp(t, `(?s)pay.*pay.*stop`, run("audit"))
	assert.Contains(t, run("audit", "verify"), "OK")
	require.Eventually(t, func() bool {
		return regexp.MustCompile(`metrics +running +0(?s:.*)observer +running +0`).MatchString(run("status"))
	}, rig.Timeout, 100*time.Millisecond)

	account, err := newSetupTarget(t, leaf.URL).js.AccountInfo(context.Background())
	require.NoError(t, err)
	assert.Zero(t, account.Streams, "a stream was made on the leaf")
	assert.Contains(t, rig.Run(t, "", "setup", "--js-domain", "a.b").Stderr, "JetStream domain")
}
