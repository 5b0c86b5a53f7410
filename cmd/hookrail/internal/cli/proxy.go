package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/adapters/proxy"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/service"
)

type proxyFlags struct {
	service serviceFlags
	agent   agentFlags
	config  proxy.Config

	upstream string
}

func newProxyCommand() *cobra.Command {
	var f proxyFlags
	cmd := &cobra.Command{
		Use:   "proxy --upstream URL",
		Short: "Serve a base URL that puts the hooks around OpenAI and Anthropic calls",
		Long: "Serve a base URL that puts the hooks around OpenAI Chat Completions, OpenAI Responses and Anthropic Messages.\n" +
			"Callers keep their own provider keys, and may give their run as JSON in a Hookrail-Run header.",
		Example: "  hookrail proxy --upstream https://api.openai.com     # OPENAI_BASE_URL=http://127.0.0.1:8081/v1\n" +
			"  hookrail proxy --upstream https://api.anthropic.com  # ANTHROPIC_BASE_URL=http://127.0.0.1:8081",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.service.run(cmd, f.start) },
	}
	flags := cmd.Flags()
	f.service.register(cmd, "127.0.0.1:8081", "where the proxy listens, as `HOST:PORT`; beyond loopback it needs --tokens")
	f.service.server.register(flags)
	f.agent.register(flags, "proxy")
	flags.StringVar(&f.upstream, "upstream", "", "the provider's `URL`, such as https://api.openai.com")
	f.service.registerAccess(cmd, "`FILE` of the tokens that callers give in a Hookrail-Token header")
	flags.BoolVar(&f.config.PassStreams, "pass-streams", false, "pass streamed replies on as they arrive; hooks then cannot mask or withhold them")
	flags.StringSliceVar(&f.config.Unchecked, "unchecked", nil, "ends of `PATH`s that pass with no hooks and no record, such as /embeddings")
	flags.DurationVar(&f.config.Client.Timeout, "timeout", 10*time.Second, "how long one decision may take")
	f.service.registerDrain(flags)
	return cmd
}

func (f *proxyFlags) check() (err error) {
	config := &f.config
	if config.Upstream, err = proxy.ParseUpstream(f.upstream); err != nil {
		return usageErrorf("--upstream: %w", err)
	}
	if config.Run, err = f.agent.run(); err != nil {
		return err
	}
	if config.Client.Timeout <= 0 {
		return usageErrorf("--timeout must be above 0")
	}
	config.Client.Tenant, config.Client.Agent = f.agent.tenant, f.agent.agent
	config.Tokens, err = f.service.tokens()
	return err
}

func (f *proxyFlags) start(ctx context.Context, config service.Config) (*service.Service, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	return service.Proxy(ctx, config, f.config)
}
