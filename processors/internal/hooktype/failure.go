package hooktype

import (
	"errors"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/ledger"
	"github.com/hookrail/hookrail/processors/internal/store/vault"
)

// Invalid denies an event that lacks what the hook needs.
func Invalid(cause string) processors.Outcome {
	return processors.Outcome{Verdict: bus.Deny, Code: bus.CodeInvalidEvent, Reason: "The event was refused: " + cause + "."}
}

// Failed is what a hook returns for an error of the fleet's state. None of those quotes an event.
func Failed(err error) (processors.Outcome, error) {
	if errors.Is(err, identity.ErrOtherContent) || errors.Is(err, vault.ErrNoSession) {
		return Invalid(err.Error()), nil
	}
	if errors.Is(err, ledger.ErrAttemptEnded) {
		return processors.Outcome{Verdict: bus.Deny, Code: bus.CodeExpired, Reason: "The request is out of date: " + err.Error() + "."}, nil
	}
	return processors.Outcome{}, processors.Failf("%w", err)
}
