package detect

import (
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// With no text in it, these keep a cache under about 30 MB.
const (
	maxCachedTexts    = 65_536
	maxCachedFindings = 200_000
	maxFindingsOfText = maxCachedFindings / 10
)

// Cache keeps the findings of recent texts, under a hash of each. It is safe for concurrent use.
type Cache[Hash comparable, Finding any] struct {
	mutex    sync.Mutex
	recent   *simplelru.LRU[Hash, []Finding]
	findings int
}

// NewCache returns an empty cache.
func NewCache[Hash comparable, Finding any]() *Cache[Hash, Finding] {
	c := new(Cache[Hash, Finding])
	// The one error is a size below 1.
	c.recent, _ = simplelru.NewLRU(maxCachedTexts, func(_ Hash, gone []Finding) { c.findings -= len(gone) })
	return c
}

// Get returns findings that the caller must not change.
func (c *Cache[Hash, Finding]) Get(hash Hash) (findings []Finding, known bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.recent.Get(hash)
}

// Add drops the least recently used texts to make room. It passes over one that would take much of it.
func (c *Cache[Hash, Finding]) Add(hash Hash, findings []Finding) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(findings) > maxFindingsOfText || c.recent.Contains(hash) {
		return
	}
	c.recent.Add(hash, findings)
	for c.findings += len(findings); c.findings > maxCachedFindings; {
		c.recent.RemoveOldest()
	}
}
