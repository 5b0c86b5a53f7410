package detect

import (
	"sort"
	"strings"
	"unicode/utf8"
)

const (
	escapeByte    = 0x1b
	longestEscape = 48
)

// folding is a text as the checks see it: with no terminal colour codes, and with full-width letters and digits as ASCII.
type folding struct {
	raw, text string
	units     []foldedUnit
}

// foldedUnit is a stretch of the raw text that became one byte or none.
type foldedUnit struct{ rawStart, rawEnd, start, end int }

func fold(raw string) folding {
	f := folding{raw: raw, text: raw}
	if strings.IndexByte(raw, escapeByte) < 0 && strings.IndexByte(raw, 0xef) < 0 {
		return f
	}
	var text []byte
	copied := 0
	for i := 0; i < len(raw); i++ {
		if b := raw[i]; b != escapeByte && b != 0xef {
			continue
		}
		if end, plain := foldAt(raw, i); end > i {
			if text == nil {
				text = make([]byte, 0, len(raw))
			}
			text = append(text, raw[copied:i]...)
			f.units = append(f.units, foldedUnit{i, end, len(text), len(text) + len(plain)})
			text, copied, i = append(text, plain...), end, end-1
		}
	}
	if len(f.units) > 0 {
		f.text = view(append(text, raw[copied:]...))
	}
	return f
}

// foldAt returns the end of the unit at i and what it becomes, or i.
func foldAt(s string, i int) (end int, plain string) {
	if end, _ = escapeEnd(s, i); end > i {
		if oneOf(s, end-1, "mK") || s[i+1] == '(' {
			return end, ""
		}
		return end, " " // It moves the cursor, and so parts words.
	}
	// Other full-width marks are Chinese and Japanese punctuation, which ends a value.
	const fullWidthOffset = '！' - '!'
	if r, width := utf8.DecodeRuneInString(s[i:]); '！' <= r && r <= '～' {
		if ascii := string(r - fullWidthOffset); is(ascii, 0, urlSafe|dot) || oneOf(ascii, 0, "@+") {
			return i + width, ascii
		}
	}
	return i, ""
}

// escapeEnd returns the end of the terminal's control sequence at i, or i. It is not complete if s stops within one.
func escapeEnd(s string, i int) (end int, complete bool) {
	if s[i] != escapeByte {
		return i, true
	}
	end = i + 2
	for at(s, i+1) == '[' && end < i+longestEscape-1 && (is(s, end, digit) || oneOf(s, end, ";:?")) {
		end++
	}
	if at(s, i+1) == '[' && is(s, end, letter) || at(s, i+1) == '(' && at(s, end) == 'B' {
		return end + 1, true
	}
	return i, end < len(s) || i+1 < len(s) && !oneOf(s, i+1, "[(")
}

// withoutEscapes parts a value from the control sequences within it.
func withoutEscapes(value string) (plain, escapes string) {
	if strings.IndexByte(value, escapeByte) < 0 {
		return value, ""
	}
	var kept, taken []byte
	for i := 0; i < len(value); {
		if end, _ := escapeEnd(value, i); end > i {
			taken, i = append(taken, value[i:end]...), end
		} else {
			kept, i = append(kept, value[i]), i+1
		}
	}
	return view(kept), view(taken)
}

// offset turns a place in the raw text into one in the folded text. A place inside a unit counts as its start.
func (f folding) offset(raw int) int {
	n := sort.Search(len(f.units), func(i int) bool { return f.units[i].rawEnd > raw })
	if n < len(f.units) {
		raw = min(raw, f.units[n].rawStart)
	}
	if n == 0 {
		return raw
	}
	return f.units[n-1].end + raw - f.units[n-1].rawEnd
}

// rawStart and rawEnd are the reverse of offset. Both leave the colour codes at the edge of a stretch outside it.
func (f folding) rawStart(i int) int {
	return f.rawAfter(sort.Search(len(f.units), func(n int) bool { return f.units[n].end > i }), i)
}

func (f folding) rawEnd(i int) int {
	return f.rawAfter(sort.Search(len(f.units), func(n int) bool { return f.units[n].start >= i }), i)
}

func (f folding) rawAfter(units, i int) int {
	if units == 0 {
		return i
	}
	return f.units[units-1].rawEnd + i - f.units[units-1].end
}

// unfold moves the scanner, with all that it has found, from the folded text to the raw one.
func (sc *scanner) unfold(f *folding) {
	if len(f.units) == 0 {
		return
	}
	sc.s.whole = f.raw
	lists := [][]span{sc.spans}
	if sc.cuts != nil {
		lists = append(lists, sc.cuts.whole)
	}
	for _, list := range lists {
		for i, s := range list {
			list[i].start, list[i].end = f.rawStart(s.start), f.rawEnd(s.end)
		}
	}
	if sc.cuts != nil {
		sc.cuts.held = f.rawStart(sc.cuts.held)
		for _, unit := range f.units {
			sc.cuts.keepWhole(unit.rawStart, unit.rawEnd, nil)
		}
	}
}
