package agentclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus"
)

// DeniedError is a denial. Its code is also a target for errors.Is:
//
//	errors.Is(err, bus.CodeBudget)
type DeniedError struct {
	Code   bus.Code
	Hook   string
	Reason string
	// Ran is true if the call was made and only its result was withheld. It must not be repeated.
	Ran bool

	// gaveUp is the error of the caller's context, if that ended before there was a decision.
	gaveUp error
}

func denial(ctx context.Context, event *bus.Event, decision bus.Decision) *DeniedError {
	denied := &DeniedError{Code: decision.Code, Hook: decision.Hook, Reason: decision.Reason, Ran: event.Point.IsAfter()}
	if decision.Code == bus.CodeUnreachable {
		denied.gaveUp = contextErr(ctx)
	}
	return denied
}

func (e *DeniedError) Error() string {
	return fmt.Sprintf("hookrail denied the call (%s): %s", e.Code, e.Reason)
}

// Unwrap returns the code.
func (e *DeniedError) Unwrap() error { return e.Code }

// Is matches the error of a context that ended before there was a decision.
func (e *DeniedError) Is(target error) bool { return e.gaveUp != nil && errors.Is(e.gaveUp, target) }

// PausedError is a call that has not run and waits for a person. Marshal it as
// JSON to store it, and give it to a Resume method in any process. The stored
// form holds the call's input and run as they were sent, unredacted.
type PausedError struct {
	Interrupt bus.Interrupt
	Hook      string
	// Message is a sentence that a model or a user can read.
	Message string

	event *bus.Event
}

func (e *PausedError) Error() string { return "hookrail paused the call: " + e.Message }

const pauseVersion = 1

type storedPause struct {
	Version   int           `json:"version"`
	Interrupt bus.Interrupt `json:"interrupt"`
	Hook      string        `json:"hook"`
	Message   string        `json:"message"`
	Tenant    string        `json:"tenant"`
	Agent     string        `json:"agent"`
	// Event is text, as an encoder or a database would respell nested JSON, and an
	// approval is bound to the exact content.
	Event string `json:"event"`
}

// MarshalJSON returns the stored form.
func (e *PausedError) MarshalJSON() ([]byte, error) {
	if e.event == nil {
		return nil, errors.New("this pause holds no call")
	}
	msg, err := e.event.Encode(bus.Structured)
	if err != nil {
		return nil, err
	}
	return json.Marshal(storedPause{pauseVersion, e.Interrupt, e.Hook, e.Message, e.event.Tenant, e.event.Agent, string(msg.Data)},
		jsontext.AllowInvalidUTF8(true))
}

// UnmarshalJSON reads the stored form.
func (e *PausedError) UnmarshalJSON(text []byte) error {
	var stored storedPause
	if json.Unmarshal(text, &stored) != nil || stored.Version != pauseVersion {
		return fmt.Errorf("this is not a stored pause of version %d", pauseVersion)
	}
	event, err := bus.ParseEvent([]byte(stored.Event))
	if err != nil {
		return fmt.Errorf("reading a stored pause: %w", err)
	}
	event.Tenant, event.Agent = stored.Tenant, stored.Agent
	*e = PausedError{stored.Interrupt, stored.Hook, stored.Message, event}
	return nil
}

// changedError is a call's error with its text as the hooks left it. It matches
// the original for errors.Is but does not unwrap, which would give the text away.
type changedError struct {
	text     string
	original error
}

func (e *changedError) Error() string        { return e.text }
func (e *changedError) Is(target error) bool { return errors.Is(e.original, target) }

// errorText is never empty for an error, as an empty result.error means success.
func errorText(err error) string {
	if err == nil {
		return ""
	}
	return cmp.Or(err.Error(), "failed")
}
