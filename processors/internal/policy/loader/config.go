// Package loader turns a YAML configuration into all that workers and consumers run
// by. Package config shows users the part of it that they need.
package loader

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/nats-io/nats.go"
	"go.yaml.in/yaml/v3"

	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/consume/metrics"
	"github.com/hookrail/hookrail/processors/internal/consume/observers"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/lang/strictyaml"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
	"github.com/hookrail/hookrail/processors/internal/stream/recorder"
)

const (
	formatVersion = 1
	maxHooks      = 10_000
	// More than this many errors at once would bury the first.
	maxErrors = 20

	defaultText = "hooks: [{name: redact, type: redact}]"
)

// Options say what a configuration is loaded with.
type Options struct {
	// Types adds to the built-in hook types, or replaces those of the same name.
	Types map[string]hooktype.Type
	// Conn is for hooks that use NATS. Without it they load, and fail when they run.
	Conn *nats.Conn
	// State is for hooks that keep state in JetStream. Without it they load, and fail when they run.
	State hooktype.State
	// Logger is for the log hook. Default: slog.Default().
	Logger *slog.Logger
	// LookupEnv fills in ${VAR}. Default: os.LookupEnv.
	LookupEnv func(name string) (string, bool)
}

// Config is a loaded configuration.
type Config struct {
	// Version is a hash of the content. Comments, layout and the values of variables are no part of it.
	Version string
	Chain   *processors.Chain
	// Hooks describes the chain's steps, in order.
	Hooks []processors.HookInfo
	// Budgets are what a worker declares to the fleet.
	Budgets []*ledger.Budget
	Audit   recorder.Settings
	// Metrics and Observers are for the stream's consumers. A worker does nothing with them.
	Metrics   metrics.Config
	Observers []observers.Observer
	// ObserverInfo describes Observers, in the same order.
	ObserverInfo []processors.HookInfo
	// Explain is whether a caller may ask what each hook did.
	Explain bool
	// Warnings names what loads, but may not do what was meant.
	Warnings []string

	path    string
	text    []byte
	options Options
	built   []*builtHook
}

// file is the top level of a configuration.
type file struct {
	Version   int               `yaml:"version" doc:"The version of this format. Default: 1."`
	Hooks     []*yaml.Node      `yaml:"hooks" doc:"The chain, in the order in which it runs."`
	Audit     recorder.Settings `yaml:"audit" doc:"What records hold, and what happens when they cannot be stored."`
	Metrics   metrics.Config    `yaml:"metrics" doc:"How the Prometheus metrics are labelled and bounded."`
	Observers []*yaml.Node      `yaml:"observers" doc:"Webhooks and files that get records from the audit stream."`
	State     stateSettings     `yaml:"state" doc:"How long the fleet's shared state is kept."`
	Explain   bool              `yaml:"explain" doc:"Whether a caller may ask what each hook did with its event. Default: true."`
}

// Load reads a configuration file. Each error starts with the file and the line.
func Load(path string, options Options) (*Config, error) {
	text, err := strictyaml.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parseFile(path, text, options)
}

func parseFile(path string, text []byte, options Options) (*Config, error) {
	loaded, err := Parse(path, text, options)
	if err == nil {
		loaded.path, loaded.text = path, text
	}
	return loaded, err
}

// Open loads a file or, with none, the text. With neither, the chain is redact alone.
func Open(file, text string, options Options) (*Config, error) {
	if file != "" {
		return Load(file, options)
	}
	return Parse("configuration", []byte(cmp.Or(text, defaultText)), options)
}

// Parse is Load for a configuration in memory. The name is for errors.
func Parse(name string, text []byte, options Options) (*Config, error) {
	doc, err := strictyaml.Parse(name, text)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(strictyaml.JSON(doc.Root))
	options.Logger = cmp.Or(options.Logger, slog.Default())
	if options.LookupEnv == nil {
		options.LookupEnv = os.LookupEnv
	}
	l := &loading{doc: doc, options: options, types: typesWith(options.Types)}
	l.config = &Config{Version: hex.EncodeToString(digest[:6]), options: options}
	if err := l.load(); err != nil {
		return nil, err
	}
	return l.config, nil
}

// loading is one load in progress.
type loading struct {
	doc     *strictyaml.Document
	options Options
	types   map[string]hooktype.Type
	config  *Config
	hooks   []*builtHook
	state   stateSettings
}

func (l *loading) load() error {
	root := l.doc.Root
	if err := l.doc.Expand(root, l.options.LookupEnv); err != nil {
		return err
	}
	if root.Kind != yaml.MappingNode {
		return l.doc.Errorf(root, "a configuration is a mapping that starts with `hooks:`")
	}
	f := file{Version: formatVersion, Explain: true, State: stateSettings{defaultJournalFor}}
	if err := l.doc.Decode(root, &f); err != nil {
		return err
	}
	switch {
	case f.Version != formatVersion:
		return l.doc.Errorf(strictyaml.Lookup(root, "version"), "this hookrail reads version %d of the format, not %d", formatVersion, f.Version)
	case len(f.Hooks) > maxHooks:
		return l.doc.Errorf(f.Hooks[maxHooks], "a chain can have at most %d hooks", maxHooks)
	case len(f.Hooks) == 0:
		l.warn(root, "there are no hooks, so every call goes on")
	}
	l.config.Audit, l.config.Explain, l.state = f.Audit, f.Explain, f.State
	if err := l.loadHooks(f.Hooks); err != nil {
		return err
	}
	if _, err := recorder.New(l.config.Audit); err != nil {
		return l.doc.Errorf(strictyaml.Lookup(root, "audit"), "audit: %w", err)
	}
	return l.loadConsumers(&f)
}

func (l *loading) loadHooks(nodes []*yaml.Node) (err error) {
	var errs []error
	var steps []processors.Step
	lines := map[string]int{}
	l.config.Hooks = []processors.HookInfo{}
	for _, node := range nodes {
		hook, err := l.buildHook(node)
		if err == nil && lines[hook.info.Name] != 0 {
			err = l.doc.Errorf(node, "the name %q is already taken on line %d", hook.info.Name, lines[hook.info.Name])
		}
		if err != nil {
			if errs = append(errs, err); len(errs) == maxErrors {
				break
			}
			continue
		}
		lines[hook.info.Name] = node.Line
		l.hooks, l.config.Hooks, steps = append(l.hooks, hook), append(l.config.Hooks, hook.info), append(steps, hook.step)
	}
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	l.config.built = l.hooks
	l.warnOfOrder()
	l.config.Chain, err = processors.NewChain(steps...)
	return err
}

// errorIn names the entry, such as "hook pii", in an error at its own line or else at the key's.
func (l *loading) errorIn(entry string, node *yaml.Node, key string, err error) error {
	if located, ok := errors.AsType[*strictyaml.Error](err); ok {
		return &strictyaml.Error{File: located.File, Line: located.Line, Err: fmt.Errorf("%s: %w", entry, located.Err)}
	}
	return l.doc.Errorf(strictyaml.Lookup(node, key), "%s: %w", entry, err)
}

func (l *loading) warn(node *yaml.Node, format string, args ...any) {
	l.config.Warnings = append(l.config.Warnings, fmt.Sprintf("%s:%d: %s", l.doc.Name, node.Line, fmt.Sprintf(format, args...)))
}

// Steps returns the steps of the chain, for a test that replaces some of them
// and gives the list to [processors.NewChain].
func (c *Config) Steps() []processors.Step {
	steps := make([]processors.Step, len(c.built))
	for i, built := range c.built {
		steps[i] = built.step
	}
	return steps
}
