package approvals

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/hookrail/hookrail/processors/internal/store/table"
)

const (
	rowSubjects = table.ApprovalPrefix + "*"
	// A marker's subject goes on with the tenant, the time of the request and the key.
	markerPrefix = table.ApprovalPrefix + "tenant."
	// searchedPreview is how many bytes of a preview a search looks at.
	searchedPreview = 512
)

// Mark stores an empty message whose subject tells a new row's tenant and age, so that
// a list need not read the row to pass over it. A row without one is listed all the same.
func Mark(ctx context.Context, rows table.Rows, r *Row) {
	subject := fmt.Sprintf("%s%s.%d.%s", markerPrefix, r.Tenant, r.Requested.UnixNano(), r.ID[:keyLength])
	_, _ = table.Put(ctx, rows, table.Write{Subject: subject, Replaces: table.AnySeq, TTL: r.Life(r.Requested)})
}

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

// mayMatch is exact for an entry that has been read.
func (q *Query) mayMatch(e *entry) bool {
	switch {
	case e.unreadable, e.tenant != "" && len(q.Tenants) > 0 && !slices.Contains(q.Tenants, e.tenant):
		return false
	case !e.read:
		return true
	}
	pending := e.status == Pending
	return q.Now.Before(e.expires) && (pending || !q.Pending) && (!pending || !q.Decided) && strings.Contains(e.text, q.Find)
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
	matches, err := x.candidates(ctx, &q, true)
	return len(matches), err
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
	for ; offset > 0 && len(candidates) > 0 && candidates[0].read; offset-- {
		candidates = candidates[1:]
	}
	for len(candidates) > 0 && !page.More {
		// One more than the page holds tells whether there is another.
		next := candidates
		if limit > 0 {
			next = table.Window(candidates, 0, min(offset, len(candidates))+min(limit, len(candidates))+1)
		}
		candidates = candidates[len(next):]
		err = x.read(ctx, next, func(e *entry, r *Row) {
			switch {
			case !q.mayMatch(e):
			case offset > 0:
				offset--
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

// candidates returns the entries that may match. With exact, it reads those that it must to be sure.
func (x *Index) candidates(ctx context.Context, q *Query, exact bool) ([]*entry, error) {
	if err := x.refresh(ctx); err != nil {
		return nil, err
	}
	q.Find = strings.ToLower(q.Find)
	var found, unread []*entry
	for subject, e := range x.entries {
		if e.read && !e.unreadable && !q.Now.Before(e.expires) {
			delete(x.entries, subject)
		} else if q.mayMatch(e) {
			found = append(found, e)
		}
		// A row with no marker has no place in the order until it is read, and a damaged one may have been removed.
		if e.unreadable || (!e.read && (e.tenant == "" || (exact && q.mayMatch(e)))) {
			unread = append(unread, e)
		}
	}
	err := x.read(ctx, unread, func(*entry, *Row) {})
	return slices.DeleteFunc(found, func(e *entry) bool { return !q.mayMatch(e) }), err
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
		if x.entries, err = x.unreadEntries(ctx); err != nil {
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

func (x *Index) unreadEntries(ctx context.Context) (map[string]*entry, error) {
	subjects, err := x.rows.Subjects(ctx, table.ApprovalPrefix+">")
	if err != nil {
		return nil, err
	}
	entries := map[string]*entry{}
	for _, subject := range subjects {
		if !strings.Contains(strings.TrimPrefix(subject, table.ApprovalPrefix), ".") {
			entries[subject] = &entry{subject: subject}
		}
	}
	// Of a row's markers, the latest comes last.
	for _, subject := range subjects {
		marker, isMarker := strings.CutPrefix(subject, markerPrefix)
		if parts := strings.Split(marker, "."); isMarker && len(parts) == 3 {
			nanoseconds, err := strconv.ParseInt(parts[1], 10, 64)
			if e := entries[table.ApprovalPrefix+parts[2]]; e != nil && err == nil {
				e.tenant, e.requested = parts[0], time.Unix(0, nanoseconds)
			}
		}
	}
	return entries, nil
}
