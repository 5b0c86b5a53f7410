package cli

import (
	"context"
	"os"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/adapters/proxy"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/cmdline"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/service"
)

type proxyFlags struct {
	service serviceFlags
	agent   cmdline.AgentFlags
	config  proxy.Config

	upstream, keyFile string
	// wantsKey is set if a flag or variable for the key is there, even an empty one.
	wantsKey bool
}

func newProxyCommand() *cobra.Command {
	var f proxyFlags
	cmd := &cobra.Command{
		Use:   "proxy --upstream URL",
		Short: "Serve a base URL that puts the hooks around OpenAI and Anthropic calls",
		Long: "Serve a base URL that puts the hooks around OpenAI Chat Completions, OpenAI Responses and Anthropic Messages.\n" +
			"Callers keep their own provider keys, unless --upstream-key gives the proxy one. They may give their run as JSON in a Hookrail-Run header.",
		Example: "  hookrail proxy --upstream https://api.openai.com     # OPENAI_BASE_URL=http://127.0.0.1:8081/v1\n" +
			"  hookrail proxy --upstream https://api.anthropic.com  # ANTHROPIC_BASE_URL=http://127.0.0.1:8081",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, name := range []string{"upstream-key", "upstream-key-file"} {
				_, isSet := os.LookupEnv(cmdline.VariableFor(name))
				f.wantsKey = f.wantsKey || isSet || cmd.Flags().Changed(name)
			}
			// With a live heap of a few MiB, the collector would run for every large call. This ballast is
			// never touched, and unlike a higher GOGC it does not multiply the heap when that is large.
			ballast := make([]byte, 32<<20)
			defer runtime.KeepAlive(ballast)
			return f.service.run(cmd, f.start)
		},
	}
	flags := cmd.Flags()
	f.service.register(cmd, "127.0.0.1:8081", "where the proxy listens, as `HOST:PORT`; beyond loopback it needs --tokens")
	f.service.server.register(flags)
	f.agent.Register(flags, "proxy")
	flags.StringVar(&f.upstream, "upstream", "", "the provider's `URL`, such as https://api.openai.com")
	flags.StringVar(&f.config.Key, "upstream-key", "", "the provider's `KEY`, which callers then never see; best given as HOOKRAIL_UPSTREAM_KEY")
	flags.StringVar(&f.keyFile, "upstream-key-file", "", "`FILE` that holds the provider's key")
	f.service.registerAccess(cmd, "`FILE` of the tokens that callers give in a Hookrail-Token header, or with --upstream-key as their API key")
	flags.BoolVar(&f.config.Transport.CheckToolCalls, "check-tool-calls", false, "send each tool call in a reply through before_tool")
	flags.BoolVar(&f.config.Transport.HoldStreams, "hold-streams", false, "send a streamed reply only once all of it is decided")
	flags.BoolVar(&f.config.Transport.PassStreams, "pass-streams", false, "pass streamed replies on as they arrive; hooks then cannot mask or withhold them")
	flags.StringSliceVar(&f.config.Transport.Unchecked, "unchecked", nil, "ends of `PATH`s that pass with no hooks and no record, such as /embeddings")
	flags.DurationVar(&f.config.Client.Timeout, "timeout", 10*time.Second, "how long one decision may take")
	f.service.registerDrain(flags)
	return cmd
}

func (f *proxyFlags) check() (err error) {
	config := &f.config
	if config.Upstream, err = proxy.ParseUpstream(f.upstream); err != nil {
		return usageErrorf("--upstream: %w", err)
	}
	if config.Transport.HoldStreams && config.Transport.PassStreams {
		return usageErrorf("give --hold-streams or --pass-streams, not both")
	}
	if config.Key, err = f.key(); err != nil {
		return err
	}
	if config.Run, err = f.agent.Run(); err != nil {
		return err
	}
	if config.Client.Timeout <= 0 {
		return usageErrorf("--timeout must be above 0")
	}
	config.Client.Tenant, config.Client.Agent = f.agent.Tenant, f.agent.Agent
	config.Tokens, err = f.service.tokens()
	return err
}

func (f *proxyFlags) key() (string, error) {
	flag, text := "--upstream-key", f.config.Key
	switch {
	case !f.wantsKey:
		return "", nil
	case f.keyFile == "" && text == "":
		return "", usageErrorf("--upstream-key, --upstream-key-file or the variable of one is set but empty: give it a value, or unset it")
	case f.keyFile != "" && text != "":
		return "", usageErrorf("give --upstream-key (or HOOKRAIL_UPSTREAM_KEY) or --upstream-key-file, not both")
	case f.keyFile != "":
		saved, err := os.ReadFile(f.keyFile)
		if err != nil {
			return "", usageErrorf("--upstream-key-file: %w", err)
		}
		flag, text = "--upstream-key-file", string(saved)
	}
	key, err := proxy.ParseKey(text)
	if err != nil {
		return "", usageErrorf("%s: %w", flag, err)
	}
	return key, nil
}

func (f *proxyFlags) start(ctx context.Context, config service.Config) (*service.Service, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	return service.Proxy(ctx, config, f.config)
}
