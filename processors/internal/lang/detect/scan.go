package detect

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"
)

// span is a value that was found.
type span struct {
	start, end int
	kind       Kind
}

// scanner finds the values in one text.
type scanner struct {
	*Detector
	s     *input
	name  string // of the JSON member that holds s
	spans []span
	progress
	// In a text that goes on, cuts learns where it may not be cut.
	cuts *cuts
}

// progress notes how far the checks that read far ahead have come, so that no stretch is read twice.
type progress struct {
	checked                    [clueCount]int
	valueEnd, ipv6End, ibanEnd int
	mayFold                    bool
	beforeStart, beforeEnd     int // the last result of before
}

func (p *progress) furthest() int {
	return max(slices.Max(p.checked[:]), p.valueEnd, p.ipv6End, p.ibanEnd)
}

// member is what the JSON around a text says of it.
type member struct {
	name  string
	kind  Kind // of the whole text, if that is known
	isKey bool // the text is itself a name, or a number
}

// scan returns the values in s, in order and apart. The result is good until the next call.
func (sc *scanner) scan(s string, m *member) []span {
	i, state := clues.advance(s, 0, 0)
	if state&clues.last == 0 && m.kind == "" && (sc.cluesSuffice() || !sc.mayHoldUnclued(s)) && !mayEndSecretName(m.name, len(m.name)) {
		return nil
	}
	return sc.scanAfterClue(s, m, i, state)
}

func (sc *scanner) scanAfterClue(s string, m *member, i int, state uint64) []span {
	sc.ownKinds(s, m, i, state)
	var folded folding
	if sc.mayFold { // Few texts need it, so it is cheapest to find out on the way and start again.
		if folded = fold(s); len(folded.units) > 0 {
			i, state = clues.advance(folded.text, 0, 0)
			sc.ownKinds(folded.text, m, i, state)
		}
	}
	sc.labelledValues()
	sc.unfold(&folded)
	sc.ownPatterns(0)
	if !m.isKey {
		sc.otherDetectors()
	}
	return sc.finish()
}

func (sc *scanner) ownKinds(s string, m *member, i int, state uint64) {
	sc.reset(s, m.name)
	if len(sc.kinds) > 0 {
		sc.memberValue(m.kind)
		sc.followClues(i, state)
	}
}

// cluesSuffice reports whether every value has a clue or a secret's name.
func (d *Detector) cluesSuffice() bool { return len(d.patterns) == 0 && d.Streams() }

// mayHoldUnclued reports whether s could hold a value with no clue. A label has one in its colon, but a table has none.
func (d *Detector) mayHoldUnclued(s string) bool {
	return len(d.patterns) > 0 || d.known != nil || d.other != nil || strings.IndexByte(s, '\n') >= 0
}

// passesOver is a quick answer for most members' names: a short word is none of the detector's own kinds.
func (d *Detector) passesOver(name string) bool {
	return len(name) < shortestToken && len(d.patterns) == 0 && d.known == nil && all(name, letter|underscore)
}

func (sc *scanner) reset(s, name string) {
	*sc.s, sc.name, sc.spans, sc.cuts = input{whole: s}, name, sc.spans[:0], nil
	sc.progress = progress{}
}

// followClues goes on from what advance returned. It returns the matcher's place and state at the end of the text or,
// in a text that goes on, at the first clue that is still undecided.
func (sc *scanner) followClues(i int, state uint64) (int, uint64) {
	for ; state&clues.last != 0; i, state = clues.advance(sc.s.whole, i, state) {
		for ended := state & clues.last; ended != 0; ended &= ended - 1 {
			c := clues.clueOfBit[bits.TrailingZeros64(ended)]
			if i <= sc.checked[c] {
				state &^= clues.bitsOf[c]
				continue
			}
			earlier := len(sc.spans)
			end := sc.check(c, i)
			if sc.cuts != nil {
				if sc.s.hitEnd {
					return i, state
				}
				sc.cuts.keepWhole(i-clues.length(c), max(i, end, sc.furthest()), sc.spans[earlier:])
			}
			if end > i {
				i, state = end, 0
				break
			}
		}
	}
	return i, state
}

// check runs the exact checks for the clue that ends at i. Where base64 media follows, it returns the end of that.
func (sc *scanner) check(c clue, i int) (resume int) {
	switch c {
	case atSign:
		sc.email(i-1, i)
	case encodedAtSign:
		sc.email(i-len("%40"), i)
	case colonOrEquals:
		if sc.s.at(i-1) == ':' && !sc.s.is(i, space|quote) {
			if end := dataURLEnd(sc.s, i-1); end > 0 {
				return end
			}
			sc.urlPassword(i - 1)
			sc.ipv6(i - 1)
		}
		sc.assignment(i - 1)
	case digitRun:
		sc.checked[c] = sc.numbers(i - shortestNumber)
	case ibanStart:
		sc.iban(i - len("DE89"))
	case longToken:
		sc.checked[c] = sc.token(i - shortestToken)
	case passwordWord:
		sc.statedPassword(i)
	case bearerWord:
		sc.bearer(i)
	case pemStart:
		sc.checked[c] = sc.privateKey(i - 1)
	case commandFlag:
		sc.flag(i - len("--"))
	case setterCall:
		sc.setter(i - 1)
	case foldable:
		sc.mayFold = true
	}
	return 0
}

func (sc *scanner) add(start, end int, kind Kind) {
	if sc.kinds[kind] {
		sc.spans = append(sc.spans, span{start, end, kind})
	}
}

// finish drops what is to be left alone and joins what overlaps.
func (sc *scanner) finish() []span {
	if len(sc.spans) == 0 {
		return nil
	}
	slices.SortFunc(sc.spans, func(a, b span) int {
		return cmp.Or(a.start-b.start, b.end-a.end, a.kind.vagueness()-b.kind.vagueness())
	})
	kept, allowedTo := sc.spans[:0], 0
	for _, found := range sc.spans {
		switch last := len(kept) - 1; {
		case found.end <= allowedTo, last >= 0 && found.end <= kept[last].end:
		case sc.placeholders.cover(sc.s, found.start, found.end):
		case sc.allow != nil && sc.allow.MatchString(sc.s.slice(found.start, found.end)):
			allowedTo = found.end
		case last >= 0 && found.start < kept[last].end:
			kept[last].end = found.end
		default:
			kept = append(kept, found)
		}
	}
	return kept
}

// dataURLEnd returns the end of the base64 data URL whose scheme ends at colon, or 0.
func dataURLEnd(s *input, colon int) int {
	if s.at(colon-1) != 'a' || !strings.HasSuffix(s.behind(colon), "data") {
		return 0
	}
	const longestMediaType, encoding = 128, ";base64,"
	typeEnd, ok := s.index(colon, encoding, s.skipToWithin(colon, valueEnd, colon+longestMediaType))
	if !ok || strings.Contains(s.slice(colon, typeEnd), "@") {
		return 0
	}
	return s.skip(typeEnd+len(encoding), alnum|base64Sign)
}
