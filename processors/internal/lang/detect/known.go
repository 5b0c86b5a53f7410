package detect

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/hookrail/hookrail/processors/internal/lang/detect/people"
)

const (
	shortestKnown = 3
	longestKnown  = 256
	// Fewer bytes with no letter, such as a postal code or a day, could be any number.
	shortestKnownNumber = 6
)

// Known gathers the values that were found by their label, so that they can be found where they have none.
// The zero value is empty.
type Known struct {
	kinds   map[string]Kind
	lengths map[string][]int // by the first shortestKnown bytes, rising
}

// Add takes a value that was found, and keeps it if it was labelled and is unlike ordinary words and numbers.
func (k *Known) Add(kind Kind, value string) {
	if kind != Field && !slices.Contains(peopleKinds, kind) {
		return
	}
	value = fold(value).text
	if len(value) < shortestKnown || len(value) > longestKnown || all(value, lower) ||
		!has(value, letter|nonASCII) && len(value) < shortestKnownNumber || k.kinds[value] != "" {
		return
	}
	if k.kinds == nil {
		k.kinds, k.lengths = map[string]Kind{}, map[string][]int{}
	}
	k.kinds[value] = kind
	lengths := k.lengths[value[:shortestKnown]]
	if i, found := slices.BinarySearch(lengths, len(value)); !found {
		k.lengths[value[:shortestKnown]] = slices.Insert(lengths, i, len(value))
	}
}

// Empty reports whether no value was kept.
func (k *Known) Empty() bool { return len(k.kinds) == 0 }

// WithKnown returns a detector that also finds the known values, wherever they stand as whole words.
func (d *Detector) WithKnown(known *Known) *Detector {
	with := *d
	with.known = known
	return &with
}

// labelledValues reads the whole text at once, so a detector that finds these does not stream.
func (sc *scanner) labelledValues() {
	text := sc.s.whole
	if sc.people != nil {
		sc.people.InText(text, func(start, end int, kind people.Kind) { sc.add(start, end, Kind(kind)) })
	}
	if sc.known == nil {
		return
	}
	for start, end := range outsideDataURLs(text) {
		sc.knownValues(text[:end], start)
	}
}

func (sc *scanner) knownValues(text string, from int) {
	for i := from; i+shortestKnown <= len(text); i++ {
		if is(text, i-1, alnum) && is(text, i, alnum) && !sc.s.startsWord(i, alnum) {
			continue
		}
		for _, length := range slices.Backward(sc.known.lengths[text[i:i+shortestKnown]]) {
			end := min(i+length, len(text))
			if kind := sc.known.kinds[text[i:end]]; kind != "" && (partsWords(text, i) || is(text, i-1, alnum) && sc.s.startsWord(i, alnum)) && partsWords(text, end) {
				sc.spans = append(sc.spans, span{i, end, kind})
				break
			}
		}
	}
}

// partsWords reports whether i is not inside a word. In scripts with no spaces any place may part two.
func partsWords(text string, i int) bool {
	inWord := func(r rune, _ int) bool { return (unicode.IsLetter(r) || unicode.IsDigit(r)) && !unspaced(r) }
	return !inWord(utf8.DecodeLastRuneInString(text[:i])) || !inWord(utf8.DecodeRuneInString(text[i:]))
}
