// Package approval is the hook that pauses a call until a person has approved it.
package approval

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/store/approvals"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// Config is the hook's settings.
type Config struct {
	Expires time.Duration `yaml:"expires" doc:"How long after the first request the call can be approved and resumed. Default: 24h."`
	Message string        `yaml:"message" doc:"What the approver and the agent are told."`
	Once    bool          `yaml:"once" doc:"Deny a later attempt at a call that its approval has already let through."`
}

const (
	defaultExpires  = 24 * time.Hour
	maxExpires      = 90 * 24 * time.Hour
	maxMessageBytes = 2048
	// Each request of a waiting caller is recorded, so it is told to ask less often as the wait grows.
	minRetry = time.Second
	maxRetry = 30 * time.Second
)

type hook struct {
	name, message string
	expires       time.Duration
	shadow, once  bool
	approvals     table.Table
	now           func() time.Time
}

// New returns the hook. Approvals are kept under its name. In shadow mode it asks nobody.
func New(config Config, name string, shadow bool, rows table.Table) (processors.Hook, error) {
	switch {
	case config.Expires > maxExpires:
		return nil, errors.New("expires can be 90d at most")
	case len(config.Message) > maxMessageBytes:
		return nil, errors.New("message is over 2,048 bytes")
	}
	h := &hook{
		name: name, message: cmp.Or(config.Message, "This call needs approval."), expires: cmp.Or(config.Expires, defaultExpires),
		shadow: shadow, once: config.Once, approvals: rows, now: time.Now,
	}
	return processors.Func(h.run, bus.BeforeModel, bus.BeforeTool, bus.BeforeHandoff), nil
}

func (h *hook) run(ctx context.Context, event *bus.Event) (processors.Outcome, error) {
	interrupt := bus.Interrupt{Kind: bus.InterruptApproval, Message: h.message}
	// Nobody is asked about a call that goes on whatever they say.
	if h.shadow || event.Observe {
		return processors.Pause(interrupt), nil
	}
	answer, err := h.ask(ctx, event)
	if err != nil {
		return hooktype.Failed(err)
	}
	if answer.Spent {
		return processors.Deny("Approval " + answer.ID + " has already been used, and is good for one call. That call may have run; a new call needs an approval of its own."), nil
	}
	switch answer.Status {
	case approvals.Approved:
		return processors.Outcome{Reason: "Approval " + answer.ID + " was granted.", Replayed: answer.Replayed, Undo: answer.Undo}, nil
	case approvals.Declined:
		reason := strings.TrimSpace("A person declined this call. "+answer.Reason) + " It stays declined until " + answer.Expires.Format(time.RFC3339) + "."
		return processors.Outcome{Verdict: bus.Deny, Code: bus.CodeApprovalDeclined, Reason: reason}, nil
	}
	interrupt.ID, interrupt.Expires = answer.ID, answer.Expires
	interrupt.RetryAfterMS = min(max(time.Since(answer.Requested)/20, minRetry), maxRetry).Milliseconds()
	return processors.Pause(interrupt), nil
}
