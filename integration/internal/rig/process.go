// Package rig starts Hookrail and NATS as processes for tests. All listen on
// loopback, and end with the test that started them.
package rig

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
)

// Timeout is generous, as tests run on busy machines and wait only when they fail.
const Timeout = 2 * time.Minute

// Process is a running program, with its standard output and error collected.
type Process struct {
	t      testing.TB
	cmd    *exec.Cmd
	exited chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
	grew   chan struct{}
}

// Start runs a program in the background. env is added to an environment with no HOOKRAIL_ or NATS_ variable.
func Start(t testing.TB, env []string, program string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, cmd: command(context.Background(), env, program, args), exited: make(chan struct{}), grew: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = p, p
	require.NoError(t, p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait()
	}()
	t.Cleanup(func() {
		p.Kill()
		if output := p.Output(); t.Failed() {
			t.Logf("%s %s:\n%s", program, strings.Join(args, " "), output[max(0, len(output)-4000):])
		}
	})
	return p
}

func command(ctx context.Context, env []string, program string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "HOOKRAIL_") || strings.HasPrefix(variable, "NATS_") || strings.HasPrefix(variable, "OTEL_")
	}), env...)
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

func (p *Process) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.grew)
	p.grew = make(chan struct{})
	return p.output.Write(text)
}

// Output returns all that the process has printed.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// Await waits until the output matches a regular expression, and returns the submatches.
func (p *Process) Await(pattern string) []string {
	p.t.Helper()
	found := p.AwaitOrExit(pattern)
	require.NotNil(p.t, found, "the process ended without printing %q", pattern)
	return found
}

// AwaitOrExit is Await that returns nil if the process ends first.
func (p *Process) AwaitOrExit(pattern string) []string {
	p.t.Helper()
	wanted, deadline := regexp.MustCompile(pattern), time.After(Timeout)
	for exited := false; ; {
		p.mu.Lock()
		found, grew := wanted.FindStringSubmatch(p.output.String()), p.grew
		p.mu.Unlock()
		if found != nil || exited {
			return found
		}
		select {
		case <-grew:
		case <-p.exited:
			exited = true
		case <-deadline:
			p.t.Fatalf("the process did not print %q", pattern)
		}
	}
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// MemoryMiB reads a line, such as VmRSS or VmHWM, of Linux's /proc/PID/status.
func (p *Process) MemoryMiB(line string) float64 {
	p.t.Helper()
	status, err := os.ReadFile("/proc/" + strconv.Itoa(p.PID()) + "/status")
	require.NoError(p.t, err)
	kib, err := strconv.ParseFloat(string(regexp.MustCompile(line + `:\s+(\d+)`).FindSubmatch(status)[1]), 64)
	require.NoError(p.t, err)
	return kib / 1024
}

// Signal sends a signal.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill sends SIGKILL and waits for the end.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

// Stop sends SIGTERM and returns the exit status.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Wait returns the exit status.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Timeout):
		p.t.Fatal("the process did not end")
	}
	return p.cmd.ProcessState.ExitCode()
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Exec runs a program to its end.
func Exec(t testing.TB, env []string, stdin, program string, args ...string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	cmd := command(ctx, env, program, args)
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		_, ran := errors.AsType[*exec.ExitError](err)
		require.True(t, ran && ctx.Err() == nil, "%s: %v\n%s", program, err, stderr.String())
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// CPUSeconds returns the processor time that a process has used, from Linux's /proc.
func CPUSeconds(t testing.TB, pid int) float64 {
	t.Helper()
	process, err := procfs.NewProc(pid)
	require.NoError(t, err)
	stat, err := process.Stat()
	require.NoError(t, err)
	return stat.CPUTime()
}
