package cli

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/demo"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/service"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/web/access"
	"github.com/hookrail/hookrail/processors/worker"
)

func newDemoCommand() *cobra.Command {
	var withConsole bool
	var address string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Take the tour: a scripted agent, two workers and their audit records",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if withConsole {
				return runConsoleDemo(cmd, address)
			}
			return demo.Tour(cmd.Context(), cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&withConsole, "console", false, "keep a scripted fleet running, and serve the console")
	cmd.Flags().StringVar(&address, "http", "127.0.0.1:0", "with --console, its `HOST:PORT` on loopback; port 0 is any free one")
	return cmd
}

// runConsoleDemo is serve, on free ports and in a directory that it removes, with agents of its own.
func runConsoleDemo(cmd *cobra.Command, address string) (err error) {
	ctx := cmd.Context()
	if address == "" || (*access.Tokens)(nil).CheckListen(address) != nil {
		return usageErrorf("--http must be a HOST:PORT on loopback, such as 127.0.0.1:8080")
	}
	dir, err := os.MkdirTemp("", "hookrail-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	configFile := filepath.Join(dir, "hookrail.yaml")
	if err := os.WriteFile(configFile, []byte(demo.FleetConfig), 0o600); err != nil {
		return err
	}
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	s, err := service.Serve(ctx, service.Config{HTTP: service.Listener{Address: address}, Drain: service.DefaultDrain, Logger: logger},
		service.ServeOptions{DataDir: dir, Worker: worker.Options{ConfigFile: configFile}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Stop(ctx)) }()
	conn, err := s.Connect(roleOperator)
	if err != nil {
		return err
	}
	cmd.Printf("Scripted agents are at work, and some will wait for your approval.\n  NATS   %s\n  Chain  %s (edit it, and the worker reloads)\n", s.NATSURL, printable(configFile))
	cmd.Printf("The console is at %s\nCtrl-C ends the demo and removes its data.\n", s.ConsoleLink)
	return demo.Fleet(ctx, conn)
}
