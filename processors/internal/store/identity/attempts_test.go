package identity

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/hookrail/hookrail/bus"
)

func TestWhatMakesAnAttemptNew(t *testing.T) {
	early, late := time.Unix(100, 1), time.Unix(100, 2)
	for name, c := range map[string]struct {
		first, second bus.Event
		same          bool
	}{
		"a poll":                   {bus.Event{AttemptID: "a", Expires: early}, bus.Event{AttemptID: "a", Expires: late}, true},
		"another attemptid":        {bus.Event{AttemptID: "a", Expires: early}, bus.Event{AttemptID: "b", Expires: early}, false},
		"a resend with none":       {bus.Event{Expires: early}, bus.Event{Expires: early.UTC()}, true},
		"a retry with none":        {bus.Event{Expires: early}, bus.Event{Expires: late}, false},
		"no attemptid nor expires": {},
	} {
		first, second := NewRequest(&c.first), NewRequest(&c.second)
		assert.NotEqual(t, first, second, name)
		assert.Equal(t, c.same, first.SameAttempt(second), name)
		assert.Equal(t, !c.same, Requests{first, second}.HasOtherAttempt(second), name)
	}
}

func TestRequestsOfUnknownAttemptsCountAsOthers(t *testing.T) {
	e := &bus.Event{AttemptID: "a"}
	assert.True(t, Requests{Request(Nonce())}.HasOtherAttempt(NewRequest(e)), "as an earlier version stored it")
	var list Requests
	for range 2 * maxRequests {
		list = list.With(NewRequest(e))
	}
	assert.Len(t, list, maxRequests+1)
	assert.True(t, list.HasOtherAttempt(NewRequest(e)))
}
