package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/service"
)

func newConsumeCommand() *cobra.Command {
	var f serviceFlags
	var configFile, sealKeyFile string
	cmd := &cobra.Command{
		Use:   "consume",
		Short: "Run the audit stream's consumers: metrics, the index, observers and the sealer",
		Long: "Run the audit stream's consumers, apart from the workers: metrics, the index, observers and the sealer.\n" +
			"Several may run at once. Each serves the whole metrics, and one at a time runs each observer.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.run(cmd, func(ctx context.Context, config service.Config) (*service.Service, error) {
				return service.Consume(ctx, config, configFile, sealKeyFile)
			})
		},
	}
	f.register(cmd, "", probesUsage)
	f.server.register(cmd.Flags())
	cmd.Flags().StringVar(&sealKeyFile, "seal-key", "", sealUsage+"it does not seal")
	cmd.Flags().StringVarP(&configFile, "config", "c", "", "configuration `FILE`, for its metrics and observers; changes apply as it is saved")
	return cmd
}
