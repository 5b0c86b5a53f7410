// Package config turns a YAML configuration into a chain, and lets it name hook types
// of one's own. docs/configuration.md describes the format.
//
// A worker loads its own configuration. [Load] is for checking one, and for running its
// chain with no server; hooks that keep state in JetStream then fail when they run.
package config

import (
	"log/slog"

	"github.com/nats-io/nats.go"

	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/policy/loader"
)

// Options say what a configuration is loaded with.
type Options struct {
	// Types adds to the built-in hook types, or replaces those of the same name.
	Types map[string]Type
	// Conn is for hooks that use NATS. Without it they load, and fail when they run.
	Conn *nats.Conn
	// Logger is for the log hook. Default: slog.Default().
	Logger *slog.Logger
	// LookupEnv fills in ${VAR}. Default: os.LookupEnv.
	LookupEnv func(name string) (string, bool)
}

func (o Options) forLoader() loader.Options {
	return loader.Options{Types: o.Types, Conn: o.Conn, Logger: o.Logger, LookupEnv: o.LookupEnv}
}

// Config is a loaded configuration.
type Config struct {
	// Version is a hash of the content. Comments, layout and the values of variables are no part of it.
	Version string `json:"version"`
	// Hooks and Observers describe the entries, in order.
	Hooks     []processors.HookInfo `json:"hooks"`
	Observers []processors.HookInfo `json:"observers"`
	// Warnings names what loads, but may not do what was meant.
	Warnings []string          `json:"warnings"`
	Chain    *processors.Chain `json:"-"`
}

// Load reads a configuration file. Each error starts with the file and the line.
func Load(path string, options Options) (*Config, error) {
	return describe(loader.Load(path, options.forLoader()))
}

// Parse is [Load] for a configuration in memory. The name is for errors.
func Parse(name string, text []byte, options Options) (*Config, error) {
	return describe(loader.Parse(name, text, options.forLoader()))
}

func describe(c *loader.Config, err error) (*Config, error) {
	if err != nil {
		return nil, err
	}
	return &Config{Version: c.Version, Hooks: c.Hooks, Observers: c.ObserverInfo, Warnings: c.Warnings, Chain: c.Chain}, nil
}

// Schema returns a JSON Schema (draft 7, which editors know best) of the configuration,
// with the given hook types among the built-in ones. It describes keys and words in
// lower case, and leaves to [Load] what only a build can tell.
func Schema(types map[string]Type) ([]byte, error) { return loader.Schema(types) }
