package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/prices"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/store/txn"
)

// settlement is an after event's way through the accounts that its call reserved in.
// It may outlive the event, and holds none of its output.
type settlement struct {
	call, after     string
	run             uint32
	point           bus.Point
	usage           *bus.Usage
	failed, handled bool
	// model is the one that answered, and price its top-level price, if it has one.
	model uint32
	price prices.Price

	// before is the event whose holds it closes, once that is known.
	before string
	// charged is the cost that was settled at the prices that records have.
	charged *bus.USD
}

// Settle replaces the reservations for an after event's call with its usage as sent, once.
// If that was at the prices that records have, it returns the cost, so that the two agree whatever was reloaded since.
// Such a budget pays what list asks for the after event's model, if that is not the one it reserved for.
// With ErrUnavailable it is still being tried; a reservation that is never settled is abandoned.
func (l *Ledger) Settle(ctx context.Context, event *bus.Event, list prices.List) (*bus.USD, error) {
	if !event.Point.IsAfter() || event.CallID == "" {
		return nil, nil
	}
	sent := event.AsSent()
	result := sent.Result
	m := &settlement{
		call: callSubject(event, event.CallID), point: event.Point, after: identity.Of(event)[:identityLength], run: runOf(event),
		usage: result.Usage, failed: result.Error != "", handled: result.HandledBy != "",
	}
	if event.Point == bus.AfterModel {
		m.model, m.price = modelOf(sent), list.Find(sent.Model.Name)
	}
	if err := l.store.Go(func() error { return m.carryOut(l) }).Await(ctx, time.Now().Add(table.TryTimeout)); err != nil {
		return nil, err
	}
	return m.charged, nil
}

// carryOut starts with the account that wrote the call's row last, which is nearly always the only one.
func (m *settlement) carryOut(l *Ledger) error {
	deadline := time.Now().Add(txn.BackgroundTimeout)
	account, row, err := l.store.Locate(m.call)
	for err == nil && account != "" {
		var before, next string
		var charged *bus.USD
		var head Account
		err = l.store.Submit(operation{Head: account, Deadline: deadline, Prefetched: row, Run: func(t *tx) error {
			before, next, charged = m.apply(t, account)
			head = t.Head
			return nil
		}}).Wait()
		if err == nil {
			l.warn(&head)
			m.before, m.charged, account, row = before, charged, next, table.Row{}
		}
	}
	return err
}

// apply closes the hold in one account, and returns the next account that has one.
func (m *settlement) apply(t *tx, account string) (before, next string, charged *bus.USD) {
	c := t.Read(m.call)
	if before = m.before; before == "" {
		before = m.choose(&c)
	}
	isDone := func(account string) bool {
		return slices.ContainsFunc(c.Settled, func(s settled) bool {
			return s.After == m.after && s.Before == before && s.Account == shortAccount(account)
		})
	}
	if rest, h, found := c.without(before, account); found && !isDone(account) {
		if h.Recorded && m.model != 0 && m.model != h.Model {
			// Another model answered. If it has no price, the budget keeps to the reserved one, and the record is unpriced.
			if h.Recorded = m.price != nil; h.Recorded {
				h.Tiers = m.price
			}
		}
		cost := m.cost(t.Head.Unit, &h)
		done := settled{After: m.after, Before: before, Account: shortAccount(account), Requests: h.Requests, Expires: h.Expires, At: h.Expires}
		// An account that has expired has no unit.
		if h.Recorded && m.usage != nil && t.Head.Unit == USD {
			done.Cost = new(bus.USD(cost))
		}
		h.close(t, cost)
		c = rest
		c.Settled = withLatest(c.Settled, done, maxEndedKept)
		t.Write(m.call, c, c.life(t.Now))
	}
	if at := slices.IndexFunc(c.Settled, func(s settled) bool { return s.After == m.after && s.Cost != nil }); at >= 0 {
		charged = c.Settled[at].Cost
	}
	for _, h := range c.Holds {
		if h.Event == before && !isDone(h.Account) {
			return before, h.Account, charged
		}
	}
	return before, "", charged
}

// choose picks among the events that share the call id: the one that this after
// event settled before, else the oldest of its run, else the oldest.
func (m *settlement) choose(c *callRow) string {
	if at := slices.IndexFunc(c.Settled, func(s settled) bool { return s.After == m.after }); at >= 0 {
		return c.Settled[at].Before
	}
	var oldest string
	for _, h := range c.Holds {
		if h.SettledAt != m.point {
			continue
		}
		if h.Run == m.run {
			return h.Event
		}
		oldest = cmp.Or(oldest, h.Event)
	}
	return oldest
}

func (m *settlement) cost(unit Unit, h *hold) int64 {
	switch {
	case m.handled && m.usage == nil:
		return 0
	case unit == Amount && (m.failed || m.handled):
		return 0
	case unit == Amount:
		return h.Amount
	case unit == Calls:
		return 1
	case m.usage != nil && m.usage.Partial:
		return max(unit.cost(*m.usage, h.price(unit)), h.Amount)
	case m.usage != nil:
		return unit.cost(*m.usage, h.price(unit))
	case m.failed || h.Due != 0:
		return 0
	}
	return h.Amount
}
