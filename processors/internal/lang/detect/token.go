package detect

import (
	"slices"
	"sync"
)

// keyIndex finds the formats whose prefix may start with two bytes, the longest prefix first.
type keyIndex [256]*[64][]*keyFormat

var indexOfKeys = sync.OnceValue(func() *keyIndex {
	index := new(keyIndex)
	for i := range keyFormats {
		f := &keyFormats[i]
		if index[f.prefix[0]] == nil {
			index[f.prefix[0]] = new([64][]*keyFormat)
		}
		formats := &index[f.prefix[0]][f.prefix[1]%64]
		*formats = append(*formats, f)
		slices.SortStableFunc(*formats, func(a, b *keyFormat) int { return len(b.prefix) - len(a.prefix) })
	}
	return index
})

// longestKeyLead is how far before its long run a key may start.
const longestKeyLead = 24

// token checks the long run of base64 characters that starts at start, and returns how far it read.
func (sc *scanner) token(start int) int {
	s := sc.s
	end := s.skip(start+shortestToken, tokenish)
	if s.oneOf(start-1, ".:~=") { // A prefix such as "ya29." stands before the run.
		if keyEnd, ok := sc.entraSecret(start); ok {
			return max(end, keyEnd)
		}
		for i := s.skipBack(start-1, word|dot, longestKeyLead); i < start; i++ {
			if !s.is(i, alnum) || s.startsWord(i, alnum) {
				if keyEnd, ok := sc.vendorKey(i); ok {
					return max(end, keyEnd)
				}
			}
		}
	}
	first := start
	if s.at(start-1) == '\\' && s.oneOf(start, "nrt") {
		first++
	} else if s.at(start-1) == '%' && s.is(start, digit) {
		first += len("3D")
	}
	found := false
	for i := first; i+shortestToken/2 <= end; {
		read, ok := sc.vendorKey(i)
		if read == 0 && s.at(i) == 'e' {
			read, ok = sc.jwt(i)
		}
		// A long stretch that was read in vain is not read again from each of its hyphens.
		if found = found || ok; ok || read-i > longestRandom {
			i, end = read, max(end, read)
		}
		i = s.skip(i, alnum) + 1
	}
	if !found {
		sc.unprefixedKey(first, end)
	}
	return end
}

// vendorKey checks for a key that starts at i, and says how far it read.
func (sc *scanner) vendorKey(i int) (end int, found bool) {
	s := sc.s
	bySecond := sc.keys[s.at(i)]
	if bySecond == nil {
		return 0, false
	}
	for _, f := range bySecond[s.at(i+1)%64] {
		if !s.hasPrefix(i, f.prefix) {
			continue
		}
		start := i + len(f.prefix)
		read := s.skipWithin(start, f.body, start+f.longest)
		end = s.skipBack(read, dot, read-start)
		if end-start < f.shortest || s.is(end, alnum) || !isKeyBody(f, s.slice(start, end)) {
			return read, false
		}
		if f.body&base64Sign != 0 {
			end = paddingEnd(s, end)
		}
		if s.oneOf(start-1, "/=") {
			i = start
		} else if s.oneOf(i, ".:") {
			i = keyIDStart(s, i)
		}
		sc.add(i, end, f.kind)
		return end, true
	}
	return 0, false
}

// entraSecret checks for a Microsoft Entra client secret around the run at start. One has three characters, 7Q~ or 8Q~,
// and 31 to 34 more, among which points and tildes part the runs.
func (sc *scanner) entraSecret(start int) (end int, found bool) {
	const shortest, longest = 31, 34
	s := sc.s
	inSecret := func(i int) bool { return s.is(i, dotted) || s.at(i) == '~' }
	for body := start; body >= max(len("abc8Q~"), start-longest+shortestToken) && inSecret(body-1); body-- {
		if s.at(body-1) != '~' || s.at(body-2) != 'Q' || !s.oneOf(body-3, "78") || !inSecret(body-4) || !inSecret(body-5) || !inSecret(body-6) {
			continue
		}
		for end = body; end < body+longest && inSecret(end); {
			end++
		}
		if end-body >= shortest && !s.is(end, alnum) {
			sc.add(body-len("abc8Q~"), end, AzureKey)
			return end, true
		}
	}
	return 0, false
}

// keyIDStart returns the start of the id before the inner prefix at i. Telegram's follows the word "bot" in a URL.
func keyIDStart(s *input, i int) int {
	if s.at(i) == ':' {
		return s.skipBack(i, digit, longestKeyLead)
	}
	start := s.skipBack(i, alnum, longestKeyLead)
	if s.at(start-1) == '\\' && s.oneOf(start, "nrt") {
		start++
	}
	return start
}

// isKeyBody tells a key from words that happen to follow a prefix, as in sk-learn-model-selection-v2.
func isKeyBody(f *keyFormat, body string) bool {
	if f.prefix == "hf_" || f.prefix == "npm_" {
		return !readsAsWords(body)
	}
	if f.body&(hyphen|underscore) == 0 || f.body&lower == 0 {
		return true
	}
	longest := 0
	for i := 0; i < len(body); i++ {
		end := skip(body, i, alnum)
		longest, i = max(longest, end-i), end
	}
	return longest >= 16 || has(body, digit) && (has(body, upper) || longest >= 10 || f.kind == SlackToken) || has(body, upper) && has(body, lower) && f.prefix != "sk-"
}

// jwt checks for a JSON Web Token that starts at start, and says how far it read.
func (sc *scanner) jwt(start int) (end int, found bool) {
	s := sc.s
	if !s.hasPrefix(start, "eyJ") && !s.hasPrefix(start, "eyA") && !s.hasPrefix(start, "ewo") {
		return 0, false
	}
	end, parts := s.skip(start, urlSafe), 1
	// An encrypted token has five parts, of which the second may be empty.
	most := 5
	if s.hasPrefix(end, ".e") {
		most = 3
	}
	for ; parts < most && s.at(end) == '.' && (parts < 3 || s.is(end+1, urlSafe)); parts++ {
		end = paddingEnd(s, s.skip(end+1, urlSafe))
	}
	if parts < 3 {
		return end, false
	}
	sc.add(start, end, JWT)
	return end, true
}

func paddingEnd(s *input, i int) int {
	for n := 0; n < 2 && s.at(i) == '='; n++ {
		i++
	}
	return i
}
