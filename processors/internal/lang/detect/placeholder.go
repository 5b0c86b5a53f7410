package detect

import (
	"slices"
	"strings"
)

// A reversible mask looks like [EMAIL_k3j9x2m4q7ab].
const (
	maskIDLength  = 12
	longestMask   = 48
	maskIDLetters = "abcdefghijklmnopqrstuvwxyz0123456789"
)

// placeholders recognises what an earlier redaction left behind.
type placeholders struct {
	byFirstByte [256][]string
	longest     int
}

func newPlaceholders(templates []string, otherKinds []Kind) *placeholders {
	p := &placeholders{longest: longestMask}
	seen := map[string]bool{"": true}
	for _, template := range append([]string{Redacted}, templates...) {
		for _, kind := range slices.Concat(Kinds(), peopleKinds, otherKinds, []Kind{Pattern, Field}) {
			for _, name := range []string{string(kind), strings.ToUpper(string(kind))} {
				if text := strings.ReplaceAll(template, "{kind}", name); !seen[text] {
					seen[text] = true
					p.byFirstByte[text[0]] = append(p.byFirstByte[text[0]], text)
					p.longest = max(p.longest, len(text))
				}
			}
		}
	}
	return p
}

// length measures the placeholder that starts at i, and is 0 when none does.
func (p *placeholders) length(s *input, i int) int {
	n := 0
	for _, known := range p.byFirstByte[s.at(i)] {
		if s.hasPrefix(i, known) {
			n = max(n, len(known))
		}
	}
	if n > 0 || s.at(i) != '[' || !s.is(i+1, upper) {
		return n
	}
	end := s.skipWithin(i+1, word, i+longestMask-1)
	inner, closed := s.slice(i+1, end), s.at(end) == ']'
	id := len(inner) - maskIDLength
	if closed && id > 1 && inner[id-1] == '_' && all(inner[:id], upper|digit|underscore) &&
		strings.Trim(inner[id:], maskIDLetters) == "" {
		return len(inner) + 2
	}
	return 0
}

// cover reports whether the text from start to end lies wholly within placeholders.
func (p *placeholders) cover(s *input, start, end int) bool {
	for i := max(0, start-p.longest); i <= start && start < end; i++ {
		if p.byFirstByte[s.at(i)] != nil {
			start = max(start, i+p.length(s, i))
		}
	}
	return start >= end
}
