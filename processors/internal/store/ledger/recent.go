package ledger

import "sync"

const maxRecentRows = 4096

// recent remembers the last few thousand rows that this worker wrote. Each serves as
// a guess, which saves a read where a second budget, an undo or a settlement follows.
type recent[K comparable, T any] struct {
	mu         sync.Mutex
	young, old map[K]T
}

type recentAccount struct {
	seq uint64
	row accountRow
	// shared says that another worker had written to the account since this one did.
	shared bool
}

type recentCall struct {
	seq   uint64
	value *call
	until int64
}

func (r *recent[K, T]) add(key K, row T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.young == nil || len(r.young) >= maxRecentRows {
		r.young, r.old = make(map[K]T, len(r.young)), r.young
	}
	r.young[key] = row
}

// get returns the zero value for a row that it does not know.
func (r *recent[K, T]) get(key K) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	if row, found := r.young[key]; found {
		return row
	}
	return r.old[key]
}
