// Package approval is the hook that pauses a call until a person has approved it.
package approval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	"github.com/hookrail/hookrail/processors/internal/lang/expr"
	"github.com/hookrail/hookrail/processors/internal/store/approvals"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/store/vault"
)

// Config is the hook's settings.
type Config struct {
	Expires   time.Duration `yaml:"expires" doc:"How long after the first request the call can be approved and resumed. Default: 24h."`
	Message   string        `yaml:"message" doc:"What the approver and the agent are told."`
	Once      bool          `yaml:"once" doc:"Deny a later attempt at a call that its approval has already let through."`
	Approvers []string      `yaml:"approvers" doc:"Only an operator whose token has one of these groups can decide. Default: any operator."`
	Show      []string      `yaml:"show" doc:"Values that the approver may read unscrubbed, such as tool.args.to. They are stored encrypted."`
}

const (
	defaultExpires  = 24 * time.Hour
	maxExpires      = 90 * 24 * time.Hour
	maxMessageBytes = 2048
	maxShown        = 16
	maxApprovers    = 64
	// Each request of a waiting caller is recorded, so it is told to ask less often as the wait grows.
	minRetry = time.Second
	maxRetry = 30 * time.Second
)

// Hook is an approval in a chain.
type Hook struct {
	name, message string
	expires       time.Duration
	shadow, once  bool
	approvals     table.Rows
	approvers     []string
	show          []shown
	vault         *vault.Vault
	publicURL     string
	now           func() time.Time
}

// shown is one entry of `show`.
type shown struct {
	path string
	*expr.Program
}

// New returns the hook. Approvals are kept under its name. In shadow mode it asks nobody.
func New(config Config, name string, shadow bool, state hooktype.State) (*Hook, error) {
	switch {
	case config.Expires > maxExpires:
		return nil, errors.New("expires can be 90d at most")
	case len(config.Message) > maxMessageBytes:
		return nil, errors.New("message is over 2,048 bytes")
	case config.Approvers != nil && (len(config.Approvers) == 0 || len(config.Approvers) > maxApprovers):
		return nil, errors.New("approvers must name 1 to 64 groups; leave it out to let any operator decide")
	case len(config.Show) > maxShown:
		return nil, errors.New("show can have 16 values at most")
	}
	h := &Hook{
		name: name, message: cmp.Or(config.Message, "This call needs approval."), expires: cmp.Or(config.Expires, defaultExpires),
		shadow: shadow, once: config.Once, approvals: state.Approvals,
		approvers: slices.Compact(slices.Sorted(slices.Values(config.Approvers))), vault: state.Vault, publicURL: state.PublicURL, now: state.Now,
	}
	for _, group := range h.approvers {
		if err := bus.CheckName(group); err != nil {
			return nil, fmt.Errorf("approvers: %w", err)
		}
	}
	for _, path := range config.Show {
		program, err := expr.Compile(path)
		if err != nil {
			return nil, fmt.Errorf("show: %w", err)
		}
		h.show = append(h.show, shown{path, program})
	}
	return h, nil
}

// Points are the three before a call.
func (h *Hook) Points() []bus.Point {
	return []bus.Point{bus.BeforeModel, bus.BeforeTool, bus.BeforeHandoff}
}

// Run pauses the call, or gives the person's answer.
func (h *Hook) Run(ctx context.Context, event *bus.Event) (processors.Outcome, error) {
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
	case approvals.Edited:
		return h.edited(event, answer), nil
	case approvals.Declined:
		reason := strings.TrimSpace("A person declined this call. "+answer.Reason) + " It stays declined until " + answer.Expires.Format(time.RFC3339) + "."
		return processors.Outcome{Verdict: bus.Deny, Code: bus.CodeApprovalDeclined, Reason: reason}, nil
	}
	interrupt.ID, interrupt.Expires = answer.ID, answer.Expires
	if h.publicURL != "" {
		interrupt.URL = h.publicURL + "/console/#/approval?id=" + answer.ID
	}
	interrupt.RetryAfterMS = min(max(h.now().Sub(answer.Requested)/20, minRetry), maxRetry).Milliseconds()
	return processors.Pause(interrupt), nil
}

// edited fails with a denial and not an error, past which `on_error: continue` would run the unedited call.
func (h *Hook) edited(event *bus.Event, answer standing) processors.Outcome {
	args, err := answer.OpenEdit(h.vault)
	if err == nil {
		args, err = approvals.Merge(bus.JSON(answer.Preview), args, event.AsSent().Tool.Args)
	}
	if err == nil {
		err = bus.CheckJSON(args)
	}
	if err != nil {
		return processors.Outcome{Verdict: bus.Deny, Code: bus.CodeHookError, Reason: "The approver's edit cannot be applied: " + err.Error() + ".", Undo: answer.Undo}
	}
	return processors.Outcome{
		Reason: "Approval " + answer.ID + " was granted, with edited arguments.", Replayed: answer.Replayed, Undo: answer.Undo,
		Edit: &processors.Edit{ID: answer.ID, Args: args, By: answer.By},
	}
}
