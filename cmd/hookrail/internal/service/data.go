package service

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/hookrail/hookrail/processors/audit"
)

// lockData keeps a second server out of the directory, where the two would corrupt the stream.
func (s *Service) lockData(dir string) error {
	if err := makeIfMissing(dir, makeDataDir); err != nil {
		return fmt.Errorf("--data: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return fmt.Errorf("--data: %w", err)
	}
	if !locked {
		return fmt.Errorf("another hookrail is serving from %s; give this one its own --data", dir)
	}
	s.onStop(func(context.Context) error { return lock.Unlock() })
	return nil
}

// makeDataDir keeps the keys out of Git, as the folder often lies in a project.
func makeDataDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600)
}

// openData fills in the keys that were not given.
func (s *Service) openData(options *ServeOptions) error {
	err := s.lockData(options.DataDir)
	if err != nil {
		return err
	}
	if options.SealKeyFile == "" {
		options.SealKeyFile = filepath.Join(options.DataDir, "seal.key")
		if err := makeIfMissing(options.SealKeyFile, audit.GenerateKey); err != nil {
			return fmt.Errorf("making the key that seals the audit stream: %w", err)
		}
	}
	if options.Worker.StateKey != "" {
		return nil
	}
	path := filepath.Join(options.DataDir, "state.key")
	if err := makeIfMissing(path, func(path string) error { return replaceFile(path, []byte(rand.Text()+rand.Text()+"\n")) }); err != nil {
		return err
	}
	options.Worker.StateKey, err = ReadStateKey(path)
	return err
}

func makeIfMissing(path string, create func(path string) error) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return create(path)
}

// replaceFile renames into place, so that a kill cannot leave half a file.
func replaceFile(path string, content []byte) error {
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// ReadStateKey reads a file of keys for worker.Options.StateKey.
func ReadStateKey(path string) (string, error) {
	text, err := os.ReadFile(path)
	switch {
	case err != nil:
		return "", fmt.Errorf("--state-key-file: %w", err)
	case len(text) == 0:
		return "", fmt.Errorf("--state-key-file: %s is empty", path)
	}
	return string(text), nil
}
