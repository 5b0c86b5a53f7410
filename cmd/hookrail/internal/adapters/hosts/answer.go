package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/user"
	"time"

	"github.com/nats-io/nuid"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
)

// Options say who is calling, and how long a hook may take.
type Options struct {
	Host    string
	Connect func(agentclient.Options) (*agentclient.Client, error)
	Tenant  string
	// Agent defaults to the name of the host that sent the event.
	Agent string
	// Run takes precedence over what the host says of the run.
	Run bus.Run
	// Timeout bounds reading the event, connecting and getting a decision.
	Timeout time.Duration
	// Wait is how much longer a call may wait for an approval.
	Wait time.Duration
	// PauseDir keeps the ids of calls whose approval outlasted Wait.
	PauseDir string
	// Invalid, if set, is what is wrong with the command line. Every call is then denied.
	Invalid error
}

// The default limits add up to less than the 30 s that hosts are usually given.
const (
	DefaultTimeout = 10 * time.Second
	DefaultWait    = 15 * time.Second
)

// Reply is what the hook's process must print and exit with.
type Reply struct {
	Stdout, Stderr string
	Status         int
}

// lastResort blocks on every host and at every event, so it serves where the event is unknown.
func lastResort(err error) Reply { return Reply{Stderr: failureText(err) + "\n", Status: 2} }

func printed(answer bus.JSON) Reply { return Reply{Stdout: string(answer) + "\n"} }

// grace lets a step that has run out of time say why, before it is abandoned.
const grace = 500 * time.Millisecond

// Answer decides the event on stdin. It returns in time whatever happens, and
// may leave work behind to do so: the process should print the reply and exit.
func Answer(ctx context.Context, stdin io.Reader, options Options) Reply {
	start := time.Now()
	// A host that cannot finish writing takes the hook for broken, so even a bad command line reads it all.
	c, err := within(ctx, options.Timeout, 0, "standard input was not closed in time", func(context.Context) (*toolCall, error) {
		text, err := readAll(stdin)
		if err != nil {
			return nil, err
		}
		return parse(options.Host, text)
	})
	if c == nil {
		if err == nil {
			return printed(bus.JSON(noObjection))
		}
		return lastResort(cmp.Or(options.Invalid, err))
	}
	var answer bus.JSON
	if err = cmp.Or(options.Invalid, err); err == nil {
		c.identify(options)
		s := &session{options: options, call: *c, decideBy: start.Add(options.Timeout)}
		answer, err = within(ctx, time.Until(s.decideBy)+options.Wait, grace, "no decision came in time", s.run)
	}
	if err != nil {
		answer = c.fail(err)
	}
	return printed(answer)
}

// within runs step, and turns a panic or an overrun into an error.
func within[T any](ctx context.Context, limit, grace time.Duration, late string, step func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		// The panic's value could quote the call, so it is not reported.
		result := outcome{err: errors.New("the hook crashed")}
		defer func() { _ = recover(); done <- result }()
		result.value, result.err = step(ctx)
	}()
	select {
	case result := <-done:
		return result.value, result.err
	case <-ctx.Done():
	}
	select {
	case result := <-done:
		return result.value, result.err
	case <-time.After(grace):
		return *new(T), errors.New(late)
	}
}

func readAll(stdin io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(stdin, bus.MaxEventBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading standard input: %w", err)
	}
	if len(text) > bus.MaxEventBytes {
		_, _ = io.Copy(io.Discard, stdin)
		return nil, errors.New("the host's event is over the limit of 32 MiB")
	}
	return text, nil
}

// identify says who makes the call. Some models use a call's id twice, so it is not the event's.
func (c *toolCall) identify(options Options) {
	c.Tenant, c.Agent, c.Source = options.Tenant, cmp.Or(options.Agent, c.host.Name), "/"+c.host.Name
	c.ID, c.AttemptID = cmp.Or(c.ID, nuid.Next()), cmp.Or(c.AttemptID, nuid.Next())
	c.CallID = cmp.Or(c.CallID, c.ID)
	host, run := c.Run, options.Run
	run.ID, run.Session = cmp.Or(run.ID, host.Session), cmp.Or(run.Session, host.Session)
	run.Thread, run.Cwd, run.User = cmp.Or(run.Thread, host.Thread), cmp.Or(run.Cwd, host.Cwd), cmp.Or(run.User, host.User)
	if run.User == "" {
		if account, err := user.Current(); err == nil {
			run.User = account.Username
		}
	}
	c.Run = run
}

// session is one call's exchange with the workers.
type session struct {
	options  Options
	call     toolCall
	decideBy time.Time
	client   *agentclient.Client
}

func (s *session) run(ctx context.Context) (bus.JSON, error) {
	c := &s.call
	client, err := within(ctx, time.Until(s.decideBy), 0, "NATS did not answer in time", func(context.Context) (*agentclient.Client, error) {
		return s.options.Connect(agentclient.Options{Tenant: c.Tenant, Agent: c.Agent, Timeout: s.options.Timeout})
	})
	if err != nil {
		return nil, err
	}
	defer func() { _ = client.Close(ctx) }()
	s.client = client
	if c.Point == bus.AfterTool {
		return c.answer(client.Decide(ctx, &c.Event)), nil
	}
	decision, err := s.decideThroughPause(ctx)
	if err != nil {
		return c.stop(pauseText(decision) + "\nThe repeated call will need a new approval, as " + err.Error() + "."), nil
	}
	if decision.Verdict == bus.Handled && decision.Interrupt == nil && decision.Result != nil {
		decision = s.checkStandIn(ctx, decision)
	}
	return c.answer(decision), nil
}

// checkStandIn sends the after event for a hook's answer, which the host never will.
func (s *session) checkStandIn(ctx context.Context, before bus.Decision) bus.Decision {
	event := s.call.Event
	if err := event.Apply(before.Changes); err != nil {
		return event.Refused(err)
	}
	event.Point, event.ID = bus.AfterTool, nuid.Next()
	event.Result = bus.Result{Output: before.Result.Output, HandledBy: before.Hook}
	after := s.client.Decide(ctx, &event)
	if after.Verdict != bus.Continue {
		return after
	}
	if err := event.Apply(after.Changes); err != nil {
		return event.Refused(err)
	}
	before.Result = &bus.Answer{Output: event.Result.Output}
	return before
}
