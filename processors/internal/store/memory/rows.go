package memory

import (
	"crypto/sha256"
	"encoding/binary"
	"iter"
	"slices"
	"time"

	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

const (
	// maxInline entries are kept in the head, so that most keys take one read and one write.
	maxInline = 128
	// Counts that expire close together share a slot, so that a row's size does not depend on how many there are.
	slotsPerLife = 32
)

func headSubject(tenant, key string) string {
	return table.LedgerPrefix + "memory." + tenant + "." + identity.Digest(key)
}

// head is what one key of a tenant remembers. Its slices are shared, so methods replace them.
type head struct {
	// Secret keys the hashes of values. It is encrypted under the state key.
	Secret []byte `json:"secret"`
	// Stamp changes with every write.
	Stamp   string  `json:"stamp"`
	Hooks   []hook  `json:"hooks,omitempty"`
	Entries entries `json:"entries,omitempty"`
	// SpilledUntil is when the last entry expires that did not fit here, and is in rows. Until is that of any entry.
	SpilledUntil int64 `json:"spilled_until,omitzero"`
	Until        int64 `json:"until"`
}

// Lifetime is never 0, which would keep the row for ever.
func (h head) Lifetime(now time.Time) time.Duration {
	return max(time.Unix(h.Until, 0).Sub(now), time.Second)
}

// hook is one remember hook's part of a head. Clearing it starts a new generation and removes
// nothing, so that it can be undone, and a late retry of a cleared event is still known.
type hook struct {
	Name       string `json:"name"`
	Generation uint32 `json:"generation"`
	// From is the first generation that counts. FromBefore is what it was until the event ClearedBy.
	From       uint32 `json:"from"`
	FromBefore uint32 `json:"from_before,omitzero"`
	ClearedBy  uint64 `json:"cleared_by,omitzero,string"`
	// Spilled counts its entries that are in rows.
	Spilled slots `json:"spilled,omitempty"`
	Until   int64 `json:"until"`
}

func (h *head) hook(name string) hook {
	if at := slices.IndexFunc(h.Hooks, func(other hook) bool { return other.Name == name }); at >= 0 {
		return h.Hooks[at]
	}
	return hook{Name: name, Generation: 1, From: 1}
}

func (h *head) setHook(changed hook, now int64) {
	h.Hooks = slices.DeleteFunc(slices.Clone(h.Hooks), func(other hook) bool { return other.Name == changed.Name || other.Until <= now })
	if changed.Until > now {
		h.Hooks = append(h.Hooks, changed)
	}
}

func (k hook) cleared(by uint64) hook {
	k.Generation++
	k.From, k.FromBefore, k.ClearedBy = k.Generation, k.From, by
	return k
}

// row holds what did not fit in the head: one event's entries, or the counts of one value.
type row struct {
	Entries entries `json:"entries,omitempty"`
	Counts  slots   `json:"counts,omitempty"`
}

type slots []slot

type slot struct {
	Generation uint32 `json:"generation"`
	Until      int64  `json:"until"`
	Count      int64  `json:"count"`
}

func (s slots) total(from uint32, now int64) (total int64) {
	for _, slot := range s {
		if slot.Generation >= from && slot.Until > now {
			total += slot.Count
		}
	}
	return total
}

// plus returns the slots with change added to e's, less those that can never count again.
func (s slots) plus(e entry, change int64, owner *hook, now int64) slots {
	s = slices.Clone(s)
	at := slices.IndexFunc(s, func(slot slot) bool { return slot.Generation == e.generation && slot.Until == e.until })
	if at < 0 {
		at, s = len(s), append(s, slot{Generation: e.generation, Until: e.until})
	}
	s[at].Count += change
	return slices.DeleteFunc(s, func(slot slot) bool {
		return slot.Count <= 0 || slot.Until <= now || slot.Generation < owner.FromBefore
	})
}

// entry says that an event had a hook remember a value.
type entry struct {
	// value is a keyed hash, or 0 for none.
	event, value uint64
	hook         uint32
	// request may take the entry back. It is 0 once a second request relies on it.
	request uint32
	// generation is 0 for an entry that counts for nothing, and only tells a retry that its work is done.
	generation uint32
	until      int64
}

func hookID(name string) uint32 {
	sum := sha256.Sum256([]byte(name))
	return binary.BigEndian.Uint32(sum[:])
}

// entries are packed, as a head is read and written for each event.
type entries []byte

const entryBytes = 32

func (list entries) count() int { return len(list) / entryBytes }

func (list entries) all() iter.Seq[entry] {
	return func(yield func(entry) bool) {
		order := binary.BigEndian
		for b := list; len(b) >= entryBytes; b = b[entryBytes:] {
			if !yield(entry{order.Uint64(b), order.Uint64(b[8:]), order.Uint32(b[16:]), order.Uint32(b[20:]), order.Uint32(b[24:]), int64(order.Uint32(b[28:]))}) {
				return
			}
		}
	}
}

func (list entries) with(e entry) entries {
	order := binary.BigEndian
	list = order.AppendUint64(order.AppendUint64(list, e.event), e.value)
	return order.AppendUint32(order.AppendUint32(order.AppendUint32(order.AppendUint32(list, e.hook), e.request), e.generation), uint32(e.until))
}

// edited returns a copy with the entries that keep keeps, as it leaves them.
func (list entries) edited(keep func(*entry) bool) entries {
	kept := make(entries, 0, len(list)+2*entryBytes)
	for e := range list.all() {
		if keep(&e) {
			kept = kept.with(e)
		}
	}
	return kept
}
