package cases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/strictyaml"
	"github.com/hookrail/hookrail/processors/internal/policy/loader"
	"github.com/hookrail/hookrail/processors/internal/policy/trial"
)

const maxRepeat = 10_000

var errNotPaused = errors.New("no approval is waiting")

// sending is what a case of one event and a step have in common.
type sending struct {
	Tenant string      `yaml:"tenant"`
	Agent  string      `yaml:"agent"`
	Point  bus.Point   `yaml:"point" enum:"before_model,after_model,before_tool,after_tool,before_handoff"`
	Event  *yaml.Node  `yaml:"event"`
	Expect expectation `yaml:"expect"`
}

// step lets time pass, and then sends a new event, or the last one again.
type step struct {
	sending
	Wait   time.Duration `yaml:"wait"`
	Repeat int           `yaml:"repeat"`
	Retry  bool          `yaml:"retry"`
	Decide string        `yaml:"decide" enum:"approve,decline"`

	node  *yaml.Node
	event *bus.Event
}

func (s *step) parse(doc *strictyaml.Document, c *testCase, hooks []string) error {
	resends := s.Retry || s.Decide != ""
	switch {
	case (s.Event != nil && resends) || (s.Retry && s.Decide != ""):
		return doc.Errorf(s.node, "a step has one of event, retry and decide")
	case s.Event == nil && !resends && (s.Wait == 0 || s.expects()):
		return doc.Errorf(s.node, "a step needs an event, retry or decide; or only wait")
	case s.Repeat < 0 || s.Repeat > maxRepeat || (s.Repeat > 0 && s.Event == nil):
		return doc.Errorf(s.node, "repeat goes with an event, and is from 1 to %d", maxRepeat)
	}
	if s.Event != nil {
		if err := s.parseEvent(doc, c); err != nil {
			return err
		}
	}
	if err := s.Expect.parse(hooks); err != nil {
		return doc.Errorf(strictyaml.Lookup(s.node, "expect"), "%w", err)
	}
	return nil
}

func (s *step) expects() bool { return !reflect.ValueOf(s.Expect).IsZero() }

func (s *step) parseEvent(doc *strictyaml.Document, c *testCase) (err error) {
	if err := checkMembers(doc, s.Event, reflect.TypeFor[bus.Data]()); err != nil {
		return err
	}
	data := strictyaml.JSON(s.Event)
	s.event, err = bus.ParseData(cmp.Or(s.Point, trial.PointOf(data)), data)
	s.event.Tenant, s.event.Agent = cmp.Or(s.Tenant, c.Tenant, "default"), cmp.Or(s.Agent, c.Agent, "test")
	if err = cmp.Or(err, bus.CheckName(s.event.Tenant), bus.CheckName(s.event.Agent)); err != nil {
		return doc.Errorf(s.Event, "the event is refused: %w", err)
	}
	if c.Run != nil && strictyaml.Lookup(s.Event, "run") == s.Event {
		s.event.Run = c.run
	}
	return nil
}

// playing is a case under way.
type playing struct {
	*testCase
	loaded *loader.Config
	chain  *processors.Chain
	fleet  *trial.Fleet

	sent int
	last *trial.Result
	// calls has the id of each tool's and model's latest call, for its after event.
	calls map[string]string
}

// play returns how the step's decisions differ from what it expects.
func (p *playing) play(ctx context.Context, s *step) (differences []string, _ error) {
	p.fleet.AdvanceTo(p.fleet.Now().Add(s.Wait))
	if s.event == nil && !s.Retry && s.Decide == "" {
		return nil, nil
	}
	for range max(s.Repeat, 1) {
		event, err := p.next(ctx, s)
		if errors.Is(err, errNotPaused) {
			return []string{err.Error()}, nil
		} else if err != nil {
			return nil, err
		}
		p.last, err = trial.Run(ctx, event, func(ctx context.Context, event *bus.Event) *processors.Result {
			// In memory, a settlement cannot fail.
			_, _ = p.fleet.Ledger.Settle(ctx, event, p.loaded.Prices)
			return p.loaded.Decide(ctx, p.chain, event)
		})
		if err != nil {
			return nil, err
		}
		if decision := &p.last.Decision; !event.Point.IsAfter() && decision.Verdict != bus.Deny && decision.Interrupt == nil {
			p.calls[event.Name()] = event.CallID
		}
		if differences = s.Expect.compare(p.last, p.stubs); len(differences) > 0 {
			break
		}
	}
	return differences, nil
}

func (p *playing) next(ctx context.Context, s *step) (event bus.Event, _ error) {
	p.sent++
	switch {
	case s.event == nil && p.last == nil:
		return event, errors.New("there is no event to send again")
	case s.event == nil:
		event = *p.last.Before
	case p.Steps == nil:
		event = *s.event
		event.ID = p.Name
	default:
		event = *s.event
		if event.ID = fmt.Sprint(p.Name, " ", p.sent); !event.Point.IsAfter() {
			event.CallID = cmp.Or(event.CallID, event.ID)
		}
		event.CallID = cmp.Or(event.CallID, p.calls[event.Name()])
	}
	if s.Decide == "" {
		return event, nil
	}
	waited, err := p.fleet.Decide(ctx, p.last.Decision.Interrupt, s.Decide == "approve")
	if err == nil && !waited {
		err = errNotPaused
	}
	return event, err
}
