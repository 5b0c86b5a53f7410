// Package service starts and stops the commands that run until they are told to stop:
// serve, worker, consume, gateway and proxy.
package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/hookrail/hookrail/bus"
)

// DefaultDrain is how long a stop waits for calls and their records.
const DefaultDrain = 20 * time.Second

// startTimeout outlasts the election of a leader.
const startTimeout = 30 * time.Second

// Config is what every service is given.
type Config struct {
	NATS bus.Connection
	HTTP Listener
	// Drain bounds Stop.
	Drain  time.Duration
	Logger *slog.Logger
}

// Service is a set of parts that have started.
type Service struct {
	// ConsoleLink is set if the service has a console. It may hold a token, so it is never logged.
	ConsoleLink string
	// NATSURL and SealKeyFile are set by Serve.
	NATSURL, SealKeyFile string

	config Config
	web    *httpServer
	// details end the log line that says that the service is ready, whose order scripts rely on.
	details []slog.Attr
	// dial is how serve's parts reach its own server.
	dial []nats.Option
	// stops run in reverse, so that each part ends before what it depends on.
	stops []func(context.Context) error
}

// start takes the HTTP port first, so that one in use fails before anything else has started.
// Each part leaves its end with onStop.
func start(ctx context.Context, config Config, startParts func(*Service) error) (*Service, error) {
	web, err := listen(ctx, config.HTTP, config.Logger)
	if err != nil {
		return nil, err
	}
	s := &Service{config: config, web: web}
	s.onStop(web.stop)
	if err := startParts(s); err != nil {
		return nil, errors.Join(err, s.Stop(ctx))
	}
	web.start()
	return s, nil
}

// URL is where HTTP is served, or empty.
func (s *Service) URL() string { return s.web.url() }

// LogReady logs where the service listens.
func (s *Service) LogReady() {
	addresses := []slog.Attr{slog.String("nats", s.NATSURL), slog.String("http", s.URL())}
	if s.NATSURL == "" {
		addresses = addresses[1:]
	}
	s.config.Logger.LogAttrs(context.Background(), slog.LevelInfo, "ready", append(addresses, s.details...)...)
}

func (s *Service) onStop(stop func(context.Context) error) { s.stops = append(s.stops, stop) }

// Stop lets the work under way finish, for as long as Config.Drain allows, even if ctx has ended.
func (s *Service) Stop(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.config.Drain)
	defer cancel()
	for _, stop := range slices.Backward(s.stops) {
		err = errors.Join(err, stop(ctx))
	}
	return err
}

// Dial connects as one kind of NATS user. Replies come to _INBOX.~<role>, which no tenant can be named.
func Dial(to bus.Connection, role string, options ...nats.Option) (*nats.Conn, error) {
	to.InboxPrefix = cmp.Or(to.InboxPrefix, "_INBOX.~"+role)
	return to.Connect(append([]nats.Option{nats.Name("hookrail " + role)}, options...)...)
}

// Connect returns a connection that Stop closes. Each part has its own, so that a slow consumer cannot hold up the worker.
func (s *Service) Connect(role string) (*nats.Conn, error) {
	logger, sometimes := s.config.Logger, &rate.Sometimes{First: 5, Interval: 5 * time.Second}
	conn, err := Dial(s.config.NATS, role, append([]nats.Option{
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { logger.Warn("disconnected from NATS", "error", err) }),
		nats.ReconnectHandler(func(conn *nats.Conn) { logger.Info("reconnected to NATS", "server", conn.ConnectedAddr()) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			sometimes.Do(func() { logger.Error("NATS reports an error", "error", err) })
		}),
	}, s.dial...)...)
	if err == nil {
		s.onStop(func(context.Context) error { conn.Close(); return nil })
	}
	return conn, err
}

// readyWhileConnected makes /readyz fail while a part has no connection.
func (s *Service) readyWhileConnected(conn *nats.Conn, name string) {
	s.web.readiness = append(s.web.readiness, func() error {
		if !conn.IsConnected() {
			return fmt.Errorf("the %s is not connected to NATS", name)
		}
		return nil
	})
}
