package rig

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
)

// Deploy returns the path of a file or folder under deploy/.
func Deploy(path string) string { return filepath.Join(Root(), "deploy", path) }

// Root returns the top folder of the checkout.
var Root = sync.OnceValue(func() string {
	dir, err := exec.CommandContext(context.Background(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/hookrail/hookrail").Output()
	if err != nil {
		panic(err)
	}
	return strings.TrimSpace(string(dir))
})

// Secured is a cluster that runs a NATS configuration of deploy/.
type Secured struct {
	Cluster
	// CAFile is given to every client, if set.
	CAFile string

	t        testing.TB
	secret   string
	monitors []string
}

// StartSecured starts three servers. env is added to theirs. The streams are left to hookrail setup.
func StartSecured(t testing.TB, configFile string, env ...string) *Secured {
	t.Helper()
	return StartSecuredVia(t, configFile, nil, env...)
}

// StartSecuredVia is StartSecured with each route led through the address that via returns.
// via gets the indexes of two servers, and the address where the second takes routes.
func StartSecuredVia(t testing.TB, configFile string, via func(from, to int, address string) string, env ...string) *Secured {
	t.Helper()
	s := &Secured{t: t, secret: rand.Text()}
	files, err := filepath.Glob(filepath.Join(filepath.Dir(configFile), "*.conf"))
	require.NoError(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, found := range regexp.MustCompile(`\$(\w+)_PASSWORD`).FindAllStringSubmatch(string(text), -1) {
			env = append(env, found[1]+"_PASSWORD="+s.password(found[1]))
		}
	}
	ports, args := []string{FreePort(t), FreePort(t), FreePort(t)}, []string{"--config", configFile}
	if via != nil {
		// Servers tell each other of their peers' own addresses, which would be a way around via.
		args = append(args, "--cluster_advertise", "127.0.0.1:"+closedPort(t))
	}
	for i, routePort := range ports {
		var routes []string
		for to, port := range ports {
			address := "127.0.0.1:" + port
			if via != nil && to != i {
				address = via(i, to, address)
			}
			routes = append(routes, strconv.Quote("nats://route:"+s.password("nats-route")+"@"+address))
		}
		port, monitor := FreePort(t), "127.0.0.1:"+FreePort(t)
		server := &NATS{URL: "nats://127.0.0.1:" + port, args: args, env: append([]string{
			fmt.Sprint("NATS_SERVER_NAME=n", i+1),
			`NATS_LISTEN="127.0.0.1:` + port + `"`,
			`NATS_CLUSTER_LISTEN="127.0.0.1:` + routePort + `"`,
			"NATS_MONITOR_LISTEN=" + strconv.Quote(monitor),
			"NATS_ROUTES=[" + strings.Join(routes, ", ") + "]",
			"NATS_STORE_DIR=" + strconv.Quote(t.TempDir()),
		}, env...)}
		server.start(t)
		s.Cluster, s.monitors = append(s.Cluster, server), append(s.monitors, monitor)
	}
	return s
}

// closedPort returns a port that hangs up on every connection.
func closedPort(t testing.TB) string {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:"+FreePort(t))
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return strings.TrimPrefix(listener.Addr().String(), "127.0.0.1:")
}

func (s *Secured) password(user string) string {
	return strings.NewReplacer(".", "_", "-", "_").Replace(strings.ToLower(user)) + s.secret
}

// AwaitHealthy returns once every server has caught up with all its streams.
func (s *Secured) AwaitHealthy() {
	s.t.Helper()
	for _, monitor := range s.monitors {
		// Under load, a server that was isolated has taken nearly all of Timeout to catch up.
		awaitOK(s.t, "http://"+monitor+"/healthz", 3*Timeout)
	}
}

// AwaitOK returns once a GET of url has status 200.
func AwaitOK(t testing.TB, url string) {
	t.Helper()
	awaitOK(t, url, Timeout)
}

func awaitOK(t testing.TB, url string, limit time.Duration) {
	t.Helper()
	client := &http.Client{Timeout: 10 * time.Second}
	require.Eventually(t, func() bool {
		response, err := client.Get(url)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}, limit, 50*time.Millisecond, url)
}

// As returns how a user of the configuration signs in.
func (s *Secured) As(user string) bus.Connection {
	return bus.Connection{URL: s.URL(), User: user, Password: s.password(user), CAFile: s.CAFile}
}

// Env is As for a command.
func (s *Secured) Env(user string) []string {
	return []string{
		"HOOKRAIL_NATS=" + s.URL(), "HOOKRAIL_NATS_USER=" + user, "HOOKRAIL_NATS_PASSWORD=" + s.password(user),
		"HOOKRAIL_TLS_CA=" + s.CAFile, "HOOKRAIL_STATE_KEY=" + s.password("state-key"),
	}
}

// Run runs a hookrail command as a user, requires that it succeeds, and returns its output.
func (s *Secured) Run(user string, args ...string) string {
	s.t.Helper()
	result := Exec(s.t, s.Env(user), "", Hookrail(s.t), args...)
	require.Zero(s.t, result.Status, "hookrail %v:\n%s%s", args, result.Stdout, result.Stderr)
	return result.Stdout
}

// Start starts a hookrail service as a user, and waits until it is ready.
func (s *Secured) Start(user string, args ...string) *Process {
	s.t.Helper()
	p := Start(s.t, s.Env(user), Hookrail(s.t), args...)
	p.Await(`msg=ready`)
	return p
}

// Connect signs in as a user, with that user's inbox.
func (s *Secured) Connect(t testing.TB, user string, options ...nats.Option) *nats.Conn {
	t.Helper()
	connection := s.As(user)
	if connection.InboxPrefix = "_INBOX." + user; !strings.Contains(user, ".") {
		connection.InboxPrefix = "_INBOX.~" + user
	}
	conn, err := connection.Connect(append(options, nats.Timeout(Timeout))...)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// Agent returns a patient client for the user <tenant>.<agent>.
func (s *Secured) Agent(t testing.TB, user string) *agentclient.Client {
	t.Helper()
	tenant, agent, _ := strings.Cut(user, ".")
	client, err := agentclient.Connect(s.As(user), agentclient.Options{Tenant: tenant, Agent: agent, Timeout: Timeout})
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close(context.Background()) })
	return client
}
