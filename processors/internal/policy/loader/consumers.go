package loader

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/consume/observers"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
	"github.com/hookrail/hookrail/processors/internal/lang/match"
	"github.com/hookrail/hookrail/processors/internal/lang/strictyaml"
)

// Each observer is a JetStream consumer that reads the whole stream.
const maxObservers = 256

// observerEntry is what every observer takes.
type observerEntry struct {
	Name string `yaml:"name" doc:"Unique and stable: the observer's place in the stream is kept under it."`
	Type string `yaml:"type" enum:"webhook,file" doc:"Where the records go."`
	selectors
	Pauses   string     `yaml:"pauses" enum:"first,all" doc:"Which records of a caller that waits are sent. Default: first if when reads interrupt, and else all."`
	Actions  []string   `yaml:"actions" doc:"Operators' actions to send, such as approve or *. Records are then sent only if when, points, tools or models selects them."`
	From     string     `yaml:"from" enum:"now,start" doc:"Where a new observer starts in the stream. Default: now."`
	OnReject string     `yaml:"on_reject" enum:"retry,skip" doc:"What happens to a record that a webhook answers with 400, 413 or 422. Default: retry."`
	With     *yaml.Node `yaml:"with" doc:"The settings of this type of observer."`
}

// loadConsumers reads the sections that are for the stream's consumers. It opens no file or connection.
func (l *loading) loadConsumers(f *file) error {
	if err := f.Metrics.Check(); err != nil {
		return l.main.Errorf(strictyaml.Lookup(l.main.Root, "metrics"), "metrics: %w", err)
	}
	for _, label := range f.Metrics.Labels {
		if name, isField := strings.CutPrefix(label, "fields."); isField && f.Audit.Fields[name] == "" {
			l.warn(l.main, strictyaml.Lookup(l.main.Root, "metrics"), "the label %s stays empty unless the workers' audit.fields has %s", label, name)
		}
	}
	l.config.Metrics = f.Metrics
	if len(f.Observers) > maxObservers {
		return l.main.Errorf(f.Observers[maxObservers], "there can be at most %d observers", maxObservers)
	}
	for _, node := range f.Observers {
		observer, err := l.buildObserver(node)
		if err != nil {
			return err
		}
		l.config.Observers = append(l.config.Observers, observer)
		if err := observers.Check(l.config.Observers); err != nil {
			return l.main.Errorf(node, "%w", err)
		}
	}
	return nil
}

func (l *loading) buildObserver(node *yaml.Node) (observers.Observer, error) {
	var entry observerEntry
	if node.Kind == yaml.MappingNode {
		if err := l.main.Decode(node, &entry); err != nil {
			return observers.Observer{}, err
		}
	}
	if entry.Name == "" || entry.Type == "" {
		return observers.Observer{}, l.main.Errorf(node, "an observer is a mapping with a name and a type, webhook or file")
	}
	fail := func(key string, err error) (observers.Observer, error) {
		return observers.Observer{}, l.main.errorIn("observer "+entry.Name, node, key, err)
	}
	observer := observers.Observer{
		Name: entry.Name, FromStart: entry.From == "start", SkipRejected: entry.OnReject == "skip", FirstPauseOnly: entry.Pauses == "first",
		Actions: entry.Actions, NoRecords: entry.Actions != nil && entry.When == nil && entry.Points == nil && entry.Tools == nil && entry.Models == nil,
		Version: fmt.Sprintf("%x", sha256.Sum256(l.observerText(node, &entry))),
	}
	if entry.Actions != nil && (len(entry.Actions) == 0 || slices.ContainsFunc(entry.Actions, isNoAction)) {
		return fail("actions", fmt.Errorf("each of actions must match one of %s", strings.Join(actionNames, ", ")))
	}
	var err error
	if entry.Type == "webhook" {
		observer.Sink, err = buildSink(l.main.Document, entry.With, observers.NewWebhook)
	} else {
		observer.Sink, err = buildSink(l.main.Document, entry.With, observers.NewFile)
	}
	if err != nil {
		return fail("with", err)
	}
	if observer.Selector, err = entry.selector(nil, bus.Points()); err != nil {
		return fail("points", err)
	}
	if entry.Points == nil {
		// The record of an event with a bad subject has none of the five points.
		observer.Selector.Points = nil
	}
	if entry.When != nil {
		when, err := entry.condition(expr.CompileRecordCondition)
		if err != nil {
			return fail("when", err)
		}
		observer.When = when.HoldsFor
		l.expressions = append(l.expressions, expression{when, l.main, node, "observer", entry.Name, false})
		if entry.Pauses == "" {
			observer.FirstPauseOnly = slices.ContainsFunc(when.Reads(), func(member string) bool { return strings.HasPrefix(member, "interrupt") })
		}
	}
	info := processors.HookInfo{Name: entry.Name, Type: entry.Type, Selector: observer.Selector, Conditional: entry.When != nil}
	l.config.ObserverInfo = append(l.config.ObserverInfo, info)
	return observer, nil
}

var actionNames = []string{"approve", "decline", "set_limit", "top_up", "take_back", "stop", "resume", "clear_memory", "change_config", "budget_warning"}

func isNoAction(glob string) bool {
	return !slices.ContainsFunc(actionNames, func(name string) bool { return match.Glob(glob, name) || match.Glob(glob, name+"_unconfirmed") })
}

func buildSink[C any](doc *strictyaml.Document, with *yaml.Node, build func(C) (observers.Sink, error)) (observers.Sink, error) {
	var settings C
	if err := doc.Decode(with, &settings); err != nil {
		return nil, err
	}
	return build(settings)
}

// observerText is all that an observer's behaviour rests on, so that a reload restarts it when that changes.
func (l *loading) observerText(node *yaml.Node, entry *observerEntry) []byte {
	text := strictyaml.JSON(node)
	if entry.When != nil && strings.Contains(*entry.When, "lists") {
		text = append(text, strictyaml.JSON(strictyaml.Lookup(l.main.Root, "lists"))...)
	}
	return text
}
