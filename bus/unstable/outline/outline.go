// Package outline empties the long strings of a JSON text, so that a decoder can check its structure without them.
// Prompts are mostly such strings, and a decoder's own scan of them is several times slower, as it branches at each escape.
//
// It is shared by Hookrail's own packages, and may change in any release.
package outline

import (
	"bytes"
	"sort"
	"strings"
)

const shortestCut = 128

// Outline is valid just when its original is, for a decoder that allows invalid UTF-8, and has the same first error.
// With Text alone, it is the original.
type Outline struct {
	Text []byte
	cuts []cut
}

// cut is the place of an emptied string's closing quote in Text, and how many bytes are missing up to there.
type cut struct{ at, missing int }

// Of returns the outline of text, which is text itself where little would be saved.
func Of(text []byte) Outline {
	if len(text) < 4*shortestCut || bytes.IndexByte(text, '\\') < 0 {
		return Outline{Text: text}
	}
	var cuts []cut
	missing := 0
	for i := 0; i < len(text); i++ {
		if text[i] != '"' {
			continue
		}
		start := i + 1
		if i = stringEnd(text, start); i < 0 {
			break // The decoder will say what is wrong.
		}
		// Names stay, so that a repeated one still shows.
		if i-start >= shortestCut && !bytes.HasPrefix(bytes.TrimLeft(text[i+1:], " \t\r\n"), []byte(":")) {
			missing += i - start
			cuts = append(cuts, cut{i - missing, missing})
		}
	}
	if missing < len(text)/2 {
		return Outline{Text: text}
	}
	kept, from := make([]byte, 0, len(text)-missing), 0
	for _, c := range cuts {
		kept, from = append(kept, text[from:from+c.at-len(kept)]...), c.at+c.missing
	}
	return Outline{append(kept, text[from:]...), cuts}
}

// Offset returns the place in the original of a place in Text.
func (o *Outline) Offset(at int64) int {
	if len(o.cuts) == 0 || int(at) < o.cuts[0].at {
		return int(at)
	}
	next := sort.Search(len(o.cuts), func(i int) bool { return o.cuts[i].at > int(at) })
	return int(at) + o.cuts[next-1].missing
}

// The states of reading a string. Each is the place of its own six bits in an entry of transitions.
const (
	inText = 6 * iota
	needs1Digit
	needs2Digits
	needs3Digits
	needs4Digits
	inEscape
	closed
	invalid

	stateMask = 63
)

// transitions holds each byte's next state for every state, so that one step is one shift.
var transitions = func() (table [256]uint64) {
	for b := range table {
		for state := inText; state <= invalid; state += needs1Digit {
			table[b] |= uint64(nextState(state, byte(b))) << state
		}
	}
	return table
}()

func nextState(state int, b byte) int {
	switch {
	case state >= closed:
		return state
	case state == inText && b == '"':
		return closed
	case state == inText && b == '\\':
		return inEscape
	case state == inText && b >= ' ', state == inEscape && strings.IndexByte(`"\/bfnrt`, b) >= 0:
		return inText
	case state == inEscape && b == 'u':
		return needs4Digits
	case state != inText && state != inEscape && strings.IndexByte("0123456789abcdefABCDEF", b) >= 0:
		return state - needs1Digit
	}
	return invalid
}

// stringEnd returns the place of the quote that closes the string whose contents start at i, or -1 if the string is invalid.
func stringEnd(text []byte, i int) int {
	state, t := uint64(inText), &transitions
	for ; i+8 <= len(text); i += 8 {
		b := text[i : i+8 : i+8]
		next := t[b[0]] >> (state & stateMask)
		next = t[b[1]] >> (next & stateMask)
		next = t[b[2]] >> (next & stateMask)
		next = t[b[3]] >> (next & stateMask)
		next = t[b[4]] >> (next & stateMask)
		next = t[b[5]] >> (next & stateMask)
		next = t[b[6]] >> (next & stateMask)
		if next = t[b[7]] >> (next & stateMask); next&stateMask >= closed {
			break
		}
		state = next
	}
	for ; i < len(text) && state&stateMask != invalid; i++ {
		if state = t[text[i]] >> (state & stateMask); state&stateMask == closed {
			return i
		}
	}
	return -1
}
