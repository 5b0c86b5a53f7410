package memory

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/pool/waiting"
	"github.com/hookrail/hookrail/processors/internal/store/identity"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/store/txn"
)

// MaxValues bounds what one hook remembers under one key.
const MaxValues = 100_000

var errFull = fmt.Errorf("it has reached the limit of %d values under this key", MaxValues)

// Session is one event's way through a chain. It reads a key when the first hook needs it, keeps
// what hooks note to itself, and stores all that in Commit. It is safe for parallel calls.
type Session struct {
	store *Store
	event *bus.Event

	mu sync.Mutex
	// id stands for the event's identity and content. With other content, it is no retry.
	id    uint64
	views map[string]*snapshot
	// script is what the hooks have read and noted, in order. answers are for the expression being evaluated.
	script  []step
	answers []answer
	reads   map[string][]bus.MemoryRead
	undo    []func(context.Context)
}

type snapshot struct {
	view
	rows map[string]row
	// err is kept, so that each rule does not wait out an outage in turn.
	err error
}

// step is a change, or an expression that read memory.
type step struct {
	change  change
	by      string
	holds   func(Counter) bool
	answers []answer
}

// Counter returns how many times a hook has remembered a value under a key, or with nil any value.
type Counter = func(hook, key string, value []byte) (int64, error)

type answer struct {
	hook, key, subject string
	value              []byte
	count              int64
}

// counter answers from v for its key, and as it was answered before for any other.
func (s *step) counter(v *view) Counter {
	return func(hook, key string, value []byte) (int64, error) {
		for _, a := range s.answers {
			switch {
			case a.key == key && a.subject == v.subject:
				return v.times(hook, value), nil
			case a.key == key && a.hook == hook && slices.Equal(a.value, value):
				return a.count, nil
			}
		}
		return 0, ErrStale
	}
}

// Begin returns a session for an event as it was sent. It sends nothing.
func (s *Store) Begin(event *bus.Event) *Session { return &Session{store: s, event: event} }

func (s *Session) deadline() time.Time {
	deadline := time.Now().Add(table.HookTimeout)
	if expires := s.event.Expires; !expires.IsZero() && expires.Before(deadline) {
		return table.WithMargin(expires)
	}
	return deadline
}

// fetch runs a read of JetStream, unless one has failed.
func (s *Session) fetch(ctx context.Context, snap *snapshot, read func(context.Context) error) {
	if snap.err == nil {
		defer waiting.Begin(ctx)()
		snap.err = table.RetryFor(ctx, time.Until(s.deadline()), read)
	}
}

func (s *Session) open(ctx context.Context, key string) *snapshot {
	snap := s.views[key]
	if snap == nil {
		if s.views == nil {
			sum := sha256.Sum256([]byte(identity.Of(s.event) + identity.Content(s.event)))
			s.views, s.id = map[string]*snapshot{}, binary.BigEndian.Uint64(sum[:])|1
		}
		snap = &snapshot{view: view{subject: headSubject(s.event.Tenant, key), event: s.id, now: s.store.now().Unix()}, rows: map[string]row{}}
		s.views[key] = snap
		s.fetch(ctx, snap, func(ctx context.Context) (err error) {
			if snap.head, err = s.store.txns.ReadHead(ctx, snap.subject); err == nil {
				snap.secret, err = s.store.secretOf(snap.subject, &snap.head, snap.now)
			}
			return err
		})
	}
	snap.row = func(subject string) row {
		r, found := snap.rows[subject]
		if !found {
			s.fetch(ctx, snap, func(ctx context.Context) (err error) {
				r, err = s.store.txns.ReadRow(ctx, subject)
				return err
			})
			snap.rows[subject] = r
		}
		return r
	}
	return snap
}

// Times is a Counter for an expression of the hook named reader. [Session.Rely] must follow the expression.
func (s *Session) Times(ctx context.Context, reader, hook, key string, value []byte) (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	snap := s.open(ctx, key)
	count := snap.times(hook, value)
	if snap.err != nil {
		return 0, snap.err
	}
	s.answers = append(s.answers, answer{hook, key, snap.subject, value, count})
	if s.reads == nil {
		s.reads = map[string][]bus.MemoryRead{}
	}
	if read := (bus.MemoryRead{Name: hook, Count: count}); len(s.reads[reader]) < maxShownReads && !slices.Contains(s.reads[reader], read) {
		s.reads[reader] = append(s.reads[reader], read)
	}
	return count, nil
}

const maxShownReads = 16

// Rely notes that the decision rests on an expression. holds reports whether it gives the same with other counts.
func (s *Session) Rely(holds func(Counter) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.answers != nil {
		s.script, s.answers = append(s.script, step{holds: holds, answers: s.answers}), nil
	}
}

// Reads returns what a hook's expressions have read.
func (s *Session) Reads(reader string) []bus.MemoryRead {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reads[reader]
}

// Place is one hook's memory under one key.
type Place struct{ Hook, Key string }

// Note is what a remember hook makes of an event.
type Note struct {
	Place
	// Values are canonical bytes. One nil stands for a hook that notes only that it ran.
	Values  [][]byte
	KeepFor time.Duration
	Clears  []Place
}

func (v *view) note(c change) error {
	if !c.clears && v.times(c.hook, nil)+int64(len(c.values)) > MaxValues {
		return errFull
	}
	v.changes = append(v.changes, c)
	return nil
}

// Remember makes a note that later hooks of the event see. undo takes it back with all
// that followed it or, after Commit, takes back all that the session stored.
func (s *Session) Remember(ctx context.Context, note Note) (undo func(context.Context), _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.script)
	add := func(at Place, c change) error {
		snap := s.open(ctx, at.Key)
		c.subject, c.hook, c.keepFor = snap.subject, at.Hook, int64(note.KeepFor/time.Second)
		s.script = append(s.script, step{change: c, by: note.Hook})
		if err := snap.note(c); snap.err == nil {
			return err
		}
		return snap.err
	}
	var err error
	for _, cleared := range note.Clears {
		if err == nil {
			err = add(cleared, change{clears: true, id: hookID(note.Hook + "\n" + cleared.Hook)})
		}
	}
	if err == nil {
		err = add(note.Place, change{values: note.Values, id: hookID(note.Hook)})
	}
	if err != nil {
		s.truncate(before)
		return nil, err
	}
	return func(ctx context.Context) {
		s.mu.Lock()
		s.truncate(min(before, len(s.script)))
		s.mu.Unlock()
		s.Undo(ctx)
	}, nil
}

func (s *Session) truncate(length int) {
	// A commit may still be reading the longer script.
	s.script = slices.Clip(s.script[:length])
	for _, snap := range s.views {
		snap.changes = nil
		for _, step := range s.script {
			if step.change.subject == snap.subject {
				snap.changes = append(snap.changes, step.change)
			}
		}
	}
}

// Commit stores the notes, one key after another. It calls failed with the hooks whose
// notes under a key could not be stored, or whose reads could not be confirmed, and goes on only if that returns true.
func (s *Session) Commit(ctx context.Context, failed func(hooks []string, err error) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var snaps []*snapshot
	for _, snap := range s.views {
		if snap.changes != nil {
			snaps = append(snaps, snap)
		} else if snap.err == nil && len(s.reads) > 0 {
			if err := s.confirm(ctx, snap); err != nil && !failed(slices.Collect(maps.Keys(s.reads)), err) {
				return
			}
		}
	}
	slices.SortFunc(snaps, func(a, b *snapshot) int { return slices.Compare([]byte(a.subject), []byte(b.subject)) })
	for _, snap := range snaps {
		c := s.commitOf(snap)
		undo, err := s.store.txns.Try(ctx, txn.Op[head, row]{Head: c.subject, Run: c.apply, Deadline: s.deadline()}, c.reverse)
		if err == nil {
			s.undo = append(s.undo, undo)
			continue
		}
		var hooks []string
		for _, step := range s.script {
			if step.change.subject == snap.subject {
				hooks = append(hooks, step.by)
			}
		}
		if !failed(hooks, err) {
			return
		}
	}
}

func (s *Session) commitOf(snap *snapshot) *commit {
	return &commit{store: s.store, subject: snap.subject, stamp: snap.Stamp, event: s.id, request: rand.Uint32() | 1, script: s.script}
}

func (s *Session) confirm(ctx context.Context, snap *snapshot) error {
	op := txn.Op[head, row]{Head: snap.subject, Run: s.commitOf(snap).confirm, Deadline: s.deadline()}
	return s.store.txns.Submit(op).Await(ctx, op.Deadline)
}

// Undo takes back what Commit stored.
func (s *Session) Undo(ctx context.Context) {
	s.mu.Lock()
	undos := s.undo
	s.undo = nil
	s.mu.Unlock()
	for _, undo := range undos {
		undo(ctx)
	}
}
