package mcpproxy

import (
	"maps"
	"sync"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// batches gathers the responses to batches that were taken apart, as the client expects one array for each.
type batches struct {
	mu   sync.Mutex
	byID map[string]*openBatch
}

type openBatch struct {
	missing   int
	responses []bus.JSON
}

// open reports whether the ids are distinct, and there is room for them.
func (b *batches) open(ids []bus.JSON) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	batch, byID := &openBatch{missing: len(ids)}, map[string]*openBatch{}
	maps.Copy(byID, b.byID)
	for _, id := range ids {
		byID[idKey(id)] = batch
	}
	if len(byID) != len(b.byID)+len(ids) || len(byID) > maxOpenRequests {
		return false
	}
	b.byID = byID
	return true
}

func (b *batches) awaits(id bus.JSON) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.byID[idKey(id)] != nil
}

// gather returns what to send now: the response itself, the batch that it completes, or nil.
func (b *batches) gather(id bus.JSON, response []byte) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	batch := b.byID[idKey(id)]
	if batch == nil {
		return response
	}
	delete(b.byID, idKey(id))
	if response != nil {
		batch.responses = append(batch.responses, response)
	}
	if batch.missing--; batch.missing > 0 || len(batch.responses) == 0 {
		return nil
	}
	return rawjson.List(batch.responses...)
}
