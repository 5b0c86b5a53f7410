package detect

import "strings"

const (
	contextBytes = 64
	longestName  = 96
)

// before returns the text just before i. It starts after any placeholder, whose kind's name is no evidence.
func (sc *scanner) before(i int) string {
	if i == sc.beforeEnd {
		return sc.s.slice(sc.beforeStart, i)
	}
	start := max(0, i-contextBytes)
	for j := max(0, start-sc.placeholders.longest); j < i; j++ {
		if b := sc.s.at(j); sc.placeholders.byFirstByte[b] != nil {
			if n := sc.placeholders.length(sc.s, j); n > 0 {
				start = min(i, max(start, j+n))
			}
		}
	}
	sc.beforeStart, sc.beforeEnd = start, i
	return sc.s.slice(start, i)
}

// fillers stand between a label and its value and say nothing themselves.
const fillers wordList = " is was are no nr num number numbers the a an my of s string value "

// label returns the nearest word before i that says something, or else the last such word of the member's name.
func (sc *scanner) label(i int) string {
	for _, text := range [...]string{sc.before(i), sc.nameNear(i)} {
		for text != "" {
			rest, w := lastWord(text)
			if w != "" && !fillers.has(w) {
				if labelsNothing(rest, w, text[len(rest)+len(w):]) {
					break
				}
				return w
			}
			text = rest
		}
	}
	return ""
}

// labelsNothing reports whether w closes a statement ("Thanks for your order."), says where text came from ("from
// ticket:") or is a lone letter in a tag or another cell. A short word with a point is an abbreviation.
func labelsNothing(before, w, after string) bool {
	return len(w) > len("vers") && oneOf(after, 0, ".!") && is(after, 1, space) ||
		at(after, 0) == ':' && hasSuffixFold(strings.TrimSuffix(before, "the "), "from ") ||
		len(w) == 1 && strings.ContainsAny(after, ">|,;")
}

// nameNear returns the member's name if i is near enough to the start of the value for the name to describe it.
func (sc *scanner) nameNear(i int) string {
	// A message's text is read alike with and without its member, which a streamed piece does not have.
	if i > contextBytes || len(sc.name) > longestName || sc.name == "content" || sc.name == "reasoning_content" {
		return ""
	}
	return sc.name
}

// mentions reports whether one of words is among the last few before i, or in the member's name.
func (sc *scanner) mentions(i, few int, words wordList) bool {
	for _, text := range [...]string{sc.before(i), sc.nameNear(i)} {
		for n := 0; n < few && text != ""; n++ {
			rest, w := lastWord(text)
			if words.has(w) || has(w, nonASCII) && endsInUnspacedWord(w, words) {
				return true
			}
			// A capital splits names such as WhatsApp and UnionPay.
			if is(rest, len(rest)-1, lower) && words.has(text[len(rest)-len(finalWord(rest)):len(rest)+len(w)]) {
				return true
			}
			text = rest
		}
	}
	return false
}

// endsInUnspacedWord looks for words of scripts that have no spaces, or whose capitals wordList cannot fold.
func endsInUnspacedWord(text string, words wordList) bool {
	for w := range strings.SplitSeq(string(words), " ") {
		if is(w, 0, nonASCII) && strings.Contains(text, w) {
			return true
		}
	}
	return false
}

// otherNumbers label numbers that are nobody's card, phone or SSN, whatever they look like.
const otherNumbers wordList = " id ids uid uuid guid order invoice tracking ticket serial sku part isbn issn ean upc gtin imei" +
	" timestamp time ts created updated seed nonce hash checksum size bytes count total amount offset version build" +
	" transaction txn docket patent model item product shipment barcode doi zip postcode routing "
