package detect

import (
	"hash/maphash"
	"slices"
)

// Hashing a shorter string and looking it up costs about as much as reading it.
const shortestRemembered = 128

// turns remembers what was found in the strings of prompts, since each turn of a conversation repeats all earlier ones.
type turns struct {
	seed  maphash.Seed // It is secret, so nobody can make two texts collide.
	cache *Cache[turnKey, finding]
}

type turnKey struct {
	text, context uint64
	length        int
}

// finding is a value in the raw contents of a JSON string.
type finding struct {
	start, end int
	origin
}

// origin is enough to make an edit again. Without a kind, it is not. It is small, as an event may have a million edits.
type origin struct {
	kind  uint8 // one more than its index in rememberedKinds
	depth uint8 // how many times its text is escaped
}

var rememberedKinds = slices.Concat(Kinds(), peopleKinds, []Kind{Field, Pattern})

func originOf(kind Kind) origin {
	return origin{kind: uint8(slices.Index(rememberedKinds, kind) + 1)} //nolint:gosec // There are some thirty.
}

func newTurns() *turns { return &turns{maphash.MakeSeed(), NewCache[turnKey, finding]()} }

// rememberedStr is decodedStr for a string of a prompt, and reads it only if this tenant has not sent it lately.
func (w *walker) rememberedStr(s string, start, end int, escaped bool, m *member) {
	t := w.scanner.turns
	context := maphash.String(t.seed, w.tenant) + 3*maphash.String(t.seed, m.name) + 5*maphash.String(t.seed, string(m.kind))
	key := turnKey{maphash.String(t.seed, s[start:end]), context, end - start}
	if findings, known := t.cache.Get(key); known {
		for _, f := range findings {
			w.replaceAgain(s, start+f.start, start+f.end, f.origin)
		}
		return
	}
	firstEdit, unchanged := len(w.edits), w.unchanged
	w.decodedStr(s, start, end, escaped, m, 0)
	if w.unchanged != unchanged || len(w.edits)-firstEdit > maxFindingsOfText {
		return
	}
	findings := make([]finding, 0, len(w.edits)-firstEdit)
	for _, e := range w.edits[firstEdit:] {
		if e.kind == 0 {
			return
		}
		findings = append(findings, finding{e.start - start, e.end - start, e.origin})
	}
	t.cache.Add(key, findings)
}

func (w *walker) replaceAgain(s string, start, end int, o origin) {
	value := s[start:end]
	for range o.depth {
		value = view(unescape(nil, value))
	}
	if text, ok := w.replacementWithCodes(rememberedKinds[o.kind-1], value); ok {
		for range o.depth {
			text = escape(text)
		}
		w.edits = append(w.edits, edit{start: start, end: end, text: text})
	}
}
