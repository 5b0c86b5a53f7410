package detect

import (
	"iter"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// pattern is a regular expression that can also be searched for in a part of a text.
type pattern struct {
	whole *regexp.Regexp
	// closed is for a text that has ended, and open for one that goes on.
	closed, open resumable
}

// resumable searches from any place in a text. There, ^ and \b must see the character before.
type resumable struct{ atStart, afterOne *regexp.Regexp }

func compilePattern(source string) (*pattern, error) {
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	p := new(pattern)
	if p.whole, err = regexp.Compile(source); err != nil {
		return nil, err
	}
	if p.closed, err = compileResumable(tree); err != nil {
		return nil, err
	}
	p.open, err = compileResumable(orEnd(tree))
	return p, err
}

func compileResumable(tree *syntax.Regexp) (r resumable, err error) {
	if r.atStart, err = regexp.Compile("(" + tree.String() + ")"); err == nil {
		r.afterOne, err = regexp.Compile("(?s:.)(" + tree.String() + ")")
	}
	return r, err
}

// orEnd lets the end of the text stand in for each character and assertion of re, which gives partial matching. An
// attempt that runs into the end then matches there, and keeps its rank among the others. So a match that stops short
// of the end is final, and one that reaches it starts where the undecided text starts.
func orEnd(re *syntax.Regexp) *syntax.Regexp {
	out := *re
	out.Sub = nil
	for _, sub := range re.Sub {
		out.Sub = append(out.Sub, orEnd(sub))
	}
	if re.Op == syntax.OpLiteral && len(re.Rune) > 1 {
		out = syntax.Regexp{Op: syntax.OpConcat}
		for _, r := range re.Rune {
			out.Sub = append(out.Sub, orEnd(&syntax.Regexp{Op: syntax.OpLiteral, Flags: re.Flags, Rune: []rune{r}}))
		}
	}
	if len(out.Sub) > 0 {
		return &out
	}
	return &syntax.Regexp{Op: syntax.OpAlternate, Sub: []*syntax.Regexp{re, {Op: syntax.OpEndText}}}
}

// matches yields the bounds of the matches in s that start at from or later, as FindAll would, but for empty ones.
func (r resumable) matches(s string, from int) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for from < len(s) {
			re := r.afterOne
			if from == 0 {
				re = r.atStart
			}
			_, width := utf8.DecodeLastRuneInString(s[:from])
			offset := from - width
			match := re.FindStringSubmatchIndex(s[offset:])
			if match == nil {
				return
			}
			start, end := offset+match[2], offset+match[3]
			if from = end; start == end {
				_, width = utf8.DecodeRuneInString(s[end:])
				from += width
			} else if !yield(start, end) {
				return
			}
		}
	}
}

// ownPatterns runs users' patterns over everything after from but the payloads of data URLs.
func (sc *scanner) ownPatterns(from int) {
	if len(sc.patterns) == 0 {
		return
	}
	const scheme = "data:"
	start, to := 0, sc.s.end()
	for i := from; i < to; i++ {
		next := strings.IndexByte(sc.s.slice(i, to), scheme[0])
		if next < 0 {
			break
		}
		end := 0
		if i, sc.s.hitEnd = i+next, false; sc.s.hasPrefix(i, scheme) {
			end = dataURLEnd(sc.s, i+len(scheme)-1)
		}
		if sc.cuts != nil && sc.s.hitEnd {
			sc.cuts.holdFrom(i)
			to = i
		} else if end > 0 {
			sc.ownPatternsIn(start, from, i, false)
			sc.cuts.keepWhole(i, end+1, nil) // ^ matches after it.
			start, from, i = end, end, end-1
		}
	}
	sc.ownPatternsIn(start, from, to, sc.cuts != nil)
}

// ownPatternsIn takes the stretch from start to end as a text of its own, and searches it from the place from.
func (sc *scanner) ownPatternsIn(start, from, end int, goesOn bool) {
	text := sc.s.slice(start, end)
	for _, p := range sc.patterns {
		if !goesOn && from == start {
			for _, match := range p.whole.FindAllStringIndex(text, -1) {
				sc.addMatch(start+match[0], start+match[1])
			}
			continue
		}
		search := p.closed
		if goesOn {
			search = p.open
		}
		for first, last := range search.matches(text, from-start) {
			if goesOn && last == len(text) {
				sc.cuts.holdFrom(start + first)
			} else {
				sc.addMatch(start+first, start+last)
			}
		}
	}
}

func (sc *scanner) addMatch(start, end int) {
	if start < end {
		sc.spans = append(sc.spans, span{start, end, Pattern})
		sc.cuts.keepWhole(start, end, nil)
	}
}
