package modelapi

import (
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/hookrail/hookrail/bus"
)

const maxPauses = 4096

// pauses remembers the event id of each paused call. The approval hook finds a pause by its
// content, but users' own hooks, `durable` and workers of an earlier version go by that id, which an SDK cannot send.
type pauses struct {
	mu sync.Mutex
	// When recent is full it becomes old, and what was old is forgotten.
	recent, old map[pauseKey]string
}

type pauseKey [sha256.Size]byte

// keyOf leaves out the run's context, in which a resumed call may bring a new login token.
func keyOf(run *bus.Run, model *bus.Model) pauseKey {
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%q %d\n", []string{
		run.ID, run.Session, run.Thread, run.Stream, run.Namespace, run.Project, run.Role, run.Phase, run.User, run.Cwd, model.Name,
	}, model.MaxOutputTokens)
	hash.Write(model.Prompt)
	return pauseKey(hash.Sum(nil))
}

// take returns the id of the event that paused, or "". It gives an id out once, so
// that one approval or one reservation cannot serve two calls.
func (p *pauses) take(run *bus.Run, model *bus.Model) string {
	p.mu.Lock()
	none := len(p.recent)+len(p.old) == 0
	p.mu.Unlock()
	if none {
		return ""
	}
	key := keyOf(run, model)
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, ids := range []map[pauseKey]string{p.recent, p.old} {
		if id, ok := ids[key]; ok {
			delete(ids, key)
			return id
		}
	}
	return ""
}

func (p *pauses) put(run *bus.Run, model *bus.Model, eventID string) {
	key := keyOf(run, model)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.recent == nil || len(p.recent) >= maxPauses {
		p.recent, p.old = map[pauseKey]string{}, p.recent
	}
	p.recent[key] = eventID
}
