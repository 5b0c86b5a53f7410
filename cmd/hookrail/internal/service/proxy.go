package service

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/adapters/proxy"
)

// Proxy starts the proxy for model APIs.
func Proxy(ctx context.Context, config Config, options proxy.Config) (*Service, error) {
	options.Log = config.Logger
	if options.Tokens == nil {
		// With no tokens the proxy is one agent, and may sign in to NATS as that agent.
		config.NATS.InboxPrefix = cmp.Or(config.NATS.InboxPrefix, "_INBOX."+options.Client.Tenant+"."+options.Client.Agent)
	}
	return start(ctx, config, func(s *Service) error {
		conn, err := s.Connect("gateway")
		if err != nil {
			return err
		}
		handler, err := proxy.New(conn, options)
		if err != nil {
			return err
		}
		s.details = append(s.details, slog.String("upstream", options.Upstream.String()))
		s.useTokens(options.Tokens)
		s.web.mux.Handle("/", handler)
		s.readyWhileConnected(conn, "proxy")
		s.onStop(func(ctx context.Context) error {
			// Calls that the stop cut off still owe their usage.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), options.Client.Timeout)
			defer cancel()
			return handler.Close(ctx)
		})
		s.onStop(s.web.stop)
		return nil
	})
}
