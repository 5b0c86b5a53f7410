package approvals

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/hookrail/hookrail/processors/internal/store/table"
)

// A marker is an empty message whose subject tells enough of a row to filter, sort and count it unread:
// its tenant and key, and in Unix nanoseconds when it was requested, expires and was decided, or 0.
const markerPrefix = table.ApprovalPrefix + "tenant."

// Mark stores the marker of a row that was just opened or decided. A row without one is read instead.
func Mark(ctx context.Context, rows table.Rows, r *Row, now time.Time) {
	var decided int64
	if !r.Status.Waits() {
		decided = r.Decided.UnixNano()
	}
	subject := fmt.Sprintf("%s%s.%s.%d.%d.%d", markerPrefix, r.Tenant, r.ID[:keyLength], r.Requested.UnixNano(), r.Expires.UnixNano(), decided)
	_, _ = table.Put(ctx, rows, table.Write{Subject: subject, Replaces: table.AnySeq, TTL: r.Life(now)})
}

// markedEntries returns an unread entry for each row, by its subject.
func markedEntries(ctx context.Context, rows table.Table) (map[string]*entry, error) {
	subjects, err := rows.Subjects(ctx, table.ApprovalPrefix+">")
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
		parts := strings.Split(marker, ".")
		if !isMarker || len(parts) != 5 {
			continue
		}
		if e := entries[table.ApprovalPrefix+parts[1]]; e != nil {
			e.tenant, e.requested, e.expires, e.decided, e.status = parts[0], timeOf(parts[2]), timeOf(parts[3]), timeOf(parts[4]), Pending
			if parts[4] != "0" {
				e.status = Approved // Lists do not tell this from the other answers.
			}
		}
	}
	return entries, nil
}

// timeOf gives a time long past for a damaged marker, so that its row is read.
func timeOf(nanoseconds string) time.Time {
	n, _ := strconv.ParseInt(nanoseconds, 10, 64)
	return time.Unix(0, n)
}
