// Package loader turns a YAML configuration into all that workers and consumers run
// by. Package config shows users the part of it that they need.
package loader

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"

	"github.com/nats-io/nats.go"
	"go.yaml.in/yaml/v3"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/consume/metrics"
	"github.com/hookrail/hookrail/processors/internal/consume/observers"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/lang/prices"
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
	Types OwnTypes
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
	// Version is a hash of the content, with that of included files and of the price list. Comments, layout and the values of variables are no part of it.
	Version string
	// Variables has the names and values of the variables that were filled in, or is empty. It may hold secrets.
	Variables []byte
	Chain     *processors.Chain
	// Hooks describes the chain's steps, in order.
	Hooks []processors.HookInfo
	// Budgets are what a worker declares to the fleet.
	Budgets []*ledger.Budget
	Audit   recorder.Settings
	// Prices are for records, and for the budgets that have none of their own.
	Prices prices.List
	// Metrics and Observers are for the stream's consumers. A worker does nothing with them.
	Metrics   metrics.Config
	Observers []observers.Observer
	// ObserverInfo describes Observers, in the same order.
	ObserverInfo []processors.HookInfo
	// Explain is whether a caller may ask what each hook did.
	Explain bool
	// Warnings names what loads, but may not do what was meant.
	Warnings []string

	path      string
	files     files
	options   Options
	built     []*builtHook
	remembers bool
}

// file is the top level of a configuration.
type file struct {
	Version    int                        `yaml:"version" doc:"The version of this format. Default: 1."`
	Hooks      []*yaml.Node               `yaml:"hooks" doc:"The chain, in the order in which it runs."`
	Lists      map[string][]bus.JSON      `yaml:"lists" doc:"Named lists, which conditions read as lists[NAME]."`
	Prices     map[string]prices.Settings `yaml:"prices" doc:"A model's name or glob, and its dollars per million tokens. The most exact match counts."`
	PricesFile string                     `yaml:"prices_file" doc:"LiteLLM's model_prices_and_context_window.json, for the models that prices lacks."`
	Audit      recorder.Settings          `yaml:"audit" doc:"What records hold, and what happens when they cannot be stored."`
	Metrics    metrics.Config             `yaml:"metrics" doc:"How the Prometheus metrics are labelled and bounded."`
	Observers  []*yaml.Node               `yaml:"observers" doc:"Webhooks and files that get records from the audit stream."`
	State      stateSettings              `yaml:"state" doc:"How long the fleet's shared state is kept."`
	Explain    bool                       `yaml:"explain" doc:"Whether a caller may ask what each hook did with its event. Default: true."`
}

func parse(name string, text []byte, read files, options Options) (*Config, error) {
	doc, err := strictyaml.Parse(name, text)
	if err != nil {
		return nil, err
	}
	options.Logger = cmp.Or(options.Logger, slog.Default())
	if options.LookupEnv == nil {
		options.LookupEnv = os.LookupEnv
	}
	l := &loading{
		main: &source{Document: doc}, options: options, types: typesWith(options.Types), files: read, version: sha256.New(), lines: map[string]int{},
		config: &Config{Hooks: []processors.HookInfo{}, files: files{}, options: options},
	}
	if main, isFile := read[name]; isFile {
		l.config.files[name] = main
	}
	l.settings = settingsOf(l.types)
	l.version.Write(strictyaml.JSON(doc.Root))
	if err := l.load(); err != nil {
		return nil, err
	}
	l.config.Version = hex.EncodeToString(l.version.Sum(nil)[:6])
	return l.config, nil
}

// loading is one load in progress.
type loading struct {
	main     *source
	options  Options
	types    map[string]hooktype.Type
	settings map[string]reflect.Type
	files    files
	version  hash.Hash
	config   *Config
	state    stateSettings

	hooks []*builtHook
	// lines has the line of each entry, by its name.
	lines       map[string]int
	expressions []expression
	errs        []error
}

// besideMain takes a relative path from the main file's folder.
func (l *loading) besideMain(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(l.main.Name), path)
}

func (l *loading) read(path string) ([]byte, error) {
	text, err := l.files.read(path)
	l.config.files[path] = l.files[path]
	return text, err
}

func (l *loading) lookupEnv(name string) (string, bool) {
	value, isSet := l.options.LookupEnv(name)
	l.config.Variables = fmt.Appendf(l.config.Variables, "%s=%q\n", name, value)
	return value, isSet
}

func (l *loading) load() (err error) {
	main, root := l.main, l.main.Root
	if err := main.Expand(root, l.lookupEnv); err != nil {
		return err
	}
	if root.Kind != yaml.MappingNode {
		return main.Errorf(root, "a configuration is a mapping that starts with `hooks:`")
	}
	f := file{Version: formatVersion, Explain: true, State: stateSettings{defaultJournalFor}}
	if err := main.Decode(root, &f); err != nil {
		return err
	}
	switch {
	case f.Version != formatVersion:
		return main.Errorf(strictyaml.Lookup(root, "version"), "this hookrail reads version %d of the format, not %d", formatVersion, f.Version)
	case len(f.Hooks) == 0:
		l.warn(main, root, "there are no hooks, so every call goes on")
	}
	if main.names, err = main.names.WithLists(f.Lists); err != nil {
		return main.Errorf(strictyaml.Lookup(root, "lists"), "lists: %w", err)
	}
	l.config.Audit, l.config.Explain, l.state = f.Audit, f.Explain, f.State
	if err := l.loadPrices(&f); err != nil {
		return err
	}
	if l.addEntries(main, f.Hooks); l.errs != nil {
		return errors.Join(l.errs...)
	}
	if _, err := recorder.New(l.config.Audit); err != nil {
		return main.Errorf(strictyaml.Lookup(root, "audit"), "audit: %w", err)
	}
	if err := cmp.Or(l.loadConsumers(&f), l.bindNames()); err != nil {
		return err
	}
	if err := l.checkIncludedMasks(); err != nil {
		return err
	}
	l.warnOfOrder()
	for _, hook := range l.hooks {
		l.config.Hooks = append(l.config.Hooks, hook.info)
	}
	l.config.built = l.hooks
	l.config.Chain, err = processors.NewChain(l.config.Steps()...)
	return err
}

func (l *loading) addEntries(from *source, nodes []*yaml.Node) {
	for _, node := range nodes {
		if len(l.errs) >= maxErrors || len(l.lines) > maxHooks {
			return
		}
		if err := l.addEntry(from, node); err != nil {
			l.errs = append(l.errs, err)
		}
	}
}

// errorIn names the entry, such as "hook pii", in an error at its own line or else at the key's.
func (s *source) errorIn(entry string, node *yaml.Node, key string, err error) error {
	if located, ok := errors.AsType[*strictyaml.Error](err); ok {
		return &strictyaml.Error{File: located.File, Line: located.Line, Err: fmt.Errorf("%s: %w", entry, located.Err)}
	}
	return s.Errorf(strictyaml.Lookup(node, key), "%s: %w", entry, err)
}

func (l *loading) warn(in *source, node *yaml.Node, format string, args ...any) {
	l.config.Warnings = append(l.config.Warnings, in.Errorf(node, format, args...).Error())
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
