package ledger

import (
	"slices"
	"time"
)

const (
	// Reservations that fall due close together share a slot, so that an account's
	// size does not depend on how many are open.
	slotsPerHold = 32
	// A closed window's account stays for workers whose clocks are behind.
	closedWindowLife = time.Hour
)

// Account is one key's use of one budget. Its slices are shared, so methods replace them.
type Account struct {
	Tenant string `json:"tenant"`
	Hook   string `json:"hook"`
	Key    string `json:"key"`
	Shadow bool   `json:"shadow,omitzero"`
	Unit   Unit   `json:"unit"`
	Window Window `json:"window"`
	// Limit, KeepFor and WarnAt are the configuration's, as of the last reservation.
	Limit   int64     `json:"limit"`
	KeepFor int64     `json:"keep_for_s,omitzero"`
	WarnAt  []float64 `json:"warn_at,omitempty"`

	// OwnLimit and Credit are an operator's. Credit ends with the window.
	OwnLimit *int64 `json:"own_limit,omitzero"`
	Credit   int64  `json:"credit,omitzero"`
	// TopUps are the latest parts of Credit. A version that does not know them drops the list, and keeps the credit.
	TopUps []TopUp `json:"top_ups,omitempty"`
	// Actions are the latest operators' actions, so that none is applied twice.
	Actions []string `json:"actions,omitempty"`

	// Closes is the window's end in Unix seconds, or 0.
	Closes int64 `json:"closes,omitzero"`
	// Used includes Reserved, the calls that have not been settled.
	Used     int64 `json:"used"`
	Reserved int64 `json:"reserved"`
	// Slots hold the reservations that are released when due. Those up to Swept have been.
	Slots []slot `json:"slots,omitempty"`
	Swept int64  `json:"swept,omitzero"`
}

type slot struct {
	// Due is in Unix milliseconds.
	Due    int64 `json:"due"`
	Amount int64 `json:"amount"`
}

// Ceiling is the limit in force, with its credit.
func (a *Account) Ceiling() int64 {
	if a.OwnLimit != nil {
		return plus(*a.OwnLimit, a.Credit)
	}
	return plus(a.Limit, a.Credit)
}

// Reopens is when the window closes, or zero if there is none.
func (a *Account) Reopens() time.Time {
	if a.Closes == 0 {
		return time.Time{}
	}
	return time.Unix(a.Closes, 0).UTC()
}

// advance opens a new window and releases what is due. It never goes back, whatever a worker's clock says.
func (a *Account) advance(now time.Time) {
	if end := a.Window.end(now); !end.IsZero() && end.Unix() > a.Closes {
		a.Closes, a.Used, a.Reserved, a.Credit, a.TopUps, a.Slots = end.Unix(), 0, 0, 0, nil, nil
	}
	for len(a.Slots) > 0 && a.Slots[0].Due <= now.UnixMilli() {
		a.free(a.Slots[0].Amount)
		a.Swept, a.Slots = a.Slots[0].Due, a.Slots[1:]
	}
}

func (a *Account) free(amount int64) {
	a.Used, a.Reserved = max(0, a.Used-amount), max(0, a.Reserved-amount)
}

// holds reports whether h still counts in the account.
func (a *Account) holds(h *hold) bool {
	return h.Closes == a.Closes && (h.Due == 0 || h.Due > a.Swept)
}

// add counts h. With holdFor above 0 it is released then, or up to a slot later.
func (a *Account) add(h *hold, now time.Time, holdFor time.Duration) {
	a.Used, a.Reserved = plus(a.Used, h.Amount), plus(a.Reserved, h.Amount)
	h.Closes, h.Due = a.Closes, 0
	if holdFor > 0 {
		width := max(holdFor.Milliseconds()/slotsPerHold, 1)
		h.Due = (max(now.Add(holdFor).UnixMilli(), a.Swept)/width + 1) * width
		a.shift(h.Due, h.Amount)
	}
}

func (a *Account) remove(h *hold) {
	if !a.holds(h) {
		return
	}
	a.free(h.Amount)
	if h.Due != 0 {
		a.shift(h.Due, -h.Amount)
	}
}

func (a *Account) shift(due, amount int64) {
	i, found := slices.BinarySearchFunc(a.Slots, due, func(s slot, due int64) int { return int(s.Due - due) })
	if a.Slots = slices.Clone(a.Slots); !found {
		a.Slots = slices.Insert(a.Slots, i, slot{Due: due})
	}
	if a.Slots[i].Amount += amount; a.Slots[i].Amount <= 0 {
		a.Slots = slices.Delete(a.Slots, i, i+1)
	}
}

// Lifetime is how long the account is kept from now. What an operator gave is kept for ever.
func (a Account) Lifetime(now time.Time) time.Duration {
	switch {
	case a.Hook == "": // The row holds only marks.
		return time.Second
	case a.OwnLimit != nil, a.Closes == 0 && a.Credit > 0:
		return 0
	case a.Closes != 0:
		return time.Unix(a.Closes, 0).Sub(now) + closedWindowLife
	}
	return time.Duration(a.KeepFor) * time.Second
}
