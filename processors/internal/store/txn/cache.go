package txn

import "sync"

const maxCached = 4096

// cache has the last few thousand rows that this worker saw. Each serves as a guess, which
// saves a read where a second budget, an undo or a settlement follows.
type cache[T any] struct {
	mu         sync.Mutex
	young, old map[string]T
}

type knownHead[H Head] struct {
	HeadRow[H]
	seq uint64
	// shared says that another worker had written to the head since this one did.
	shared bool
	// known is set if the head was found to be absent, which is a guess like any other.
	known bool
}

type knownRow[R any] struct {
	head  string
	seq   uint64
	until int64
	// value is what is committed. Operations never write through it.
	value *R
}

func (c *cache[T]) add(subject string, row T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.young == nil || len(c.young) >= maxCached {
		c.young, c.old = make(map[string]T, len(c.young)), c.young
	}
	c.young[subject] = row
}

// get returns the zero value for a row that it does not know.
func (c *cache[T]) get(subject string) T {
	c.mu.Lock()
	defer c.mu.Unlock()
	if row, found := c.young[subject]; found {
		return row
	}
	return c.old[subject]
}
