package cases

import (
	"context"
	"errors"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooks/set"
	"github.com/hookrail/hookrail/processors/internal/lang/strictyaml"
	"github.com/hookrail/hookrail/processors/internal/policy/loader"
)

// stub is what a hook is taken to say in one case.
type stub struct {
	Outcome bus.HookOutcome     `yaml:"outcome" enum:"continue,deny,handled,paused,error,timeout"`
	Code    bus.Code            `yaml:"code" enum:"policy,token_limit,budget,approval_declined"`
	Reason  string              `yaml:"reason"`
	Output  bus.JSON            `yaml:"output"`
	Changes map[string]bus.JSON `yaml:"changes"`
}

// parseStub takes an outcome's word alone, or a mapping. It returns nil for a timeout.
func parseStub(doc *strictyaml.Document, node *yaml.Node) (processors.Hook, error) {
	if node.Kind != yaml.MappingNode {
		node = &yaml.Node{Kind: yaml.MappingNode, Line: node.Line, Content: []*yaml.Node{{Value: "outcome"}, node}}
	}
	s := stub{Outcome: bus.OutcomeContinue}
	if err := doc.Decode(node, &s); err != nil {
		return nil, err
	}
	hook, err := s.hook()
	if err != nil {
		return nil, doc.Errorf(node, "stub: %w", err)
	}
	return hook, nil
}

func (s *stub) hook() (processors.Hook, error) {
	outcome, failure := processors.Outcome{Verdict: bus.Verdict(s.Outcome), Code: s.Code, Reason: s.Reason, Output: s.Output}, error(nil)
	switch {
	case (s.Code != "" && s.Outcome != bus.OutcomeDeny) || (s.Output != nil && s.Outcome != bus.OutcomeHandled) ||
		(s.Changes != nil && s.Outcome != bus.OutcomeContinue):
		return nil, errors.New("code goes with the outcome deny, output with handled, and changes with continue")
	case len(s.Changes) > 0:
		// JSON is also a CEL expression.
		values := set.Config{}
		for path, value := range s.Changes {
			values[path] = string(value)
		}
		return set.New(values)
	case s.Outcome == bus.OutcomeTimeout:
		return nil, nil
	case s.Outcome == bus.OutcomePaused:
		outcome = processors.Pause(bus.Interrupt{Kind: bus.InterruptApproval, Message: s.Reason})
	case s.Outcome == bus.OutcomeError:
		failure = processors.Failf("its stub says so")
	}
	return processors.Func(func(context.Context, *bus.Event) (processors.Outcome, error) { return outcome, failure }), nil
}

// stubbed replaces hooks and keeps their steps, so selectors, conditions, mode and on_error still apply.
func stubbed(loaded *loader.Config, stubs map[string]processors.Hook) (*processors.Chain, error) {
	if len(stubs) == 0 {
		return loaded.Chain, nil
	}
	steps := loaded.Steps()
	for i := range steps {
		switch hook, isStubbed := stubs[steps[i].Name]; {
		case hook != nil:
			steps[i].Hook = processors.Func(hook.Run)
		case isStubbed:
			steps[i].Hook, steps[i].Inline, steps[i].Timeout = processors.Func(hang), false, time.Nanosecond
		}
	}
	return processors.NewChain(steps...)
}

func hang(ctx context.Context, _ *bus.Event) (processors.Outcome, error) {
	<-ctx.Done()
	return processors.Outcome{}, ctx.Err()
}
