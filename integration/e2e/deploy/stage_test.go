//go:build e2e

package deploy

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/internal/rig"
)

// stage is a copy of deploy/ with its secrets made, whose containers run as processes on loopback.
type stage struct {
	t       *testing.T
	dir     string
	secrets map[string]string
	// addresses maps a container's HOST:PORT to the one that stands in for it.
	addresses map[string]string
	// caFile is set if NATS has TLS.
	caFile string
}

func newStage(t *testing.T) *stage {
	s := &stage{t: t, dir: filepath.Join(t.TempDir(), "deploy"), addresses: map[string]string{}}
	require.NoError(t, os.CopyFS(s.dir, os.DirFS(rig.Deploy(""))))
	require.NoError(t, os.RemoveAll(s.path(".env")))
	require.NoError(t, os.RemoveAll(s.path("secrets")))
	s.makeSecrets()
	s.secrets = s.variables(".env")
	return s
}

func (s *stage) variables(file string) map[string]string {
	all := map[string]string{}
	for line := range strings.Lines(s.read(file)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		all[name] = value
	}
	return all
}

// assertOwnSecrets lets a NATS server have the passwords, and Hookrail that of its own user.
func (s *stage) assertOwnSecrets(c container) {
	user, holdsStateKey := c.env["HOOKRAIL_NATS_USER"], c.args[0] == "worker" || c.args[0] == "gateway"
	for name, secret := range s.secrets {
		own := name == strings.ToUpper(user)+"_PASSWORD" || (c.args[0] == "--config" && strings.HasSuffix(name, "_PASSWORD")) || (holdsStateKey && name == "HOOKRAIL_STATE_KEY")
		for _, value := range c.env {
			assert.False(s.t, !own && strings.Contains(value, secret), "%s is given %s", c.host, name)
		}
	}
}

func (s *stage) makeSecrets() {
	result := rig.Exec(s.t, nil, "", s.path("make-secrets.sh"))
	require.Zero(s.t, result.Status, result.Stderr)
}

func (s *stage) path(name string) string { return filepath.Join(s.dir, name) }

func (s *stage) read(name string) string {
	text, err := os.ReadFile(s.path(name))
	require.NoError(s.t, err)
	return string(text)
}

func (s *stage) address(host, port string) string {
	key := host + ":" + port
	if s.addresses[key] == "" {
		s.addresses[key] = "127.0.0.1:" + rig.FreePort(s.t)
	}
	return s.addresses[key]
}

// container is what Compose and Kubernetes both come down to.
type container struct {
	host string
	args []string
	env  map[string]string
	// mounts maps a path in the container to one here.
	mounts map[string]string
}

var hostAndPort = regexp.MustCompile(`(0\.0\.0\.0|[\w-]*nats-[\w.-]+):(\d+)`)

// translate changes addresses and mounted paths, and nothing else.
func (s *stage) translate(c container, text string) string {
	for inside, outside := range c.mounts {
		if before, after, found := strings.Cut(text, inside); found && (before == "" || strings.HasSuffix(before, "=")) {
			return before + outside + after
		}
	}
	return hostAndPort.ReplaceAllStringFunc(text, func(found string) string {
		host, port, _ := strings.Cut(strings.Replace(found, "0.0.0.0", c.host, 1), ":")
		return s.address(host, port)
	})
}

func (s *stage) start(program string, c container) *rig.Process {
	s.assertOwnSecrets(c)
	var args, env []string
	for _, arg := range c.args {
		args = append(args, s.translate(c, arg))
	}
	for name, value := range c.env {
		env = append(env, name+"="+s.translate(c, value))
	}
	return rig.Start(s.t, env, program, args...)
}

// setUp runs the setup container. Its size is replaced, as NATS would want the disk for it.
func (s *stage) setUp(c container) {
	c.args = append(c.args, "--max-bytes=64MiB")
	p := s.start(rig.Hookrail(s.t), c)
	require.Zero(s.t, p.Wait())
	assert.Regexp(s.t, `HOOKRAIL_AUDIT +created +replicas 3, max_age 90d`, p.Output())
}

// agent signs in as one of the shipped agents, and checks that the shipped chain answers it.
func (s *stage) agent(natsHost string) *agentclient.Client {
	connection := bus.Connection{URL: s.address(natsHost, "4222"), User: "acme.support-bot", Password: s.secrets["ACME_SUPPORT_BOT_PASSWORD"], CAFile: s.caFile}
	client, err := agentclient.Connect(connection, agentclient.Options{Tenant: "acme", Agent: "support-bot", Timeout: rig.Timeout})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = client.Close(s.t.Context()) })
	decision := client.Decide(s.t.Context(), &bus.Event{Point: bus.BeforeTool, Data: bus.Data{Tool: bus.Tool{Name: "format_disk"}}})
	require.Equal(s.t, bus.CodePolicy, decision.Code, decision.Reason)
	return client
}

func TestMakeSecretsReplacesNothing(t *testing.T) {
	s := newStage(t)
	env, key, tokens := s.read(".env"), s.read("secrets/seal.key"), s.read(tokensFile)
	require.NoError(t, os.WriteFile(s.path(".env"), []byte(strings.TrimSpace(env)), 0o600))
	require.NoError(t, os.WriteFile(s.path("nats/more.conf"), []byte("password: $NEW_BOT_PASSWORD"), 0o600))
	s.makeSecrets()
	assert.Regexp(t, "^"+env+`NEW_BOT_PASSWORD=s[0-9a-f]{48}\n$`, s.read(".env"))
	assert.Contains(t, s.variables("secrets/nats.env"), "NEW_BOT_PASSWORD")
	assert.Equal(t, key, s.read("secrets/seal.key"))
	assert.Equal(t, tokens, s.read(tokensFile))
	for _, name := range []string{".env", "secrets"} {
		info, err := os.Stat(s.path(name))
		require.NoError(t, err)
		assert.Zero(t, info.Mode().Perm()&0o077, name)
	}
}

func TestDockerfileCopiesAllThatTheBinaryNeeds(t *testing.T) {
	dockerfile, err := os.ReadFile(rig.Deploy("Dockerfile"))
	require.NoError(t, err)
	context := t.TempDir()
	for _, line := range regexp.MustCompile(`(?m)^COPY ([^-].*) (\S+)$`).FindAllStringSubmatch(string(dockerfile), -1) {
		for source := range strings.FieldsSeq(line[1]) {
			copied := rig.Exec(t, nil, "", "cp", "-R", rig.Deploy("../"+source), filepath.Join(context, line[2]))
			require.Zero(t, copied.Status, copied.Stderr)
		}
	}
	listed := rig.Exec(t, []string{"CGO_ENABLED=0", "GOOS=linux"}, "", "go", "-C", context, "list", "-deps", "./cmd/hookrail")
	assert.Zero(t, listed.Status, listed.Stderr)

	module, err := os.ReadFile(filepath.Join(context, "go.mod"))
	require.NoError(t, err)
	assert.Contains(t, string(dockerfile), " golang:"+regexp.MustCompile(`(?m)^go (\d+\.\d+)`).FindStringSubmatch(string(module))[1]+" ")
	assert.Regexp(t, `(?m)^USER [1-9]\d*:`, string(dockerfile))
}
