package memory

import (
	"errors"
	"slices"
	"time"

	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/txn"
)

// ErrStale means that other calls have changed what a rule read, so that it would now judge otherwise.
var ErrStale = errors.New("other calls keep changing what its rules read from memory")

type tx = txn.Tx[head, row]

// commit is one request's transaction on one key.
type commit struct {
	store          *Store
	subject, stamp string
	event          uint64
	request        uint32
	script         []step
}

// edit is a view that collects its writes, as a transaction does not read its own.
type edit struct {
	view
	written map[string]row
	until   map[string]int64
	request uint32
}

func (c *commit) edit(t *tx) (_ *edit, err error) {
	e := &edit{view: view{head: t.Head, subject: c.subject, event: c.event, now: t.Now.Unix()}, request: c.request}
	e.row = func(subject string) row {
		if r, found := e.written[subject]; found {
			return r
		}
		return t.Read(subject)
	}
	e.secret, err = c.store.secretOf(c.subject, &t.Head, e.now)
	return e, err
}

func (e *edit) write(subject string, r row, until int64) {
	if e.written == nil {
		e.written, e.until = map[string]row{}, map[string]int64{}
	}
	e.written[subject], e.until[subject] = r, max(e.until[subject], until)
}

func (c *commit) save(t *tx, e *edit) (err error) {
	for subject, r := range e.written {
		t.Write(subject, r, time.Duration(e.until[subject]-e.now)*time.Second)
	}
	// Encrypting it again lets a key in use follow a new state key.
	e.Secret, err = c.store.vault.Seal(c.subject, e.secret)
	t.Head, t.Head.Stamp = e.head, identity.Nonce()+identity.Nonce()
	t.SaveHead()
	return err
}

// apply stores the event's changes, if its rules still give what they gave.
func (c *commit) apply(t *tx) error {
	e, err := c.edit(t)
	if err != nil {
		return err
	}
	if e.hasRequest() {
		return nil
	}
	for i := range c.script {
		switch s := &c.script[i]; {
		case s.change.subject == c.subject:
			if err := e.note(s.change); err != nil {
				return err
			}
		case e.Stamp != c.stamp && e.contradicts(*s):
			return ErrStale
		}
	}
	fresh := slices.DeleteFunc(slices.Clone(e.changes), func(c change) bool { return e.stored(&c) })
	// Either of two requests for one event may be the one that its caller acts on, so neither can take it back.
	if len(fresh) < len(e.changes) {
		e.request = 0
	}
	e.keepOwn(func(own *entry) bool { own.request = 0; return true })
	for i := range fresh {
		e.make(&fresh[i])
	}
	return c.save(t, e)
}

// confirm shows that what rules read from a key still holds, by writing its head back unchanged. A leader
// that is cut off answers reads after another has taken over, so only a compare-and-set proves a read.
func (c *commit) confirm(t *tx) error {
	t.SaveHead()
	if t.Head.Stamp == c.stamp {
		return nil
	}
	e, err := c.edit(t)
	if err == nil && slices.ContainsFunc(c.script, e.contradicts) {
		return ErrStale
	}
	return err
}

// contradicts reports whether a step is an expression that would now give another value.
func (e *edit) contradicts(s step) bool { return s.holds != nil && !s.holds(s.counter(&e.view)) }

// hasRequest reports whether this very request is stored, as after a lost acknowledgement.
func (e *edit) hasRequest() bool {
	for _, list := range [...]entries{e.Entries, e.spilled()} {
		for own := range list.all() {
			if own.event == e.event && own.request == e.request {
				return true
			}
		}
	}
	return false
}

// keepOwn edits the event's own entries, and drops those of the head that have expired.
func (e *edit) keepOwn(keep func(*entry) bool) {
	e.Entries = e.Entries.edited(func(own *entry) bool { return own.until > e.now && (own.event != e.event || keep(own)) })
	if spilled := e.spilled(); spilled != nil {
		e.write(e.eventSubject(), row{Entries: spilled.edited(keep)}, e.SpilledUntil)
	}
}

func (e *edit) make(c *change) {
	owner := e.hook(c.hook)
	next := entry{event: e.event, hook: c.id, request: e.request, until: e.now + c.keepFor + 1}
	values := c.values
	if c.clears {
		owner = owner.cleared(e.event)
	}
	if values == nil {
		values = [][]byte{nil}
	} else {
		next.generation = owner.Generation
	}
	spills := e.Entries.count()+len(values) > maxInline
	var spilled entries
	if spills {
		width := max(c.keepFor/slotsPerLife, 1)
		next.until = (next.until + width - 1) / width * width
		e.SpilledUntil = max(e.SpilledUntil, next.until)
		spilled = slices.Clone(e.spilled())
	}
	for _, value := range values {
		if next.value = e.hash(value); !spills {
			e.Entries = e.Entries.with(next)
			continue
		}
		spilled = spilled.with(next)
		e.countSpilled(&owner, next, 1)
	}
	if spills {
		e.write(e.eventSubject(), row{Entries: spilled}, next.until)
	}
	if next.generation != 0 {
		owner.Until = max(owner.Until, next.until)
	}
	e.Until = max(e.Until, next.until)
	e.setHook(owner, e.now)
}

func (e *edit) countSpilled(owner *hook, counted entry, change int64) {
	if counted.generation == 0 {
		return
	}
	owner.Spilled = owner.Spilled.plus(counted, change, owner, e.now)
	if counted.value != 0 {
		subject := e.rowSubject(counted.hook, counted.value)
		e.write(subject, row{Counts: e.row(subject).Counts.plus(counted, change, owner, e.now)}, counted.until)
	}
}

// reverse takes back what this request stored, unless another has come to rely on it.
func (c *commit) reverse(t *tx) error {
	e, err := c.edit(t)
	if err != nil || !e.hasRequest() {
		return err
	}
	for _, owner := range slices.Clone(e.Hooks) {
		id := hookID(owner.Name)
		for own := range e.spilled().all() {
			if own.request == e.request && own.hook == id {
				e.countSpilled(&owner, own, -1)
			}
		}
		if owner.ClearedBy == e.event {
			owner.From, owner.ClearedBy = owner.FromBefore, 0
		}
		e.setHook(owner, e.now)
	}
	e.keepOwn(func(own *entry) bool { return own.request != e.request })
	return c.save(t, e)
}
