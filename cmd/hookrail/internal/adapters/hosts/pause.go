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
)

// An approval is bound to an event's id, and a host knows nothing of that id when
// its model repeats the call. So a call that is denied while it waits leaves a
// ticket, named after its content, and the next such call takes the ticket and is
// sent as the same event. Taking a ticket removes it: one approval, one run.
type ticket struct{ path string }

const (
	ticketVersion  = "v1-"
	ticketLifetime = 7 * 24 * time.Hour
	askAgainEvery  = time.Second
)

// The session is not part of the name, as a headless agent is run again in a new one.
func ticketFor(dir string, c *toolCall) ticket {
	if dir == "" {
		return ticket{}
	}
	return ticket{filepath.Join(dir, ticketVersion+digest(c.Tenant, c.Agent, c.Source, c.Run.User, c.Run.Cwd, c.Tool.Name, string(c.Tool.Args)))}
}

// take returns the paused event's id, or "". Of calls that race for it, one wins the removal.
func (t ticket) take() string {
	id, err := os.ReadFile(t.path)
	if err != nil || os.Remove(t.path) != nil {
		return ""
	}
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
	event, ticket := s.call.Event, ticketFor(s.options.PauseDir, &s.call)
	paused := ticket.take()
	event.ID = cmp.Or(paused, event.ID)
	decision := s.await(ctx, &event)
	if paused != "" && (decision.Replayed || decision.Code == bus.CodeInvalidEvent) {
		// The ticket was copied or is damaged, so the call needs an approval of its own.
		event.ID, paused = s.call.ID, ""
		decision = s.await(ctx, &event)
	}
	if awaitsApproval(decision) || paused != "" && undecided(decision) {
		if err := ticket.leave(event.ID); err != nil && awaitsApproval(decision) {
			return decision, fmt.Errorf("the pause could not be remembered: %w", err)
		}
	}
	return decision, nil
}

// await does not wait out a pause for a login, whose address the user has yet to be shown.
func (s *session) await(ctx context.Context, event *bus.Event) bus.Decision {
	decision := s.client.Decide(ctx, event)
	deadline, _ := ctx.Deadline()
	if until := time.Now().Add(s.options.Wait); until.Before(deadline) {
		deadline = until
	}
	for awaitsApproval(decision) {
		pause := cmp.Or(time.Duration(decision.Interrupt.RetryAfterMS)*time.Millisecond, askAgainEvery)
		if time.Until(deadline) < pause {
			break
		}
		select {
		case <-ctx.Done():
			return decision
		case <-time.After(pause):
		}
		if next := s.client.Decide(ctx, event); !undecided(next) {
			decision = next
		}
	}
	return decision
}

func awaitsApproval(decision bus.Decision) bool {
	return decision.Interrupt != nil && decision.Interrupt.Kind == bus.InterruptApproval
}

// undecided reports a denial that says nothing about the approval.
func undecided(decision bus.Decision) bool {
	switch decision.Code {
	case bus.CodeUnreachable, bus.CodeOverloaded, bus.CodeExpired, bus.CodeAuditUnavailable, bus.CodeHookTimeout, bus.CodeHookError:
		return true
	}
	return false
}
