package bus

import (
	"errors"
	"strings"
	"time"
)

// Verdict is what a decision says.
type Verdict string

// The three verdicts. A pause is a kind of Handled, so a caller that goes on
// only at Continue is always right.
const (
	// Continue means no objection. It is never an approval.
	Continue Verdict = "continue"
	// Handled means that Decision.Result stands in for the call, or for its result.
	Handled Verdict = "handled"
	// Deny forbids the call, or withholds its result.
	Deny Verdict = "deny"
)

// Code says why a call was denied. It is also an error, as a target for errors.Is.
type Code string

// The codes of a denial.
const (
	CodePolicy           Code = "policy"
	CodeTokenLimit       Code = "token_limit"
	CodeBudget           Code = "budget"
	CodeApprovalDeclined Code = "approval_declined"
	CodeStopped          Code = "stopped"
	CodeHookError        Code = "hook_error"
	CodeHookTimeout      Code = "hook_timeout"
	CodeInvalidEvent     Code = "invalid_event"
	CodeTooLarge         Code = "too_large"
	CodeExpired          Code = "expired"
	CodeOverloaded       Code = "overloaded"
	CodeAuditUnavailable Code = "audit_unavailable"
	// CodeUnreachable is made by a client that got no answer. No worker sends it.
	CodeUnreachable Code = "unreachable"
)

func (c Code) Error() string { return string(c) }

// Transient reports whether the denial says nothing against the call itself, so that the
// same event may pass if it is sent again. A caller that waits out a pause waits through these.
func (c Code) Transient() bool {
	switch c {
	case CodeUnreachable, CodeOverloaded, CodeAuditUnavailable, CodeExpired, CodeHookError, CodeHookTimeout:
		return true
	}
	return false
}

// Decision is a worker's answer to an event.
type Decision struct {
	// EventID is the id of the event that this answers: the CloudEvent's subject.
	EventID string `json:"-"`

	Verdict Verdict `json:"verdict"`
	// Changes must be applied by the caller. A denial or a pause has none.
	Changes Changes `json:"changes,omitzero"`
	// Result is set with Handled.
	Result *Answer `json:"result,omitzero"`
	// Interrupt is set with Handled when the run is paused. To resume, send the same event again.
	Interrupt *Interrupt `json:"interrupt,omitzero"`
	// Hook and Reason say who settled the call, and why.
	Hook   string `json:"hook,omitzero"`
	Reason string `json:"reason,omitzero"`
	Code   Code   `json:"code,omitzero"`
	// Replayed is true when this event's approval was already granted to an earlier request.
	Replayed bool `json:"replayed,omitzero"`
	// Stream says how the reply may be streamed. It is set when a model call or a piece goes on.
	Stream StreamMode `json:"stream,omitzero"`
	// Piece answers a piece, with StreamLive.
	Piece *Piece `json:"piece,omitzero"`
	// Config is the version of the configuration that decided.
	Config string `json:"config,omitzero"`
	// Explain lists every hook, those passed over too, if the event asked for it.
	Explain []HookRun `json:"explain,omitzero"`
}

// Answer stands in for a call or its result. A null or empty output is still an answer.
type Answer struct {
	Output JSON `json:"output"`
}

// Interrupt describes a pause.
type Interrupt struct {
	// Kind is InterruptApproval or InterruptURL.
	Kind    string    `json:"kind"`
	ID      string    `json:"id,omitzero"`
	Message string    `json:"message,omitzero"`
	URL     string    `json:"url,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// RetryAfterMS is how long a waiting caller should let pass before it asks again.
	RetryAfterMS int64 `json:"retry_after_ms,omitzero"`
}

// The kinds of Interrupt.
const (
	InterruptApproval = "approval"
	InterruptURL      = "url"
)

// HookRun is what one hook did with one event.
type HookRun struct {
	Name       string      `json:"name"`
	Outcome    HookOutcome `json:"outcome"`
	DurationUS int64       `json:"duration_us"`
	// Shadow marks an outcome that was only recorded.
	Shadow bool `json:"shadow,omitzero"`
	// Ignored marks a failure that on_error or on_timeout let pass.
	Ignored bool   `json:"ignored,omitzero"`
	Code    Code   `json:"code,omitzero"`
	Reason  string `json:"reason,omitzero"`
	// Changed names what the hook changed, such as "tool.args".
	Changed []string `json:"changed,omitzero"`
	// EstimatedTokens is the size that a budget took the prompt to have, if the event gave none.
	EstimatedTokens int64 `json:"estimated_tokens,omitzero"`
	// Memory is what its expressions read with times() and remembered().
	Memory []MemoryRead `json:"memory,omitzero"`
}

// MemoryRead is how many times a remember hook had remembered what a rule asked for.
type MemoryRead struct {
	Name  string `json:"name"`
	Count int64  `json:"count"`
}

// HookOutcome is how a hook's run ended.
type HookOutcome string

// The outcomes of a hook. OutcomeSkipped stands only in Decision.Explain.
const (
	OutcomeContinue HookOutcome = "continue"
	OutcomeHandled  HookOutcome = "handled"
	OutcomePaused   HookOutcome = "paused"
	OutcomeDeny     HookOutcome = "deny"
	OutcomeError    HookOutcome = "error"
	OutcomeTimeout  HookOutcome = "timeout"
	OutcomeSkipped  HookOutcome = "skipped"
)

const didRun = "The call did run and its result was withheld; do not repeat it."

// Denied returns a denial of e. After a call, the reason goes on to say that the
// call did run, or a model would take the denial for a failure and try again.
func (e *Event) Denied(code Code, reason string) Decision {
	if e.Point.IsAfter() && !strings.HasSuffix(reason, didRun) {
		if reason != "" && !strings.ContainsAny(reason[len(reason)-1:], ".!?") {
			reason += "."
		}
		reason = strings.TrimSpace(reason + " " + didRun)
	}
	return Decision{EventID: e.ID, Verdict: Deny, Code: code, Reason: reason}
}

// Refused returns the denial of an event that could not be decoded or encoded.
func (e *Event) Refused(err error) Decision {
	code := CodeInvalidEvent
	if errors.Is(err, ErrTooLarge) {
		code = CodeTooLarge
	}
	return e.Denied(code, "The event was refused: "+err.Error()+".")
}
