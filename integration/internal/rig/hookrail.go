package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
)

var built sync.Map

// Build returns the path of a main package's binary. It is kept in Go's build
// cache, so that every test package shares one link and nothing is left to remove.
func Build(t testing.TB, importPath string) string {
	t.Helper()
	entry, _ := built.LoadOrStore(importPath, sync.OnceValues(func() (string, error) { return build(importPath) }))
	once, _ := entry.(func() (string, error))
	path, err := once()
	require.NoError(t, err)
	return path
}

func build(importPath string) (string, error) {
	// Test packages run side by side, and a binary that one is still writing cannot be run by another.
	lock := flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("hookrail-test-build-%d.lock", os.Getuid())))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }()
	for range 2 {
		// This prints the path of the cached binary, which it builds if it must. Unlike go tool, it heeds GOFLAGS.
		cmd := exec.CommandContext(context.Background(), "go", "run", "-exec", "echo", importPath)
		cmd.Dir = Root()
		var stderr strings.Builder
		cmd.Stderr = &stderr
		output, err := cmd.Output()
		if err != nil {
			return "", fmt.Errorf("building %s: %w\n%s", importPath, err, stderr.String())
		}
		// The run that links prints a path in a work directory that is gone by now.
		path := strings.TrimSpace(string(output))
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("go run did not keep %s in the build cache", importPath)
}

// Hookrail returns the path of the hookrail binary.
func Hookrail(t testing.TB) string {
	t.Helper()
	return Build(t, "github.com/hookrail/hookrail/cmd/hookrail")
}

// HookrailHook returns the path of the hookrail-hook binary.
func HookrailHook(t testing.TB) string {
	t.Helper()
	return Build(t, "github.com/hookrail/hookrail/cmd/hookrail/hookrail-hook")
}

// Run runs one hookrail command to its end.
func Run(t testing.TB, stdin string, args ...string) Result {
	t.Helper()
	return Exec(t, nil, stdin, Hookrail(t), args...)
}

// WriteFile writes a file in a new temporary directory, and returns its path.
func WriteFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Served is a running hookrail serve.
type Served struct {
	*Process
	NATS, HTTP, Data, ConfigFile string
}

// Serve starts hookrail serve on free ports, with a configuration unless that is empty. Later args override.
func Serve(t testing.TB, configText string, args ...string) *Served {
	t.Helper()
	s := &Served{Data: t.TempDir()}
	own := []string{"serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--data", s.Data}
	if configText != "" {
		s.ConfigFile = WriteFile(t, "hookrail.yaml", configText)
		own = append(own, "-c", s.ConfigFile)
	}
	s.Process = Start(t, nil, Hookrail(t), append(own, args...)...)
	found := s.Await(`msg=ready nats=(\S+) http=(\S+)`)
	s.NATS, s.HTTP = found[1], found[2]
	return s
}

// Worker starts hookrail worker and waits until it takes calls.
func Worker(t testing.TB, natsURL string, args ...string) *Process {
	t.Helper()
	p := Start(t, nil, Hookrail(t), append([]string{"worker", "--nats", natsURL}, args...)...)
	p.Await(`msg=ready`)
	return p
}

// Connect returns a connection that ends with the test.
func Connect(t testing.TB, natsURL string, options ...nats.Option) *nats.Conn {
	t.Helper()
	conn, err := bus.Connection{URL: natsURL}.Connect(append(options, nats.Timeout(Timeout))...)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}
