package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/adapters/proxy"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/web/access"
)

type proxyFlags struct {
	server natsFlags
	agent  agentFlags
	logs   logFlags
	config proxy.Config

	address, upstream, tokensFile string
	drain                         time.Duration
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
		RunE: func(cmd *cobra.Command, _ []string) error { return f.serve(cmd.Context()) },
	}
	flags := cmd.Flags()
	f.server.register(flags)
	f.agent.register(flags, "proxy")
	f.logs.register(flags)
	flags.StringVar(&f.upstream, "upstream", "", "the provider's `URL`, such as https://api.openai.com")
	flags.StringVar(&f.address, "http", "127.0.0.1:8081", "where the proxy listens, as `HOST:PORT`; beyond loopback it needs --tokens")
	flags.StringVar(&f.tokensFile, "tokens", "", "`FILE` of the tokens that callers give in a Hookrail-Token header")
	flags.BoolVar(&f.config.PassStreams, "pass-streams", false, "pass streamed replies on as they arrive; hooks then cannot mask or withhold them")
	flags.StringSliceVar(&f.config.Unchecked, "unchecked", nil, "ends of `PATH`s that pass with no hooks and no record, such as /embeddings")
	flags.DurationVar(&f.config.Client.Timeout, "timeout", 10*time.Second, "how long one decision may take")
	flags.DurationVar(&f.drain, "drain", defaultDrain, "how long a stop may wait for calls")
	return cmd
}

func (f *proxyFlags) check() (err error) {
	config := &f.config
	if config.Log, err = f.logs.logger(); err != nil {
		return err
	}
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
	if config.Tokens, err = access.Load(f.tokensFile); err != nil {
		return err
	}
	if err := config.Tokens.CheckListen(f.address); err != nil {
		return usageErrorf("--http: %w", err)
	}
	return nil
}

func (f *proxyFlags) serve(ctx context.Context) error {
	if err := f.check(); err != nil {
		return err
	}
	logger := f.config.Log
	web, err := listenHTTP(ctx, f.address)
	if err != nil {
		return err
	}
	if f.config.Tokens == nil {
		// With no tokens the proxy is one agent, and may sign in to NATS as that agent.
		f.server.InboxPrefix = cmp.Or(f.server.InboxPrefix, "_INBOX."+f.agent.tenant+"."+f.agent.agent)
	}
	conn, err := f.server.connect(roleGateway, logConnection(logger)...)
	if err != nil {
		return err
	}
	defer conn.Close()
	handler, err := proxy.New(conn, f.config)
	if err != nil {
		return err
	}
	web.mux.Handle("/", handler)
	web.readiness = append(web.readiness, func() error {
		if !conn.IsConnected() {
			return errors.New("not connected to NATS")
		}
		return nil
	})
	web.start(logger)
	logger.Info("ready", "http", web.url(), "upstream", f.config.Upstream.String())

	<-ctx.Done()
	logger.Info("draining")
	stopping, cancel := drainContext(ctx, f.drain)
	defer cancel()
	web.stop(stopping)
	// Calls that the stop cut off still owe their usage.
	settling, cancel := drainContext(ctx, f.config.Client.Timeout)
	defer cancel()
	return handler.Close(settling)
}
