// Package cases runs a file of test cases against a configuration, with no
// server. It is what `hookrail test` does; docs/testing.md describes the file.
package cases

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/config"
	"github.com/hookrail/hookrail/processors/internal/lang/strictyaml"
	"github.com/hookrail/hookrail/processors/internal/policy/loader"
	"github.com/hookrail/hookrail/processors/internal/policy/trial"
)

const formatVersion = 1

// Options say what cases run against.
type Options struct {
	// Config is the path of a configuration, in place of the one that the file names.
	Config string
	// Types adds hook types of one's own.
	Types map[string]config.Type
}

// Report is how the cases of one file went.
type Report struct {
	File   string   `json:"file"`
	Config string   `json:"config"`
	Failed int      `json:"failed"`
	Cases  []Result `json:"cases"`
}

// Result is how one case went.
type Result struct {
	Name   string `json:"name"`
	Line   int    `json:"line"`
	Passed bool   `json:"passed"`
	// Differences says in words how the decision is not the one expected.
	Differences []string `json:"differences"`
	// Hooks is what each hook did with the last event that was sent.
	Hooks      []bus.HookRun `json:"hooks"`
	DurationUS int64         `json:"duration_us"`
}

// Trace says what each hook did, one to a line.
func (r *Result) Trace() []string { return trial.Trace(r.Hooks) }

type file struct {
	Version int               `yaml:"version"`
	Config  string            `yaml:"config"`
	Env     map[string]string `yaml:"env"`
	Cases   []*yaml.Node      `yaml:"cases"`
}

// Run runs the cases in a file. An error is a fault in that file or in the configuration, and not a case that failed.
func Run(ctx context.Context, path string, options Options) (*Report, error) {
	doc, f, err := read(path)
	if err != nil {
		return nil, err
	}
	if f.Config != "" && !filepath.IsAbs(f.Config) {
		f.Config = filepath.Join(filepath.Dir(path), f.Config)
	}
	report := &Report{File: path, Config: cmp.Or(options.Config, f.Config)}
	if report.Config == "" {
		return nil, fmt.Errorf("%s names no configuration; add `config: hookrail.yaml`, or give one with -c", path)
	}
	fleet := trial.NewFleet()
	defer fleet.Close()
	loaded, err := loader.Load(report.Config, loader.Options{Types: options.Types, State: fleet.State, Logger: slog.New(slog.DiscardHandler), LookupEnv: f.lookupEnv})
	if err != nil {
		return nil, err
	}
	tests, err := parseCases(doc, f.Cases, loaded)
	if err != nil {
		return nil, err
	}
	for _, test := range tests {
		result, err := test.play(ctx, loaded, fleet)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return nil, doc.Errorf(test.node, "%w", err)
		}
		if report.Cases = append(report.Cases, result); !result.Passed {
			report.Failed++
		}
	}
	return report, nil
}

func read(path string) (*strictyaml.Document, *file, error) {
	text, err := strictyaml.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	doc, err := strictyaml.Parse(path, text)
	if err != nil {
		return nil, nil, err
	}
	root, f := doc.Root, &file{Version: formatVersion}
	if root.Kind != yaml.MappingNode || strictyaml.Lookup(root, "hooks") != root {
		return nil, nil, doc.Errorf(root, "this is not a file of cases, which is a mapping with `config:` and `cases:`")
	}
	switch err := doc.Decode(root, f); {
	case err != nil:
		return nil, nil, err
	case f.Version != formatVersion:
		return nil, nil, doc.Errorf(strictyaml.Lookup(root, "version"), "this hookrail reads version %d of the format, not %d", formatVersion, f.Version)
	case len(f.Cases) == 0:
		return nil, nil, doc.Errorf(root, "there are no cases")
	}
	return doc, f, nil
}

// lookupEnv prefers the file, so that its cases go the same way on every machine.
func (f *file) lookupEnv(name string) (string, bool) {
	if value, found := f.Env[name]; found {
		return value, true
	}
	return os.LookupEnv(name)
}

// play stops at the first step that is not as expected, as those after it build on it.
func (c *testCase) play(ctx context.Context, loaded *loader.Config, fleet *trial.Fleet) (Result, error) {
	chain, err := stubbed(loaded, c.stubs)
	if err != nil {
		return Result{}, err
	}
	fleet.Reset(cmp.Or(time.Time(c.At), defaultStart))
	p, start := &playing{testCase: c, loaded: loaded, chain: chain, fleet: fleet, calls: map[string]string{}}, time.Now()
	result := Result{Name: c.Name, Line: c.node.Line}
	for i := 0; i < len(c.steps) && result.Differences == nil; i++ {
		differences, err := p.play(ctx, c.steps[i])
		if err != nil {
			return Result{}, err
		}
		for _, difference := range differences {
			if c.Steps != nil {
				difference = fmt.Sprintf("step %d, on line %d: %s", i+1, c.steps[i].node.Line, difference)
			}
			result.Differences = append(result.Differences, difference)
		}
	}
	if p.last != nil {
		result.Hooks = p.last.Decision.Explain
	}
	result.Passed, result.DurationUS = result.Differences == nil, time.Since(start).Microseconds()
	return result, nil
}
