package service

import (
	"context"
	"sync"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/web/access"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/web/console"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/web/gateway"
)

// Gateway starts the HTTP gateway and the console. tokens may be nil on loopback, and the workers' stateKey empty.
func Gateway(ctx context.Context, config Config, tokens *access.Tokens, stateKey string) (*Service, error) {
	return start(ctx, config, func(s *Service) error { return s.startGateway(tokens, stateKey) })
}

func (s *Service) startGateway(tokens *access.Tokens, stateKey string) error {
	if s.web.listener == nil {
		return nil
	}
	conn, err := s.Connect("gateway")
	if err != nil {
		return err
	}
	// Every event names its own tenant and agent, so these two are never used.
	client, err := agentclient.New(conn, agentclient.Options{Tenant: "gateway", Agent: "gateway"})
	if err != nil {
		return err
	}
	s.useTokens(tokens)
	gateway.New(client, tokens).Mount(s.web.mux)
	s.readyWhileConnected(conn, "gateway")

	// On a connection of its own, reading history cannot hold up a call.
	if conn, err = s.Connect("gateway"); err != nil {
		return err
	}
	pages, err := console.New(conn, tokens, s.web.listener.Addr().String(), stateKey)
	if err != nil {
		return err
	}
	pages.Mount(s.web.mux)
	s.ConsoleLink = s.URL() + pages.Link()
	s.onStop(s.web.stop)
	return nil
}

// useTokens follows the tokens file until the service stops.
func (s *Service) useTokens(tokens *access.Tokens) {
	s.web.metrics = tokens.ProtectFleetWide(s.web.metrics)
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() { tokens.Watch(ctx, s.config.Logger) })
	s.onStop(func(context.Context) error { cancel(); watching.Wait(); return nil })
}
