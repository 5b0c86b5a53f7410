package memory

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"slices"
	"strconv"

	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// view is one key's memory as one event sees it: without what an earlier
// attempt at the event stored, and with what its hooks have noted so far.
type view struct {
	head
	subject string
	secret  []byte
	mac     hash.Hash
	event   uint64
	now     int64
	// row reads a row that holds spilled entries.
	row     func(subject string) row
	changes []change
}

// change is one thing that a hook does to a key: it adds values to its own memory, or clears another's.
type change struct {
	subject, hook string
	// values are canonical bytes, or one nil for a hook that notes only that it ran.
	values  [][]byte
	clears  bool
	keepFor int64
	// id is that of the change's entries.
	id uint32
}

func (v *view) hash(value []byte) uint64 {
	if value == nil {
		return 0
	}
	if v.mac == nil {
		v.mac = hmac.New(sha256.New, v.secret)
	}
	v.mac.Reset()
	v.mac.Write(value)
	return binary.BigEndian.Uint64(v.mac.Sum(nil)) | 1
}

func (v *view) rowSubject(hook uint32, id uint64) string {
	return table.LedgerPrefix + "remembered." + identity.Digest(v.subject, strconv.FormatUint(uint64(hook), 36), strconv.FormatUint(id, 36))
}

func (v *view) eventSubject() string { return v.rowSubject(0, v.event) }

func (v *view) hasSpilled() bool { return v.SpilledUntil > v.now }

// spilled returns the entries that an earlier attempt at the event stored in rows.
func (v *view) spilled() entries {
	if !v.hasSpilled() {
		return nil
	}
	return v.row(v.eventSubject()).Entries
}

// stored reports whether an earlier attempt at the event has made the change.
func (v *view) stored(c *change) bool {
	for _, list := range [...]entries{v.Entries, v.spilled()} {
		for e := range list.all() {
			if e.event == v.event && e.hook == c.id && e.until > v.now {
				return true
			}
		}
	}
	return false
}

// times counts a hook's entries: those of one value, or with nil all.
func (v *view) times(name string, value []byte) int64 {
	owner, noted := v.hook(name), int64(0)
	from := owner.From
	if owner.ClearedBy == v.event {
		from = owner.FromBefore
	}
	for i := range v.changes {
		switch c := &v.changes[i]; {
		case c.hook != name:
		case c.clears && v.stored(c):
			from, noted = owner.From, 0
		case c.clears:
			from, noted = owner.Generation+1, 0
		default:
			for _, other := range c.values {
				if value == nil || slices.Equal(other, value) {
					noted++
				}
			}
		}
	}
	return noted + v.timesStored(&owner, v.hash(value), from)
}

func (v *view) timesStored(owner *hook, value uint64, from uint32) (count int64) {
	id := hookID(owner.Name)
	counts := func(e entry) bool {
		return e.hook == id && e.generation >= from && e.until > v.now && (value == 0 || e.value == value)
	}
	for e := range v.Entries.all() {
		if counts(e) && e.event != v.event {
			count++
		}
	}
	spilled := owner.Spilled.total(from, v.now)
	if spilled == 0 {
		return count
	}
	if value != 0 {
		spilled = v.row(v.rowSubject(id, value)).Counts.total(from, v.now)
	}
	for e := range v.spilled().all() {
		if counts(e) {
			spilled--
		}
	}
	return count + max(spilled, 0)
}
