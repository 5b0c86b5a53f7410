package detect

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"
)

// A clue is a short run of bytes that every value of some kinds holds.
type clue int

const (
	atSign clue = iota
	encodedAtSign
	colonOrEquals
	digitRun
	ibanStart
	longToken
	passwordWord
	bearerWord
	pemStart
	commandFlag
	clueCount
)

const (
	shortestNumber = 7  // 1.1.1.1
	shortestToken  = 20 // an AWS key id
)

// matcher looks for all clues at once by shift-and: each byte of each clue has one bit of a word, which is set
// while the text read so far ends in the clue up to that byte.
type matcher struct {
	accepts     [256]uint64
	first, last uint64
	clueOfBit   [64]clue
	bitsOf      [clueCount]uint64
}

var clues = func() (m matcher) {
	type step struct {
		class class
		bytes string
	}
	spell := func(text string) (steps []step) {
		for _, r := range text {
			steps = append(steps, step{bytes: string(r) + strings.ToUpper(string(r))})
		}
		return steps
	}
	bit := 0
	for c, steps := range [clueCount][]step{
		atSign:        spell("@"),
		encodedAtSign: spell("%40"),
		colonOrEquals: {{bytes: ":="}},
		digitRun:      append([]step{{class: digit}}, slices.Repeat([]step{{class: digit | numberGap}}, shortestNumber-1)...),
		ibanStart:     {{class: letter}, {class: letter}, {class: digit}, {class: digit}},
		longToken:     slices.Repeat([]step{{class: tokenish}}, shortestToken),
		passwordWord:  spell("password"),
		bearerWord:    spell("bearer "),
		pemStart:      spell("---b"),
		commandFlag:   {{bytes: " "}, {bytes: "-"}, {bytes: "-up"}},
	} {
		m.first |= 1 << bit
		for _, step := range steps {
			for b := range m.accepts {
				if classes[b]&step.class != 0 || strings.IndexByte(step.bytes, byte(b)) >= 0 {
					m.accepts[b] |= 1 << bit
				}
			}
			m.clueOfBit[bit] = clue(c)
			m.bitsOf[c] |= 1 << bit
			bit++
		}
		m.last |= 1 << (bit - 1)
	}
	return m
}()

// advance reads s from i until a clue ends. It returns the index after that clue, or len(s), and the state there.
func (m *matcher) advance(s string, i int, state uint64) (int, uint64) {
	first, last := m.first, m.last
	state &^= last // Nothing shifts into a first bit, so adding sets it, in one instruction with the shift.
	for _, b := range bytesOf(s[i:]) {
		i++
		if state = (state*2 + first) & m.accepts[b]; state&last != 0 {
			break
		}
	}
	return i, state
}

// span is a value that was found.
type span struct {
	start, end int
	kind       Kind
}

// scanner finds the values in one text.
type scanner struct {
	*Detector
	s     string
	name  string // of the JSON member that holds s
	spans []span
	progress
}

// progress notes how far the checks that read far ahead have come, so that no stretch is read twice.
type progress struct {
	checked                    [clueCount]int
	valueEnd, ipv6End, ibanEnd int
	beforeStart, beforeEnd     int // the last result of before
}

// scan returns the values in s, in order and apart. The result is good until the next call.
func (sc *scanner) scan(s, name string) []span {
	i, state := clues.advance(s, 0, 0)
	if state&clues.last == 0 && len(sc.patterns) == 0 && !mayEndSecretName(name, len(name)) {
		return nil
	}
	sc.reset(s, name)
	if len(sc.kinds) > 0 {
		sc.memberValue()
		sc.followClues(i, state)
	}
	return sc.finish()
}

func (sc *scanner) reset(s, name string) {
	sc.s, sc.name, sc.spans = s, name, sc.spans[:0]
	sc.progress = progress{}
}

// followClues goes on from what advance returned.
func (sc *scanner) followClues(i int, state uint64) {
	for ; state&clues.last != 0; i, state = clues.advance(sc.s, i, state) {
		for ended := state & clues.last; ended != 0; ended &= ended - 1 {
			c := clues.clueOfBit[bits.TrailingZeros64(ended)]
			if i <= sc.checked[c] {
				state &^= clues.bitsOf[c]
			} else if end := sc.check(c, i); end > i {
				i, state = end, 0
				break
			}
		}
	}
}

// check runs the exact checks for the clue that ends at i. Where base64 media follows, it returns the end of that.
func (sc *scanner) check(c clue, i int) (resume int) {
	switch c {
	case atSign:
		sc.email(i-1, i)
	case encodedAtSign:
		sc.email(i-len("%40"), i)
	case colonOrEquals:
		if sc.s[i-1] == ':' && !is(sc.s, i, space|quote) {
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
	}
	return 0
}

func (sc *scanner) add(start, end int, kind Kind) {
	if sc.kinds[kind] {
		sc.spans = append(sc.spans, span{start, end, kind})
	}
}

// finish adds users' patterns, drops what is to be left alone and joins what overlaps.
func (sc *scanner) finish() []span {
	if len(sc.patterns) > 0 {
		sc.ownPatterns()
	}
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
		case sc.allow != nil && sc.allow.MatchString(sc.s[found.start:found.end]):
			allowedTo = found.end
		case last >= 0 && found.start < kept[last].end:
			kept[last].end = found.end
		default:
			kept = append(kept, found)
		}
	}
	return kept
}

// ownPatterns runs users' patterns over everything but the payloads of data URLs.
func (sc *scanner) ownPatterns() {
	from := 0
	for i := 0; ; i++ {
		colon := strings.IndexByte(sc.s[i:], ':')
		if colon < 0 {
			break
		}
		i += colon
		if end := dataURLEnd(sc.s, i); end > 0 {
			sc.ownPatternsIn(from, max(from, i-len("data")))
			from, i = end, end-1
		}
	}
	sc.ownPatternsIn(from, len(sc.s))
}

func (sc *scanner) ownPatternsIn(start, end int) {
	for _, pattern := range sc.patterns {
		for _, match := range pattern.FindAllStringIndex(sc.s[start:end], -1) {
			if match[0] < match[1] {
				sc.spans = append(sc.spans, span{start + match[0], start + match[1], Pattern})
			}
		}
	}
}

// dataURLEnd returns the end of the base64 data URL whose scheme ends at colon, or 0.
func dataURLEnd(s string, colon int) int {
	if at(s, colon-1) != 'a' || !strings.HasSuffix(s[:colon], "data") {
		return 0
	}
	const longestMediaType = 128
	mediaType, _, ok := strings.Cut(s[colon:min(len(s), colon+longestMediaType)], ";base64,")
	if !ok || has(mediaType, valueEnd) || strings.Contains(mediaType, "@") {
		return 0
	}
	return skip(s, colon+len(mediaType)+len(";base64,"), alnum|base64Sign)
}
