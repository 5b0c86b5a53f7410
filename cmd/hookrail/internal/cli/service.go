package cli

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/service"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/web/access"
)

const (
	httpUsage   = "where HTTP is served, as `HOST:PORT`"
	probesUsage = "serve /healthz, /readyz and /metrics on `HOST:PORT`"
	tokensUsage = "`FILE` of the tokens that may use HTTP; needed beyond loopback"
	sealUsage   = "Ed25519 private key `FILE` that seals the audit stream; with none, "
)

// serviceFlags are shared by the commands that run until they are told to stop.
type serviceFlags struct {
	server     natsFlags
	logs       logFlags
	config     service.Config
	tokensFile string
}

func (f *serviceFlags) register(cmd *cobra.Command, address, usage string) {
	f.config.Drain = service.DefaultDrain
	f.logs.register(cmd.Flags())
	cmd.Flags().StringVar(&f.config.HTTP.Address, "http", address, usage)
}

// registerAccess is for a service that takes calls over HTTP.
func (f *serviceFlags) registerAccess(cmd *cobra.Command, tokensUsage string) {
	flags := cmd.Flags()
	flags.StringVar(&f.tokensFile, "tokens", "", tokensUsage)
	flags.StringVar(&f.config.HTTP.CertFile, "http-cert", "", "serve HTTPS with the certificate chain in this PEM `FILE`")
	flags.StringVar(&f.config.HTTP.KeyFile, "http-key", "", "PEM `FILE` of that certificate's private key")
	cmd.MarkFlagsRequiredTogether("http-cert", "http-key")
}

func (f *serviceFlags) registerDrain(flags *pflag.FlagSet) {
	flags.DurationVar(&f.config.Drain, "drain", service.DefaultDrain, "how long a stop may wait for calls and their records")
}

// tokens is nil with no file. It refuses an address that needs tokens and has none.
func (f *serviceFlags) tokens() (*access.Tokens, error) {
	tokens, err := access.Load(f.tokensFile)
	if err != nil || f.config.HTTP.Address == "" {
		return tokens, err
	}
	if err := tokens.CheckListen(f.config.HTTP.Address); err != nil {
		return nil, usageErrorf("--http: %w", err)
	}
	return tokens, nil
}

// run starts a service, and stops it when the command is told to end.
func (f *serviceFlags) run(cmd *cobra.Command, start func(context.Context, service.Config) (*service.Service, error)) (err error) {
	ctx, config := cmd.Context(), f.config
	config.NATS = f.server.Connection
	if config.Logger, err = f.logs.logger(); err != nil {
		return err
	}
	s, err := start(ctx, config)
	if err != nil {
		return withServerHint(err)
	}
	if s.ConsoleLink != "" {
		cmd.Printf("The console is at %s\n", s.ConsoleLink)
	}
	s.LogReady()
	<-ctx.Done()
	config.Logger.Info("draining")
	return s.Stop(ctx)
}
