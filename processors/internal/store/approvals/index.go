package approvals

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/hookrail/hookrail/processors/internal/store/table"
)

const (
	rowSubjects = table.ApprovalPrefix + "*"
	// searchedPreview is how many bytes of a preview a search looks at.
	searchedPreview = 512
	// Up to fewRows, a count reads the rows, so that it is exact even if an earlier version has left their markers out of date.
	fewRows = 200
)

// entry is what the index keeps of a row. Until the row has been read, that is what its marker says.
type entry struct {
	subject, tenant string
	requested       time.Time

	read, unreadable bool
	status           Status
	expires, decided time.Time
	text             string
}

// Index lists approvals. It reads a row when a list first needs it and when it has changed, whoever
// wrote it, and keeps a summary in memory. It is safe for parallel calls.
type Index struct {
	rows table.Table
	// turn guards the rest. Unlike a mutex, it lets a request that was given up stop waiting.
	turn    *semaphore.Weighted
	created time.Time
	seq     uint64
	entries map[string]*entry
}

// NewIndex sends nothing.
func NewIndex(rows table.Table) *Index { return &Index{rows: rows, turn: semaphore.NewWeighted(1)} }

// Query selects approvals that have not expired at Now. Package state describes its members.
type Query struct {
	Now              time.Time
	Tenants          []string
	Pending, Decided bool
	Find             string
}

// matches goes by the marker for an entry that has not been read.
func (q *Query) matches(e *entry) bool {
	waits := e.status.Waits()
	return !e.unreadable && q.hasTenant(e) && q.Now.Before(e.expires) && (waits || !q.Pending) && (!waits || !q.Decided) && strings.Contains(e.text, q.Find)
}

// mayMatch does not trust a marker that says decided, as an earlier version asks anew without writing one.
func (q *Query) mayMatch(e *entry) bool {
	return q.matches(e) || (!e.read && q.hasTenant(e) && !q.Decided)
}

func (q *Query) hasTenant(e *entry) bool {
	return len(q.Tenants) == 0 || slices.Contains(q.Tenants, e.tenant)
}

// Page is a part of a list.
type Page struct {
	Rows       []Row
	More       bool
	Unreadable int
}

// Count returns how many approvals match.
func (x *Index) Count(ctx context.Context, q Query) (int, error) {
	if err := x.turn.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer x.turn.Release(1)
	candidates, err := x.candidates(ctx, &q, true)
	return len(slices.DeleteFunc(candidates, func(e *entry) bool { return !q.matches(e) })), err
}

// List returns the matches from offset on: limit of them at most, or all if limit is 0.
func (x *Index) List(ctx context.Context, q Query, offset, limit int) (page Page, err error) {
	if err := x.turn.Acquire(ctx, 1); err != nil {
		return page, err
	}
	defer x.turn.Release(1)
	candidates, err := x.candidates(ctx, &q, q.Decided)
	if err != nil {
		return page, err
	}
	slices.SortFunc(candidates, func(a, b *entry) int {
		if q.Decided {
			return cmp.Or(b.decided.Compare(a.decided), strings.Compare(a.subject, b.subject))
		}
		return cmp.Or(a.requested.Compare(b.requested), strings.Compare(a.subject, b.subject))
	})
	for ; offset > 0 && len(candidates) > 0; candidates = candidates[1:] {
		if q.matches(candidates[0]) {
			offset--
		}
	}
	for len(candidates) > 0 && !page.More {
		// One more than the page holds tells whether there is another.
		next := candidates
		if limit > 0 {
			next = table.Window(candidates, 0, min(limit, len(candidates))+1)
		}
		candidates = candidates[len(next):]
		err = x.read(ctx, next, func(e *entry, r *Row) {
			switch {
			case !q.matches(e):
			case limit > 0 && len(page.Rows) == limit:
				page.More = true
			default:
				page.Rows = append(page.Rows, *r)
			}
		})
		if err != nil {
			return Page{}, err
		}
	}
	for _, e := range x.entries {
		if e.unreadable {
			page.Unreadable++
		}
	}
	return page, nil
}

// candidates returns the entries that may match. With exact, it reads them first if they are few.
func (x *Index) candidates(ctx context.Context, q *Query, exact bool) ([]*entry, error) {
	if err := x.refresh(ctx); err != nil {
		return nil, err
	}
	q.Find = strings.ToLower(q.Find)
	var needed, unread []*entry
	for subject, e := range x.entries {
		switch expired := !q.Now.Before(e.expires); {
		case e.unreadable, !e.read && expired:
			// It has no marker, or its row may have been removed or replaced.
			needed = append(needed, e)
		case expired:
			delete(x.entries, subject)
		case !e.read && q.hasTenant(e):
			unread = append(unread, e)
		}
	}
	if q.Find != "" || (exact && len(unread) <= fewRows) {
		needed = append(needed, unread...)
	}
	if err := x.read(ctx, needed, func(*entry, *Row) {}); err != nil {
		return nil, err
	}
	var found []*entry
	for _, e := range x.entries {
		if q.mayMatch(e) {
			found = append(found, e)
		}
	}
	return found, nil
}

// read brings entries up to date. One whose row is gone counts as expired.
func (x *Index) read(ctx context.Context, entries []*entry, visit func(*entry, *Row)) error {
	subjects := make([]string, len(entries))
	for i, e := range entries {
		subjects[i] = e.subject
	}
	for stored, err := range x.rows.Rows(ctx, subjects) {
		if err != nil {
			return err
		}
		e := x.entries[stored.Subject]
		visit(e, e.summarize(stored))
	}
	return nil
}

func (e *entry) summarize(stored table.Row) *Row {
	r, err := table.Decode[Row](stored.Data)
	text := strings.Join([]string{r.ID, r.Tenant, r.Agent, r.Hook, r.Name, r.Run, r.User, r.By, r.Preview[:min(len(r.Preview), searchedPreview)]}, "\n")
	*e = entry{
		subject: stored.Subject, tenant: r.Tenant, requested: r.Requested, read: true, unreadable: err != nil && stored.Seq != 0,
		status: r.Status, expires: r.Expires, decided: r.Decided, text: strings.ToLower(text),
	}
	return &r
}

// refresh starts from the stream's subjects, and from then on reads the rows that were written since.
func (x *Index) refresh(ctx context.Context) error {
	info, err := x.rows.Stat(ctx)
	if err != nil {
		return err
	}
	if x.entries == nil || !x.created.Equal(info.Created) {
		if x.entries, err = markedEntries(ctx, x.rows); err != nil {
			return err
		}
		x.created, x.seq = info.Created, info.State.LastSeq
	}
	if info.State.LastSeq == x.seq {
		return nil
	}
	for stored, err := range x.rows.Since(ctx, x.seq, rowSubjects) {
		if err != nil {
			return err
		}
		e := new(entry)
		e.summarize(stored)
		if x.entries[e.subject], x.seq = e, stored.Seq; x.seq >= info.State.LastSeq {
			break
		}
	}
	x.seq = max(x.seq, info.State.LastSeq)
	return nil
}
