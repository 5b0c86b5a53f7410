package ledger

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

const (
	// lateSettlement is how long past HoldFor an after event still finds its reservation.
	lateSettlement = 20 * time.Minute
	// A closed call is remembered for as long as its after event may be sent again.
	closedCallLife = 10 * time.Minute
	// Past maxHolds open under one call id, the oldest counts as abandoned.
	maxHolds     = 128
	maxEndedKept = 32
)

// ErrAttemptEnded means that another request of this attempt was answered, and its call settled.
// The caller has moved on, so a new reservation would never be settled.
var ErrAttemptEnded = errors.New("another copy of this event was answered, and its call has ended")

// reservation is one request's claim.
type reservation struct {
	Claim
	tenant, account, call string
	// event is the subject of the event's own id, which is often the call's.
	event, name string
	request     identity.Request
	run, model  uint32
	settledAt   bus.Point
	// expires is in Unix milliseconds.
	expires int64

	refusal *Refusal
	// head is the account as the reservation left it.
	head Account
}

func newReservation(event *bus.Event, claim Claim) *reservation {
	r := &reservation{
		Claim: claim, tenant: event.Tenant, account: claim.Budget.subject(event.Tenant, claim.Key),
		event: callSubject(event, event.ID), name: eventName(event),
		run: runOf(event), model: modelOf(event), request: identity.NewRequest(event), settledAt: settlingPoint(event),
	}
	if r.call = r.event; r.settledAt != "" && event.CallID != event.ID {
		r.call = callSubject(event, event.CallID)
	}
	if !event.Expires.IsZero() {
		r.expires = event.Expires.UnixMilli()
	}
	return r
}

// Reserve takes a claim for a before event. The same event gets one reservation on any
// worker until that is settled or undone. undo gives back this request's part in it,
// and is nil with a refusal or an error.
func (l *Ledger) Reserve(ctx context.Context, event *bus.Event, claim Claim) (undo func(context.Context), refusal *Refusal, err error) {
	r := newReservation(event, claim)
	deadline := table.HookDeadline(ctx)
	if !claim.Deadline.IsZero() {
		deadline = table.WithMargin(claim.Deadline)
	}
	if undo, err = l.store.Try(ctx, operation{Head: r.account, Run: r.take, Deadline: deadline}, r.giveBack); err != nil {
		return nil, nil, err
	}
	if l.warn(&r.head); r.refusal != nil {
		return nil, r.refusal, nil
	}
	return undo, nil, nil
}

// wasSettled reports whether s closed a hold of this attempt. What an earlier
// version reserved or settled names no attempt, and is known by its expiry time.
func (r *reservation) wasSettled(s settled) bool {
	sameExpiry := r.expires != 0 && s.Expires == r.expires
	return s.Before == r.name && (slices.ContainsFunc(s.Requests, r.request.SameAttempt) || (sameExpiry && !s.Requests.NameAttempts()))
}

func (r *reservation) wasRefused(f refused) bool {
	return f.Event == r.name && f.Account == shortAccount(r.account) && r.request.SameAttempt(f.Request)
}

func (r *reservation) take(t *tx) error {
	r.refusal = nil
	own := t.Read(r.event)
	known := slices.IndexFunc(own.Events, func(name string) bool { return strings.HasPrefix(name, r.name[:identityLength]) })
	if known < 0 {
		own.Events = withLatest(own.Events, r.name, maxHolds)
	} else if own.Events[known] != r.name {
		return identity.ErrOtherContent
	}
	budget := r.Budget
	a := budget.open(t, r.tenant, r.Key)
	defer func() { r.head = *a }()
	c, h, found := t.Read(r.call).without(r.name, r.account)
	if slices.ContainsFunc(c.Settled, r.wasSettled) {
		return ErrAttemptEnded
	}
	needed := r.Amount
	if budget.Unit != Amount {
		needed = budget.Unit.cost(r.Usage, r.Price)
	}
	// A slower copy of a refused request could find room that its caller will never use.
	if at := slices.IndexFunc(c.Refused, r.wasRefused); at >= 0 {
		r.refusal = &Refusal{Needed: needed, Left: c.Refused[at].Left, Account: *a}
		return nil
	}
	switch left := a.Ceiling() - a.Used; {
	case found && a.holds(&h):
		// It is counted anew, as the call may start only now and needs its full time.
		a.remove(&h)
	case needed > left, left == 0 && r.Usage == bus.Usage{} && budget.Unit != Amount: // A call of unknown size needs something to be left.
		r.refuse(t, &Refusal{Needed: needed, Left: max(0, left), Account: *a})
		return nil
	default:
		h = hold{Account: r.account, Event: r.name, SettledAt: r.settledAt, Run: r.run, Amount: needed}
		h.Tiers, h.Flat, h.Recorded = r.Price, flatten(r.Price, r.Usage), r.Recorded
		if r.Recorded {
			h.Model = r.model
		}
	}
	var holdFor time.Duration
	if budget.Release {
		holdFor = budget.HoldFor
	}
	a.add(&h, t.Now, holdFor)
	h.Requests, h.Kept = h.Requests.With(r.request), t.Now.Add(budget.HoldFor+lateSettlement).Unix()
	h.Expires = r.expires
	c.Holds = withLatest(c.Holds, h, maxHolds)
	t.SaveHead()
	if r.event == r.call {
		c.Events = own.Events
	} else {
		t.Write(r.event, own, c.life(t.Now))
	}
	t.Write(r.call, c, c.life(t.Now))
	return nil
}

func (r *reservation) refuse(t *tx, refusal *Refusal) {
	r.refusal = refusal
	c := t.Read(r.call)
	c.Refused = withLatest(c.Refused, refused{r.name, shortAccount(r.account), r.request, refusal.Left}, maxEndedKept)
	t.Write(r.call, c, c.life(t.Now))
}

func (r *reservation) giveBack(t *tx) error {
	c, h, found := t.Read(r.call).without(r.name, r.account)
	if !found || !slices.Contains(h.Requests, r.request) {
		return nil
	}
	if h.Requests = h.Requests.Without(r.request); len(h.Requests) == 0 {
		h.close(t, 0)
	} else {
		c.Holds = append(c.Holds, h)
	}
	t.Write(r.call, c, c.life(t.Now))
	return nil
}
