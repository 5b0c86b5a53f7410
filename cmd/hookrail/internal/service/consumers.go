package service

import (
	"context"
	"fmt"

	"github.com/hookrail/hookrail/processors/audit"
	"github.com/hookrail/hookrail/processors/consumers"
)

// Consume starts the audit stream's consumers. With no key file it does not seal.
func Consume(ctx context.Context, config Config, configFile, sealKeyFile string) (*Service, error) {
	return start(ctx, config, func(s *Service) error { return s.startConsumers(ctx, configFile, sealKeyFile) })
}

func (s *Service) startConsumers(ctx context.Context, configFile, sealKeyFile string) (err error) {
	options := consumers.Options{ConfigFile: configFile, Logger: s.config.Logger}
	if sealKeyFile == "" {
		options.Logger.Warn("this process does not seal the audit stream; make a key with `hookrail audit keygen` and give it as --seal-key")
	} else if options.SealKey, err = audit.ReadPrivateKey(sealKeyFile); err != nil {
		return fmt.Errorf("--seal-key: %w", err)
	}
	conn, err := s.Connect("consumer")
	if err != nil {
		return err
	}
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	group, err := consumers.Start(starting, conn, options)
	if err != nil {
		return err
	}
	s.onStop(func(context.Context) error { group.Close(); return nil })
	s.web.registry.MustRegister(group)
	s.readyWhileConnected(conn, "consumer")
	return nil
}
