package cli

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/web/access"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/web/console"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/web/gateway"
)

// gatewayFlags are shared by gateway and serve.
type gatewayFlags struct {
	tokensFile string
	// tokens is set by loadTokens, and is nil with no file.
	tokens *access.Tokens
	// consoleLink is set by start. It may hold a token, so it is printed and never logged.
	consoleLink string
}

func (f *gatewayFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.tokensFile, "tokens", "", "`FILE` of the tokens that may use HTTP; needed beyond loopback")
}

// loadTokens comes before anything listens, and refuses an address that needs tokens and has none.
func (f *gatewayFlags) loadTokens(_ context.Context, s *service) (err error) {
	if f.tokens, err = access.Load(f.tokensFile); err != nil || s.address == "" {
		return err
	}
	if err := f.tokens.CheckListen(s.address); err != nil {
		return usageErrorf("%w", err)
	}
	return nil
}

func (f *gatewayFlags) start(_ context.Context, s *service) error {
	if s.address == "" {
		return nil
	}
	conn, err := s.connect(roleGateway)
	if err != nil {
		return err
	}
	// Every event names its own tenant and agent, so these two are never used.
	client, err := agentclient.New(conn, agentclient.Options{Tenant: "gateway", Agent: "gateway"})
	if err != nil {
		return err
	}
	gateway.New(client, f.tokens).Mount(s.web.mux)
	s.readyWhileConnected(conn, "gateway")

	// On a connection of its own, reading history cannot hold up a call.
	if conn, err = s.connect(roleGateway); err != nil {
		return err
	}
	pages, err := console.New(conn, f.tokens, s.web.listener.Addr().String())
	if err != nil {
		return err
	}
	pages.Mount(s.web.mux)
	f.consoleLink = s.web.url() + pages.Link()
	s.closeHTTPFirst()
	return nil
}

func (f *gatewayFlags) printLink(cmd *cobra.Command) {
	if f.consoleLink != "" {
		cmd.Printf("The console is at %s\n", f.consoleLink)
	}
}

func newGatewayCommand() *cobra.Command {
	s := &service{drain: defaultDrain}
	var f gatewayFlags
	cmd := &cobra.Command{
		Use:   "gateway",
		Short: "Take events over HTTP, and serve the console",
		Long:  "Take CloudEvents at POST /v1/events?tenant=&agent=, and answer with their decisions. GET /v1/openapi.json describes it.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if s.address == "" {
				return usageErrorf("--http must be a HOST:PORT")
			}
			return s.run(cmd.Context(), func() { f.printLink(cmd); s.logReady() }, f.loadTokens, startHTTP, f.start)
		},
	}
	cmd.Flags().StringVar(&s.address, "http", "127.0.0.1:8080", "where HTTP is served, as `HOST:PORT`")
	f.register(cmd.Flags())
	s.server.register(cmd.Flags())
	s.logs.register(cmd.Flags())
	return cmd
}
