package detect

import (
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
	setterCall
	foldable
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
		setterCall:    {{bytes: "evy"}, {bytes: "("}, {bytes: `"'`}},
		foldable:      {{bytes: "\x1b\xef"}},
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

func (m *matcher) length(c clue) int { return bits.OnesCount64(m.bitsOf[c]) }

// longestBegun returns how many bytes of a clue have been read in state, at most.
func (m *matcher) longestBegun(state uint64) (n int) {
	for _, own := range m.bitsOf {
		n = max(n, bits.Len64(state&own>>bits.TrailingZeros64(own)))
	}
	return n
}
