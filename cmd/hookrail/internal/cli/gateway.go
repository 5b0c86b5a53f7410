package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/service"
)

func newGatewayCommand() *cobra.Command {
	var f serviceFlags
	var stateKey stateKeyFlags
	cmd := &cobra.Command{
		Use:   "gateway",
		Short: "Take events over HTTP, and serve the console",
		Long:  "Take CloudEvents at POST /v1/events?tenant=&agent=, and answer with their decisions. GET /v1/openapi.json describes it.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.run(cmd, func(ctx context.Context, config service.Config) (*service.Service, error) {
				if config.HTTP.Address == "" {
					return nil, usageErrorf("--http must be a HOST:PORT")
				}
				tokens, err := f.tokens()
				if err != nil {
					return nil, err
				}
				key, err := stateKey.read()
				if err != nil {
					return nil, err
				}
				return service.Gateway(ctx, config, tokens, key)
			})
		},
	}
	f.register(cmd, "127.0.0.1:8080", httpUsage)
	f.registerAccess(cmd, tokensUsage)
	stateKey.register(cmd.Flags())
	f.server.register(cmd.Flags())
	return cmd
}
