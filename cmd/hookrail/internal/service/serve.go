package service

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/embedded"
	"github.com/hookrail/hookrail/bus/unstable/streams"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/provision"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/web/access"
	"github.com/hookrail/hookrail/processors/worker"
)

// ServeOptions configure the parts of Serve.
type ServeOptions struct {
	// Listen is the HOST:PORT of NATS, and NATSConfig a nats-server configuration file.
	Listen, NATSConfig string
	DataDir            string
	// With no SealKeyFile or Worker.StateKey, the key in DataDir is used, and made the first time.
	SealKeyFile string
	Worker      worker.Options
	Tokens      *access.Tokens
	// Retention is applied at the start. What it leaves out stays as the streams have it.
	Retention provision.Settings
}

// Serve starts NATS, the consumers, a worker, the gateway and the console.
func Serve(ctx context.Context, config Config, options ServeOptions) (*Service, error) {
	return start(ctx, config, func(s *Service) error {
		if err := s.openData(&options); err != nil {
			return err
		}
		runs, err := s.openRunLog(options.DataDir)
		if err != nil {
			return fmt.Errorf("--data: %w", err)
		}
		if err := s.startNATS(&options); err != nil {
			return err
		}
		js, err := s.jetStream("worker")
		if err != nil {
			return err
		}
		if options.Retention.MaxAge != nil || len(options.Retention.MaxBytes) > 0 {
			if err := setUpStreams(ctx, js, options.Retention); err != nil {
				return err
			}
		}
		s.SealKeyFile = options.SealKeyFile
		startConsumers := func() error { return s.startConsumers(ctx, options.Worker.ConfigFile, options.SealKeyFile) }
		startWorker := func() error {
			w, err := s.startWorker(ctx, options.Worker)
			if err == nil {
				s.onStop(runs.follow(ctx, js, w))
			}
			return err
		}
		for _, startPart := range []func() error{startConsumers, startWorker} {
			if err := s.withCurrentStreams(ctx, js, startPart); err != nil {
				return err
			}
		}
		return s.startGateway(options.Tokens, options.Worker.StateKey)
	})
}

// NATS starts the NATS server of Serve alone, which makes no stream and no key.
func NATS(ctx context.Context, config Config, options ServeOptions) (*Service, error) {
	return start(ctx, config, func(s *Service) error {
		if err := s.lockData(options.DataDir); err != nil {
			return err
		}
		return s.startNATS(&options)
	})
}

// withCurrentStreams does setup's work if a part refuses the streams, as
// setup could not connect to a serve that does not start.
func (s *Service) withCurrentStreams(ctx context.Context, js jetstream.JetStream, startPart func() error) error {
	refusal := startPart()
	if !errors.Is(refusal, streams.ErrSettings) {
		return refusal
	}
	if err := setUpStreams(ctx, js, provision.Settings{}); err != nil {
		return errors.Join(refusal, err)
	}
	s.config.Logger.Info("brought the streams up to date")
	return startPart()
}

func setUpStreams(ctx context.Context, js jetstream.JetStream, settings provision.Settings) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	_, err := provision.Run(ctx, js, settings)
	return err
}

func (s *Service) jetStream(role string) (jetstream.JetStream, error) {
	conn, err := s.Connect(role)
	if err != nil {
		return nil, err
	}
	return bus.JetStream(conn)
}

func (s *Service) startNATS(options *ServeOptions) error {
	settings := embedded.Options{Listen: options.Listen, DataDir: options.DataDir, ConfigFile: options.NATSConfig, Logger: s.config.Logger}
	if signIn := s.config.NATS; options.NATSConfig == "" {
		settings.Token, settings.User, settings.Password = signIn.Token, signIn.User, signIn.Password
	}
	server, err := embedded.Start(settings)
	if err != nil {
		return err
	}
	s.onStop(func(context.Context) error { server.Close(); return nil })
	options.Worker.StorageError, options.Worker.StorageFree = server.StorageError, server.StorageFree
	s.web.liveness = append(s.web.liveness, server.StorageError)
	s.web.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "hookrail_storage_used_ratio", Help: "How full the data directory's disk is, or JetStream's share of it if that is fuller.",
	}, server.StorageUsed))
	s.dial = append(s.dial, server.InProcess())
	s.NATSURL = server.URL()
	return nil
}
