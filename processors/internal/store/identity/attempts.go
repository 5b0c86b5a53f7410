package identity

import (
	"slices"
	"strconv"
	"strings"

	"github.com/hookrail/hookrail/bus"
)

const (
	attemptLength = 12
	maxRequests   = 16
	// overflow stands for the requests past maxRequests. Nothing takes it back.
	overflow = "*"
)

// Request names one delivery of an event to a hook: its attempt, followed by a nonce.
type Request string

// NewRequest names this delivery of e. Requests are of one attempt if they have the same
// attemptid or, lacking that, the same expirytime, as a resend of the same bytes has.
// With neither, each is an attempt of its own. When a worker got the request plays no part.
func NewRequest(e *bus.Event) Request {
	var attempt string
	switch {
	case e.AttemptID != "":
		attempt = Digest("id", e.AttemptID)
	case !e.Expires.IsZero():
		attempt = Digest("expires", strconv.FormatInt(e.Expires.UnixNano(), 10))
	default:
		attempt = Nonce() + Nonce()
	}
	return Request(attempt[:attemptLength] + Nonce())
}

// SameAttempt reports whether other is r, a resend of it, or a poll of the same wait.
// It is false for the shorter names that earlier versions stored.
func (r Request) SameAttempt(other Request) bool {
	return r.namesAttempt() && strings.HasPrefix(string(other), string(r[:attemptLength]))
}

func (r Request) namesAttempt() bool { return len(r) > attemptLength }

// Requests are those for one event that rely on a reservation or an approval.
// Each takes back only itself, as the caller may have acted on another's answer.
type Requests []Request

// With returns a list that has r in it.
func (list Requests) With(r Request) Requests {
	if len(list) >= maxRequests && !slices.Contains(list, r) {
		r = overflow
	}
	if slices.Contains(list, r) {
		return list
	}
	return append(slices.Clip(list), r)
}

// Without returns a copy of the list that lacks r.
func (list Requests) Without(r Request) Requests {
	return slices.DeleteFunc(slices.Clone(list), func(other Request) bool { return other == r })
}

// HasOtherAttempt reports whether a request of an attempt other than r's is, or may be, in the list.
func (list Requests) HasOtherAttempt(r Request) bool {
	return slices.ContainsFunc(list, func(other Request) bool { return !r.SameAttempt(other) })
}

// NameAttempts reports whether the list has requests, and the attempt of each is known.
func (list Requests) NameAttempts() bool {
	return len(list) > 0 && !slices.ContainsFunc(list, func(r Request) bool { return !r.namesAttempt() })
}
