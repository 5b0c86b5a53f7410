package detect

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus"
)

const (
	// lookBehind is how far before its clue a check may read, apart from a placeholder that stands there.
	lookBehind = 320
	// longestLead is how far before its clue a value may start.
	longestLead = 2*longestLocalPart + utf8.UTFMax
)

var (
	errReleased   = errors.New("a value starts in text that was already released")
	errNeedsWhole = errors.New("these kinds can be found only in a whole text")
)

// Streams reports whether Piece can be used. It cannot if a label may mark a value that stood earlier, or if
// another detector must read the text.
func (d *Detector) Streams() bool { return d.people == nil && d.known == nil && d.other == nil }

// Piece takes the next piece of a streamed text, with the carry that it last returned. It releases the text that no
// continuation could change, with its values replaced. However a text is cut, the releases add up to what Text makes
// of it. A text that may be a JSON document is held to its end, as only that tells how it is read.
func (d *Detector) Piece(piece bus.Piece, replace Replace) (bus.Piece, error) {
	stream, err := resume(piece)
	switch {
	case err != nil:
		return bus.Piece{}, err
	case !d.Streams():
		return bus.Piece{}, errNeedsWhole
	case stream.released == 0 && piece.Last:
		return bus.Piece{Text: d.Text(stream.text, replace), Last: true}, nil
	case stream.released == 0 && mayBeDocument(stream.text):
		return bus.Piece{Carry: stream.carry(0, 0)}, nil
	}
	w := newWalker(d, replace)
	defer w.release()
	folded := fold(stream.known())
	spans, cut := w.scanner.scanFrom(folded, stream.released, !piece.Last)
	if len(spans) > 0 && spans[0].start < stream.released {
		return bus.Piece{}, errReleased
	}
	w.replaceSpans(stream.text, spans)
	context := cut - folded.rawEnd(max(0, folded.offset(cut)-lookBehind-d.placeholders.longest))
	return bus.Piece{
		Text:  view(splice(stream.text[:cut], w.edits)[stream.released:]),
		Carry: stream.carry(cut, context),
		Last:  piece.Last,
	}, nil
}

// scanFrom is scan for a text of which all before from has been dealt with. If the text goes on, it returns only the
// values before a cut, from which a later scan can start afresh.
func (sc *scanner) scanFrom(folded folding, from int, goesOn bool) (spans []span, cut int) {
	sc.reset(folded.text, "")
	if goesOn {
		sc.cuts = &cuts{held: len(folded.text)}
	}
	i, state := sc.followClues(clues.advance(folded.text, folded.offset(from), 0))
	if goesOn {
		sc.cuts.holdFrom(min(sc.leadStart(i), sc.leadStart(i-clues.longestBegun(state))))
	}
	sc.unfold(&folded)
	sc.ownPatterns(from)
	if !goesOn {
		return sc.finish(), len(folded.raw)
	}
	for _, found := range sc.spans {
		sc.s.hitEnd = false
		if sc.placeholders.cover(sc.s, found.start, found.end); sc.s.hitEnd {
			sc.cuts.holdFrom(found.start)
		}
	}
	cut = max(from, sc.cuts.last())
	sc.spans = slices.DeleteFunc(sc.spans, func(found span) bool { return found.end > cut })
	return sc.finish(), cut
}

// leadStart returns the earliest start of a value whose clue starts at i or later: the start of the word there.
func (sc *scanner) leadStart(i int) int {
	s := sc.s.whole
	leads := func(i int) bool {
		if r, _ := utf8.DecodeRuneInString(s[i:]); r >= utf8.RuneSelf {
			return sc.kinds[Email] && isNameRune(r)
		}
		return !is(s, i, space) && !oneOf(s, i, `,;"<>`) || s[i] == ' ' && at(s, i-1) == '+'
	}
	if i < len(s) && !leads(i) {
		return i
	}
	for floor := max(0, i-longestLead); i > floor; {
		_, width := utf8.DecodeLastRuneInString(s[:i])
		if !leads(i - width) {
			break
		}
		i -= width
	}
	return i
}

// cuts gathers where a text that goes on may not be cut.
type cuts struct {
	held  int    // the start of what is undecided
	whole []span // stretches that one scan must see from start to end
}

func (c *cuts) holdFrom(i int) { c.held = min(c.held, i) }

// keepWhole forbids a cut in the stretch that takes in start to end and the values. With no cuts it does nothing.
func (c *cuts) keepWhole(start, end int, values []span) {
	if c == nil {
		return
	}
	for _, value := range values {
		start, end = min(start, value.start), max(end, value.end)
	}
	c.whole = append(c.whole, span{start: start, end: end})
}

// last returns the last place at which the text may be cut.
func (c *cuts) last() int {
	slices.SortFunc(c.whole, func(a, b span) int { return cmp.Compare(b.start, a.start) })
	cut := c.held
	for _, stretch := range c.whole {
		if stretch.start < cut && cut < stretch.end {
			cut = stretch.start
		}
	}
	return cut
}

// mayBeDocument reports whether s could still go on to be a text for which isDocument is true.
func mayBeDocument(s string) bool {
	s = s[skip(s, 0, space):]
	if start := strings.TrimPrefix(s, `"`); start == "" || !oneOf(start, 0, "{[") {
		return start == ""
	}
	decoder := jsontext.NewDecoder(strings.NewReader(s), lenient...)
	if err := decoder.SkipValue(); err != nil {
		return errors.Is(err, io.ErrUnexpectedEOF)
	}
	return all(s[decoder.InputOffset():], space)
}
