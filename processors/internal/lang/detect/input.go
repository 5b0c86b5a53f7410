package detect

import (
	"math"
	"strings"
	"unicode/utf8"
)

// unbounded is a limit that no text reaches.
const unbounded = math.MaxInt32 / 2

// input is the text that the checks read. They read it only through these methods, each of which sets hitEnd if its
// answer depends on where the text ends. So a check that leaves hitEnd unset gives the same result whatever follows,
// and a new check works on streams with no code for them. Looking back is bounded: see lookBehind.
type input struct {
	whole  string // not for checks
	hitEnd bool
}

// ends reports whether the text has no byte at i.
func (s *input) ends(i int) bool {
	if i < len(s.whole) {
		return false
	}
	s.hitEnd = true
	return true
}

func (s *input) end() int {
	s.hitEnd = true
	return len(s.whole)
}

// at is the byte at i, or 0 outside the text.
func (s *input) at(i int) byte {
	if uint(i) < uint(len(s.whole)) { //nolint:gosec // A negative index wraps to a large one, as meant.
		return s.whole[i]
	}
	s.hitEnd = s.hitEnd || i >= 0
	return 0
}

func (s *input) is(i int, c class) bool { return classes[s.at(i)]&c != 0 }

func (s *input) oneOf(i int, set string) bool { return inSet(s.at(i), set) }

func (s *input) runeAt(i int) (r rune, width int) {
	if s.ends(i) {
		return utf8.RuneError, 0
	}
	return utf8.DecodeRuneInString(s.whole[i:])
}

func (s *input) runeBefore(i int) (r rune, width int) {
	return utf8.DecodeLastRuneInString(s.whole[:i])
}

// slice returns as much of the stretch from start to end as the text has.
func (s *input) slice(start, end int) string {
	if end > len(s.whole) {
		end = s.end()
	}
	return s.whole[min(max(0, start), end):end]
}

// behind returns the few words that end at i.
func (s *input) behind(i int) string { return s.slice(i-contextBytes, i) }

// skip returns the end of the run of c that starts at i.
func (s *input) skip(i int, c class) int { return s.skipWithin(i, c, unbounded) }

// skipWithin is skip, but stops at limit.
func (s *input) skipWithin(i int, c class, limit int) int {
	return s.stopped(skip(s.whole[:min(len(s.whole), limit)], i, c), limit)
}

// skipTo returns the first index from i that holds c, or the end of the text.
func (s *input) skipTo(i int, c class) int { return s.skipToWithin(i, c, unbounded) }

// skipToWithin is skipTo, but stops at limit.
func (s *input) skipToWithin(i int, c class, limit int) int {
	return s.stopped(skipTo(s.whole[:min(len(s.whole), limit)], i, c), limit)
}

func (s *input) stopped(i, limit int) int {
	if i >= len(s.whole) && i < limit {
		s.hitEnd = true
	}
	return i
}

// skipBack returns the start of the run of c that ends at i, going back limit bytes at most.
func (s *input) skipBack(i int, c class, limit int) int { return skipBack(s.whole, i, c, limit) }

// index finds the first sub from i that ends by limit. Without one, it returns how far it looked.
func (s *input) index(i int, sub string, limit int) (start int, found bool) {
	end := min(len(s.whole), limit)
	if n := strings.Index(s.whole[min(i, end):end], sub); n >= 0 {
		return i + n, true
	}
	return s.stopped(end, limit), false
}

// lastIndex returns the place of the last b before i. The caller has seen one.
func (s *input) lastIndex(i int, b byte) int { return strings.LastIndexByte(s.whole[:i], b) }

func (s *input) hasPrefix(i int, prefix string) bool {
	have := s.whole[min(i, len(s.whole)):min(i+len(prefix), len(s.whole))]
	return have == prefix[:len(have)] && !s.ends(i+len(prefix)-1)
}

func (s *input) hasPrefixFold(i int, prefix string) bool {
	have := s.whole[min(i, len(s.whole)):min(i+len(prefix), len(s.whole))]
	return strings.EqualFold(have, prefix[:len(have)]) && !s.ends(i+len(prefix)-1)
}

// startsWord reports whether nothing of class c is glued to the left of i. The letter of a written-out \n and the
// digits of a URL's %20 are not glue.
func (s *input) startsWord(i int, c class) bool {
	return !s.is(i-1, c) || s.at(i-2) == '\\' && s.oneOf(i-1, "nrt") ||
		s.at(i-3) == '%' && s.oneOf(i-2, "023") && s.is(i-1, hex)
}
