package mcpproxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// stopTimeout is how long a server has for each step of its shutdown.
const stopTimeout = 2 * time.Second

type command struct {
	cmd       *exec.Cmd
	terminate context.CancelFunc
	stdin     io.Closer
	input     lineWriter
	// exited is closed once exit is set and all output has been passed on.
	exited chan struct{}
	exit   error
}

// Command returns a server that is a child process on standard input and output.
// It inherits the environment, less the HOOKRAIL_ variables, which may hold credentials.
func Command(argv []string, stderr io.Writer) Server {
	ctx, terminate := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...) //nolint:gosec // Running the user's command is the point.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "HOOKRAIL_") })
	cmd.Stderr, cmd.WaitDelay = stderr, stopTimeout
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return &command{cmd: cmd, terminate: terminate, exited: make(chan struct{})}
}

func (c *command) start(receive func([]byte, error), ended func()) error {
	stdin, err := c.cmd.StdinPipe()
	if err != nil {
		return err
	}
	// With a pipe of its own, Wait returns even if a grandchild keeps the server's output open.
	output, stdout := io.Pipe()
	c.stdin, c.input.output, c.cmd.Stdout = stdin, stdin, stdout
	if err := c.cmd.Start(); err != nil {
		return fmt.Errorf("starting the MCP server: %w", err)
	}
	go func() {
		c.exit = c.cmd.Wait()
		_ = stdout.Close()
	}()
	go func() {
		readLines(output, func(line []byte, err error) bool {
			receive(line, err)
			return true
		})
		ended()
		close(c.exited)
	}()
	return nil
}

func (c *command) send(text []byte, _ object) error {
	if c.input.write(text) != nil {
		return errServerGone
	}
	return nil
}

// stop follows MCP's order: close the input, then SIGTERM, then SIGKILL.
func (c *command) stop() error {
	defer c.terminate()
	_ = c.stdin.Close()
	select {
	case <-c.exited:
	case <-time.After(stopTimeout):
		c.terminate()
		<-c.exited
		return nil
	}
	if exit, ok := errors.AsType[*exec.ExitError](c.exit); ok {
		return fmt.Errorf("the MCP server ended with %s", exit.ProcessState)
	}
	return nil
}
