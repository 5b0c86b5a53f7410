package ledger

import (
	"hash/crc32"
	"slices"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/prices"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// callRow is the row of one id, be it a call's or an event's. Clients mostly give a before
// event its call's id, and then one write serves for both. It has all that a settlement
// needs, so that no reload can change where or at what price a call is settled.
type callRow struct {
	// Events binds the identities that have this id to their content. See [eventName].
	Events  []string  `json:"events,omitempty"`
	Holds   []hold    `json:"holds,omitempty"`
	Settled []settled `json:"settled,omitempty"`
	Refused []refused `json:"refused,omitempty"`
}

// refused says that a request for an event did not fit in an account.
type refused struct {
	Event   string           `json:"event"`
	Account string           `json:"account"`
	Request identity.Request `json:"request"`
	Left    int64            `json:"left"`
}

// settled says that an after event has closed a before event's hold in an account.
type settled struct {
	After   string `json:"after"`
	Before  string `json:"before"`
	Account string `json:"account"`
	// Requests and Expires are the hold's. Earlier versions store no Requests, and drop those they read.
	Requests identity.Requests `json:"requests,omitempty"`
	Expires  int64             `json:"expires,omitzero"`
	// At repeats Expires for earlier versions, which know a resend only if it reached them before At.
	At int64 `json:"at"`
	// Cost is for the record of an after event that is sent again.
	Cost *bus.USD `json:"cost_usd,omitzero"`
}

// hold is one event's reservation in one account.
type hold struct {
	Requests identity.Requests `json:"attempts"`
	Account  string            `json:"account"`
	Event    string            `json:"event"`
	// SettledAt is the point whose event settles it, if any does.
	SettledAt bus.Point `json:"settled_at,omitzero"`
	// Run tells apart calls that share an id.
	Run    uint32 `json:"run,omitzero"`
	Amount int64  `json:"amount"`
	// Tiers, Flat and Recorded are a claim's price in dollars. Earlier versions know only Flat.
	Tiers    prices.Price `json:"tiers,omitempty"`
	Flat     flatPrice    `json:"price,omitzero"`
	Recorded bool         `json:"recorded,omitzero"`
	// Model is the checksum of the name that a recorded price is for.
	Model uint32 `json:"model,omitzero"`
	// Closes and Due are the account's window and slot.
	Closes int64 `json:"closes,omitzero"`
	Due    int64 `json:"due,omitzero"`
	// Expires is the latest attempt's expiry time, in Unix milliseconds.
	Expires int64 `json:"expires,omitzero"`
	// Kept is until when, in Unix seconds, it can be settled.
	Kept int64 `json:"kept"`
}

func (c *callRow) life(now time.Time) time.Duration {
	life := closedCallLife
	for _, h := range c.Holds {
		life = max(life, time.Unix(h.Kept, 0).Sub(now))
	}
	return life
}

// without returns the call less an event's hold in an account, and that hold.
func (c callRow) without(event, account string) (rest callRow, h hold, found bool) {
	at := slices.IndexFunc(c.Holds, func(h hold) bool { return h.Event == event && h.Account == account })
	if at < 0 {
		return c, hold{}, false
	}
	h, c.Holds = c.Holds[at], slices.Concat(c.Holds[:at], c.Holds[at+1:])
	return c, h, true
}

// close replaces the reservation with what the call cost, in the window that admitted it.
func (h *hold) close(t *tx, cost int64) {
	a := &t.Head
	if a.advance(t.Now); a.Hook != "" && a.Closes == h.Closes {
		a.remove(h)
		a.Used = plus(a.Used, cost)
		t.SaveHead()
	}
}

func callSubject(e *bus.Event, id string) string {
	return table.LedgerPrefix + "call." + identity.Digest(e.Tenant, e.Agent, id)
}

// shortAccount tells apart the few accounts of one call.
func shortAccount(subject string) string { return subject[len(subject)-12:] }

// identityLength is how much of an event's name stands for its identity.
const identityLength = 16

// eventName is the event's identity followed by its content.
func eventName(e *bus.Event) string {
	return identity.Of(e)[:identityLength] + identity.Content(e.AsSent())[:identityLength]
}

// settlingPoint returns where the after event of a before event's call will come, or "" if none will.
func settlingPoint(e *bus.Event) bus.Point {
	switch {
	case e.CallID != "" && e.Point.IsModel():
		return bus.AfterModel
	case e.CallID != "" && e.Point.IsTool():
		return bus.AfterTool
	}
	return ""
}

// runOf only breaks ties among one agent's calls, so a checksum will do.
func runOf(e *bus.Event) uint32 {
	return crc32.ChecksumIEEE(identity.Framed(make([]byte, 0, 128), e.Source, e.Run.ID))
}

// modelOf is only compared with that of the same call's other event. It is 0 for no name.
func modelOf(e *bus.Event) uint32 { return crc32.ChecksumIEEE([]byte(e.Model.Name)) }

// withLatest appends to a copy of list, and keeps the last limit entries.
func withLatest[T any](list []T, entry T, limit int) []T {
	return append(slices.Clip(list[max(0, len(list)+1-limit):]), entry)
}
