package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/cmdline"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/service"
)

func newServeCommand() *cobra.Command {
	var f workerFlags
	var retention retentionFlags
	var options service.ServeOptions
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run everything in one process",
		Long:  "Run everything in one process: NATS, a worker, the consumers, the gateway and the console. It listens on loopback unless told otherwise.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.run(cmd, func(ctx context.Context, config service.Config) (s *service.Service, err error) {
				if options.Retention, err = retention.settings(); err != nil {
					return nil, err
				}
				if options.Tokens, err = f.tokens(); err != nil {
					return nil, err
				}
				if options.Worker, err = f.workerOptions(); err != nil {
					return nil, err
				}
				if s, err = service.Serve(ctx, config, options); err == nil {
					cmd.Printf("Hookrail is serving.\n  NATS  %s\n  HTTP  %s\n  Data  %s\n", s.NATSURL, s.URL(), printable(options.DataDir))
					cmd.Printf("  Seal  %s\n", printable(publicKeyHint(s.SealKeyFile)))
				}
				return s, err
			})
		},
	}
	flags := cmd.Flags()
	f.register(cmd, "127.0.0.1:8080", httpUsage)
	f.registerAccess(cmd, tokensUsage)
	f.registerWorker(flags)
	retention.register(flags)
	cmdline.RegisterSignIn(flags, &f.server.Connection)
	flags.StringVar(&options.Listen, "listen", "127.0.0.1:4222", "where NATS listens, as `HOST:PORT`; beyond loopback it needs authentication")
	flags.StringVar(&options.DataDir, "data", ".hookrail", "`DIR` for the audit stream, the state and the keys")
	flags.StringVar(&options.NATSConfig, "nats-config", "", "a nats-server configuration `FILE`, for users and TLS; serve signs in with --nats-user")
	flags.StringVar(&options.SealKeyFile, "seal-key", "", sealUsage+"serve makes one in its data directory")
	return cmd
}

func publicKeyHint(keyFile string) string {
	if _, err := os.Stat(keyFile + ".pub"); err != nil {
		return "the audit stream is signed with " + keyFile
	}
	return keyFile + ".pub (the public key, for `hookrail audit verify --public-key`)"
}
