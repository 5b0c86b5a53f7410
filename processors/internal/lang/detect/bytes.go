package detect

import "strings"

// class is a set of sorts of byte.
type class uint16

const (
	lower class = 1 << iota
	upper
	digit
	hexLetter
	underscore
	hyphen
	dot
	base64Sign // + and /
	blank      // space and tab
	lineBreak
	quote
	numberGap // what may stand between groups of digits
	nonASCII
	equals
	valueEnd // what ends a value that has no quotes

	letter   = lower | upper
	alnum    = letter | digit
	hex      = digit | hexLetter
	word     = alnum | underscore
	urlSafe  = word | hyphen
	tokenish = urlSafe | base64Sign
	space    = blank | lineBreak
)

var classes = func() (table [256]class) {
	for c, members := range map[class]string{
		lower: "abcdefghijklmnopqrstuvwxyz", upper: "ABCDEFGHIJKLMNOPQRSTUVWXYZ", digit: "0123456789",
		hexLetter: "abcdefABCDEF", underscore: "_", hyphen: "-", dot: ".", base64Sign: "+/", equals: "=",
		blank: " \t", lineBreak: "\r\n", quote: "\"'`", valueEnd: " \t\r\n\"'`\\<>",
		// The high bytes spell no-break, thin and ideographic spaces, and typographic hyphens.
		numberGap: " -./()\xc2\xa0\xe2\xe3\x80\x89\x90\x91\x92\x93\xaf",
	} {
		for i := range len(members) {
			table[members[i]] |= c
		}
	}
	for b := 0x80; b < len(table); b++ {
		table[b] |= nonASCII
	}
	return table
}()

// at is s[i], or 0 outside s.
func at(s string, i int) byte {
	if uint(i) < uint(len(s)) { //nolint:gosec // A negative index wraps to a large one, as meant.
		return s[i]
	}
	return 0
}

func is(s string, i int, c class) bool { return classes[at(s, i)]&c != 0 }

func oneOf(s string, i int, set string) bool { return inSet(at(s, i), set) }

// inSet loops because its sets are too short to pay for a call to IndexByte.
func inSet(b byte, set string) bool {
	for j := range len(set) {
		if set[j] == b {
			return true
		}
	}
	return false
}

// skip returns the end of the run of c that starts at i.
func skip(s string, i int, c class) int {
	for i < len(s) && classes[s[i]]&c != 0 {
		i++
	}
	return i
}

// skipTo returns the first index from i that holds c, or len(s).
func skipTo(s string, i int, c class) int {
	for i < len(s) && classes[s[i]]&c == 0 {
		i++
	}
	return i
}

// skipBack returns the start of the run of c that ends at i, going back limit bytes at most.
func skipBack(s string, i int, c class, limit int) int {
	for floor := max(0, i-limit); i > floor && classes[s[i-1]]&c != 0; {
		i--
	}
	return i
}

func all(s string, c class) bool { return skip(s, 0, c) == len(s) }

func has(s string, c class) bool { return skipTo(s, 0, c) < len(s) }

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

func hasSuffixFold(s, suffix string) bool {
	return len(s) >= len(suffix) && strings.EqualFold(s[len(s)-len(suffix):], suffix)
}

func containsFold(s, lowerCase string) bool {
	for i := 0; i+len(lowerCase) <= len(s); i++ {
		if s[i]|0x20 == lowerCase[0]|0x20 && hasPrefixFold(s[i:], lowerCase) {
			return true
		}
	}
	return false
}

// lastWord splits the last word off a name or phrase: "userId" and "user_id" both end in a word "id".
func lastWord(s string) (rest, last string) {
	end := len(s)
	for end > 0 && !is(s, end-1, letter|nonASCII) {
		end--
	}
	start := skipBack(s, end, lower|nonASCII, end)
	if start == end {
		start = skipBack(s, end, upper, end)
	} else if is(s, start-1, upper) {
		start--
	}
	return s[:start], s[start:end]
}

func finalWord(s string) string {
	_, last := lastWord(s)
	return last
}

// wordList is a list of lower-case words, each with a space on either side. Being a constant, it costs nothing at start.
type wordList string

func (l wordList) has(w string) bool {
	var padded [24]byte
	if w == "" || len(w)+2 > len(padded) {
		return false
	}
	for i := range len(w) {
		padded[i+1] = w[i]
		if is(w, i, upper) {
			padded[i+1] |= 0x20
		}
	}
	padded[0], padded[len(w)+1] = ' ', ' '
	return strings.Contains(string(l), view(padded[:len(w)+2]))
}
