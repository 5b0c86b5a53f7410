package detect

import "strings"

// Shorter random strings are mostly ids, and longer ones encoded data.
const (
	shortestRandom = 32
	longestRandom  = 128
)

// publicWords label random strings that are no secret.
const publicWords wordList = " id ids uid uuid guid hash hashes sha md h digest checksum integrity etag fingerprint signature sig nonce cursor" +
	" commit revision public pub pubkey publickey cert certificate rsa ed ssh nistp salt cid address thumbprint kid page next" +
	" continuation sync sum data image base b u x y iv list content file filename path name "

// idPrefixes start the ids that providers give to calls, messages and objects.
const idPrefixes wordList = " call toolu srvtoolu mcptoolu tooluse msg msgbatch chatcmpl cmpl resp req run step thread asst file fc rs ws vs batch" +
	" item sess session event evt org proj user cus pi ch sub in price prod acct cs pk sha sha1 sha256 sha384 sha512 container "

// unprefixedKey checks a run of base64 characters that starts with no vendor's prefix.
func (sc *scanner) unprefixedKey(start, end int) {
	s := sc.s
	run := s.slice(start, end)
	if len(run) < shortestRandom || len(run) > longestRandom {
		return
	}
	end = paddingEnd(s, end)
	switch {
	case len(run) == 84 && run[52:58] == "JQQJ99", len(run) == 86 && run[76:80] == "+ASt":
		sc.add(start, end, AzureKey)
	case isSuffixedKey(run):
		sc.add(start, end, APIKey)
	case isRandom(run) && !isPublic(s, start, end) && !sc.isLabelledPublic(start):
		sc.add(start, end, RandomString)
	}
}

// isSuffixedKey knows Mailchimp's keys and MaxMind's, which name their vendor at the end.
func isSuffixedKey(run string) bool {
	return strings.HasPrefix(run[32:], "-us") && len(run) <= 37 && all(run[:32], hex) && all(run[35:], digit) ||
		len(run) == 40 && run[6] == '_' && strings.HasSuffix(run, "_mmk")
}

func (sc *scanner) isLabelledPublic(start int) bool {
	label := sc.label(start)
	if strings.EqualFold(label, "key") || label == "n" {
		return sc.mentions(start, 3, " public pub host ")
	}
	if strings.EqualFold(label, "token") {
		return sc.mentions(start, 2, harmlessTokens)
	}
	return publicWords.has(label) || sc.mentions(start, 2, " sha integrity ssh hash signature ")
}

// isRandom reports whether run mixes capitals, small letters and digits as only chance does.
func isRandom(run string) bool {
	if !has(run, digit) || !has(run, upper) || !has(run, lower) || all(run, hex|hyphen) {
		return false
	}
	var seen [128]bool
	distinct, steps, signs, capitals := 0, 0, 0, 0
	for i := range len(run) {
		if !seen[run[i]] {
			seen[run[i]] = true
			distinct++
		}
		switch {
		case run[i] == at(run, i-1)+1, run[i] == at(run, i-1):
			steps++
		case !is(run, i, alnum):
			signs++
		case is(run, i, upper):
			capitals++
		}
	}
	return distinct >= min(len(run)*11/20, 36) && steps*5 < len(run) && (signs < 5 || signs*9 < len(run)) && capitals*6 > len(run) && !readsAsWords(run)
}

// readsAsWords reports whether much of run lies in stretches that could be words: small letters with a vowel among them.
func readsAsWords(run string) bool {
	inWords := 0
	for i := 0; i < len(run); i++ {
		end := skip(run, i, lower)
		if end-i >= 3 && strings.ContainsAny(run[max(0, i-1):end], "aeiouAEIOU") {
			inWords += end - i
		} else if capitals := skip(run, i, upper); capitals-i >= 3 && oneOf(run, capitals, "_-") && !is(run, i-1, alnum) {
			inWords, end = inWords+capitals-i, capitals
		}
		i = end
	}
	return inWords*5 >= len(run)*2
}

// isPublic reports whether a random string is an id, part of a path or URL, or a line of a longer encoded block.
func isPublic(s *input, start, end int) bool {
	run := s.slice(start, end)
	if n := skip(run, 0, alnum); oneOf(run, n, "_-") && (idPrefixes.has(run[:n]) || strings.HasPrefix(run[n:], "_01")) { // Time-ordered ids start with 01.
		return true
	}
	if run[0] == '/' || s.oneOf(start-1, ".$%\\") && !s.is(start-2, space) && start > 1 || s.oneOf(end, ".(") && s.is(end+1, word) ||
		strings.HasPrefix(run, "AAAA") || strings.HasPrefix(run, "eyJ") || strings.HasPrefix(run, "MII") || len(run) == 46 && strings.HasPrefix(run, "Qm") {
		return true
	}
	if strings.Contains(run, "/") && has(run, hyphen|underscore) { // No base64 alphabet has both.
		return true
	}
	const shortestLine, margin = 56, 24
	const between = space | quote | dot | base64Sign
	previousEnd := s.skipBack(start, between, margin)
	if s.at(start-2) == '\\' {
		previousEnd = start - len(`\n`)
	}
	previous := previousEnd - s.skipBack(previousEnd, tokenish, longestRandom)
	nextStart := s.skipWithin(end, between, end+margin)
	next := s.skipWithin(nextStart, tokenish, nextStart+longestRandom) - nextStart
	return previous >= shortestLine || len(run) >= shortestLine && s.at(end-1) != '=' &&
		(next >= 16 || next > 0 && s.at(nextStart+next) == '=' && !s.is(nextStart+next+1, alnum|quote) || s.at(end) == '\\')
}
