package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// settlement is an after event's way through the accounts that its call reserved in.
// It may outlive the event, and holds none of its output.
type settlement struct {
	call, after     string
	run             uint32
	point           bus.Point
	usage           *bus.Usage
	failed, stoodIn bool

	// before is the event whose holds it closes, once that is known.
	before string
}

// Settle replaces the reservations for an after event's call with its usage as sent, once.
// With ErrUnavailable it is still being tried; a reservation that is never settled is abandoned.
func (l *Ledger) Settle(ctx context.Context, event *bus.Event) error {
	if !event.Point.IsAfter() || event.CallID == "" {
		return nil
	}
	result := event.AsSent().Result
	m := &settlement{
		call: callSubject(event, event.CallID), point: event.Point, after: identity.Of(event)[:identityLength], run: runOf(event),
		usage: result.Usage, failed: result.Error != "", stoodIn: result.HandledBy != "",
	}
	whole := &operation{done: make(chan struct{})}
	l.mu.Lock()
	if l.settling >= maxWaiting {
		l.mu.Unlock()
		return errBacklog
	}
	l.settling++
	l.start(func() {
		whole.finish(m.carryOut(l))
		l.mu.Lock()
		defer l.mu.Unlock()
		l.settling--
	})
	l.mu.Unlock()
	return l.await(ctx, whole, time.Now().Add(table.TryTimeout))
}

func (m *settlement) carryOut(l *Ledger) error {
	deadline := time.Now().Add(backgroundPatience)
	account, r, err := m.locate(l)
	if err != nil {
		return err
	}
	for ; account != ""; r = (table.Row{}) {
		var before, next string
		op := l.submit(account, &operation{deadline: deadline, read: r, run: func(t *tx) error {
			before, next = m.apply(t, account)
			return nil
		}})
		if <-op.done; op.err != nil {
			return op.err
		}
		m.before, account = before, next
	}
	return nil
}

// locate returns an account to start with, and the call's row if it had to read that. Any
// account's batch can read the row, and the one that wrote it last is nearly always the only one.
func (m *settlement) locate(l *Ledger) (account string, r table.Row, err error) {
	if c := l.calls.get(m.call).value; c != nil && len(c.Holds) > 0 {
		return c.Holds[len(c.Holds)-1].Account, table.Row{}, nil
	}
	err = table.PersistFor(l.life, backgroundPatience, func(ctx context.Context) (err error) {
		r, err = l.table.Get(ctx, m.call)
		return err
	})
	if err != nil || r.Seq == 0 {
		return "", r, err
	}
	staged, err := table.Decode[stagedRow](r.Data)
	return staged.Account, r, err
}

// apply closes the hold in one account, and returns the next account that has one.
func (m *settlement) apply(t *tx, account string) (before, next string) {
	c := t.read(m.call)
	if before = m.before; before == "" {
		before = m.choose(&c)
	}
	isDone := func(account string) bool {
		return slices.ContainsFunc(c.Settled, func(s settled) bool {
			return s.After == m.after && s.Before == before && s.Account == shortAccount(account)
		})
	}
	if rest, h, found := c.without(before, account); found && !isDone(account) {
		h.close(t, m.cost(t.account.Unit, &h))
		c = rest
		c.Settled = withLatest(c.Settled, settled{
			After: m.after, Before: before, Account: shortAccount(account), Requests: h.Requests, Expires: h.Expires, At: h.Expires,
		}, maxEndedKept)
		t.write(m.call, c, c.life(t.now))
	}
	for _, h := range c.Holds {
		if h.Event == before && !isDone(h.Account) {
			return before, h.Account
		}
	}
	return before, ""
}

// choose picks among the events that share the call id: the one that this after
// event settled before, else the oldest of its run, else the oldest.
func (m *settlement) choose(c *call) string {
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
	case m.stoodIn && m.usage == nil:
		return 0
	case unit == Calls:
		return 1
	case m.usage != nil && m.usage.Partial:
		return max(unit.cost(*m.usage, h.Price), h.Amount)
	case m.usage != nil:
		return unit.cost(*m.usage, h.Price)
	case m.failed || h.Due != 0:
		return 0
	}
	return h.Amount
}
