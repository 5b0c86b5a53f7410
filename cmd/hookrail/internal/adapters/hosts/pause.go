package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/natefinch/atomic"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// An approval is bound to an event's id, and a host knows nothing of that id when
// its model repeats the call. So a call that is denied while it waits leaves a
// ticket, named after its content, and the next such call is sent as the same
// event, in a new attempt. The workers say if another attempt has used the approval.
type ticket struct{ path string }

const (
	ticketVersion = "v1-"
	// No approval lasts longer.
	ticketLifetime = 90 * 24 * time.Hour
	askAgainEvery  = time.Second
)

// The session is not part of the name, as a headless agent is run again in a new one.
func (s *session) ticket() ticket {
	c := &s.call
	if s.options.PauseDir == "" {
		return ticket{}
	}
	named := func(args bus.JSON) string {
		// Each of the two hooks that Cursor may run for a call has a ticket of its own.
		return filepath.Join(s.options.PauseDir, ticketVersion+digest(c.Tenant, c.Agent, "/"+s.options.Host, c.Run.User, c.Run.Cwd, c.Tool.Name, string(args)))
	}
	// Earlier releases named a ticket after the arguments as they were written.
	if asWritten := (ticket{named(c.Tool.Args)}); asWritten.eventID() != "" {
		return asWritten
	}
	return ticket{named(rawjson.Canonical(c.Tool.Args))}
}

func (t ticket) eventID() string {
	id, _ := os.ReadFile(t.path)
	return strings.TrimSpace(string(id))
}

func (t ticket) leave(id string) error {
	if t.path == "" {
		return errors.New("the user has no cache folder")
	}
	dir := filepath.Dir(t.path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), ticketVersion) && time.Since(info.ModTime()) > ticketLifetime {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	return atomic.WriteFile(t.path, strings.NewReader(id))
}

// decideThroughPause decides a call that has not run. With an error the decision
// is a pause whose ticket could not be left.
func (s *session) decideThroughPause(ctx context.Context) (bus.Decision, error) {
	event, ticket := s.call.Event, s.ticket()
	remembered := ticket.eventID()
	event.ID = cmp.Or(remembered, event.ID)
	decision, waited := s.await(ctx, &event)
	if decision.Replayed || remembered != "" && decision.Code == bus.CodeInvalidEvent {
		// Another attempt has used the approval, or the ticket is damaged. This call needs an approval of its own.
		event.ID = nextID(&event)
		decision, _ = s.await(ctx, &event)
	}
	// Where the host names the attempt, it may give the next call that name too.
	idMayRecur := s.call.AttemptID == s.call.ID
	switch {
	case decision.Replayed:
		return event.Denied(bus.CodePolicy, "This call's approval has already been used."), nil
	case awaitsApproval(decision):
		if err := ticket.leave(event.ID); err != nil {
			return decision, fmt.Errorf("the pause could not be remembered: %w", err)
		}
	case decision.Code == bus.CodeApprovalDeclined, remembered != "" && decision.Code.Transient():
		_ = ticket.leave(event.ID) // Without it, a person is asked again.
	case idMayRecur && (waited || remembered != ""):
		if err := ticket.leave(nextID(&event)); err != nil {
			return event.Denied(bus.CodeUnreachable, failureText(fmt.Errorf("its approval could not be marked as used: %w", err))), nil
		}
	case remembered != "":
		_ = os.Remove(ticket.path) // If it stays, the workers say that it was used.
	}
	return decision, nil
}

// nextID is the same in both of the hooks that Cursor may run for a call.
func nextID(event *bus.Event) string { return digest(event.ID, event.AttemptID) }

// await does not wait out a pause for a login, whose address the user has yet to be shown.
func (s *session) await(ctx context.Context, event *bus.Event) (decision bus.Decision, waited bool) {
	decision = s.client.Decide(ctx, event)
	deadline, _ := ctx.Deadline()
	if until := time.Now().Add(s.options.Wait); until.Before(deadline) {
		deadline = until
	}
	for waited = awaitsApproval(decision); awaitsApproval(decision); {
		pause := cmp.Or(time.Duration(decision.Interrupt.RetryAfterMS)*time.Millisecond, askAgainEvery)
		if time.Until(deadline) < pause {
			break
		}
		select {
		case <-ctx.Done():
			return decision, waited
		case <-time.After(pause):
		}
		if next := s.client.Decide(ctx, event); !next.Code.Transient() {
			decision = next
		}
	}
	return decision, waited
}

func awaitsApproval(decision bus.Decision) bool {
	return decision.Interrupt != nil && decision.Interrupt.Kind == bus.InterruptApproval
}
