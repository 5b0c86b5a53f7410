package ledger

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
)

// attempts returns two attempts at one event, for each way that a sender tells them apart.
func attempts() map[string][2]*bus.Event {
	attempt := func(id string, expires int64) *bus.Event {
		e := before("a")
		e.AttemptID, e.Expires = id, time.Unix(4e9+expires, 0)
		return e
	}
	return map[string][2]*bus.Event{
		"by attemptid":  {attempt("1", 0), attempt("2", 0)},
		"by expirytime": {attempt("", 0), attempt("", 1)},
	}
}

func TestAResendAfterTheSettlementIsNotCharged(t *testing.T) {
	for name, e := range attempts() {
		t.Run(name, func(t *testing.T) {
			f, b := newFleet(t), tokenBudget(1000)
			one, two := f.worker(), f.worker()
			f.reserve(one, e[0], claim(b, 300))
			f.settle(one, after("a", 120))
			f.pass(time.Minute)
			_, _, err := two.Reserve(generous(t), e[0], claim(b, 300))
			require.ErrorIs(t, err, ErrAttemptEnded)
			assert.EqualValues(t, 120, f.used())

			undo := f.reserve(two, e[1], claim(b, 300))
			assert.EqualValues(t, 420, f.used(), "a new attempt reserves afresh")
			_, _, err = one.Reserve(generous(t), e[0], claim(b, 300))
			require.ErrorIs(t, err, ErrAttemptEnded)
			undo(t.Context())
			assert.EqualValues(t, 120, f.used(), "the old attempt has no share in the new reservation")
		})
	}
}

func TestAResendAfterARefusalIsNotCharged(t *testing.T) {
	for name, e := range attempts() {
		t.Run(name, func(t *testing.T) {
			f, b, other := newFleet(t), tokenBudget(1000), tokenBudget(1000)
			one, two := f.worker(), f.worker()
			f.reserve(one, before("large"), claim(b, 900))
			assert.Nil(t, f.reserve(one, e[0], claim(b, 300)))
			f.settle(one, after("large", 10))
			_, refusal, err := two.Reserve(generous(t), e[0], claim(b, 300))
			require.NoError(t, err)
			require.NotNil(t, refusal)
			assert.EqualValues(t, 100, refusal.Left, "it gets the first answer")
			assert.EqualValues(t, 10, f.used())

			other.Hook = "other"
			assert.NotNil(t, f.reserve(two, e[0], claim(other, 300)), "the refusal may have been a shadow budget's")
			assert.NotNil(t, f.reserve(two, e[1], claim(b, 300)))
		})
	}
}

func TestAnEarlierPollOfASettledWaitIsNotCharged(t *testing.T) {
	f, b, e := newFleet(t), tokenBudget(1000), attempts()["by expirytime"]
	e[0].AttemptID, e[1].AttemptID = "wait", "wait"
	s := f.worker()
	f.reserve(s, e[0], claim(b, 300))(t.Context())
	require.NotNil(t, f.reserve(s, e[1], claim(b, 300)), "a pause does not end the attempt")
	f.settle(s, after("a", 120))
	_, _, err := s.Reserve(generous(t), e[0], claim(b, 300))
	require.ErrorIs(t, err, ErrAttemptEnded)
}

func TestAResendIsKnownBesideEarlierWorkers(t *testing.T) {
	for name, requests := range map[string]identity.Requests{"one settled it": nil, "one reserved it": {"k3j5x2m4"}} {
		t.Run(name, func(t *testing.T) {
			f, b, e := newFleet(t), tokenBudget(1000), attempts()["by expirytime"]
			e[0].AttemptID, e[1].AttemptID = "1", "2"
			s, r := f.worker(), newReservation(e[0], claim(b, 300))
			f.reserve(s, e[0], claim(b, 300))
			f.settle(s, after("a", 120))
			require.NoError(t, s.store.Submit(operation{Head: r.account, Deadline: time.Now().Add(time.Minute), Run: func(t *tx) error {
				c := t.Read(r.call)
				c.Settled = slices.Clone(c.Settled)
				c.Settled[0].Requests = requests
				t.Write(r.call, c, time.Hour)
				return nil
			}}).Wait())
			_, _, err := f.worker().Reserve(generous(t), e[0], claim(b, 300))
			require.ErrorIs(t, err, ErrAttemptEnded)
			assert.NotNil(t, f.reserve(s, e[1], claim(b, 300)))
		})
	}
}
