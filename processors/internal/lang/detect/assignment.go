package detect

import "strings"

const (
	widestPadding = 40
	longestQuoted = 4096
)

// memberValue checks a whole JSON value against the name of its member. It is of kind, if that is set.
func (sc *scanner) memberValue(kind Kind) {
	if kind != "" {
		if value := sc.s.slice(0, sc.s.end()); value != "" && (kind != NamedSecret || !isTemplate(value)) {
			sc.add(0, len(value), kind)
		}
	}
	if level := secrecyOf(sc.name); level != notSecret {
		sc.literal(level, 0, sc.s.end())
	}
}

// literal checks a value whose bounds are known.
func (sc *scanner) literal(level secrecy, start, end int) {
	s := sc.s
	if level == cookieName && !strings.Contains(s.slice(start, end), "=") {
		level = maybeSecret
	} else if level == cookieName {
		sc.cookies(start, end)
		return
	}
	if token := credentialStart(s, start, end); token > start {
		if !isStandIn(s.slice(token, end)) && (level == authorization || !has(s.slice(token, end), space)) {
			sc.add(token, end, BearerToken)
		}
	} else if level.fits(s.slice(start, end)) {
		sc.add(start, end, NamedSecret)
	}
}

// credentialStart passes over an HTTP authentication scheme at i, in a value that ends by limit.
func credentialStart(s *input, i, limit int) int {
	const schemes wordList = " bearer basic token apikey api-key key bot oauth negotiate ntlm ssws dpop "
	end := s.skipWithin(i, letter|hyphen, min(limit, i+len("negotiate")))
	if end < limit && s.at(end) == ' ' && schemes.has(s.slice(i, end)) {
		return s.skipWithin(end, blank, limit)
	}
	return i
}

// cookies masks the values in a Cookie header that are long enough to be a session's.
func (sc *scanner) cookies(start, end int) {
	for pair := range strings.SplitSeq(sc.s.slice(start, end), ";") {
		if name, value, _ := strings.Cut(pair, "="); maybeSecret.fits(value) && !containsFold(name, "domain") && !containsFold(name, "path") {
			sc.add(start+len(name)+1, start+len(pair), NamedSecret)
		}
		start += len(pair) + 1
	}
}

// assignment checks the name before the colon or equals sign at i, and the value after it.
func (sc *scanner) assignment(i int) {
	s := sc.s
	if i < sc.valueEnd {
		return
	}
	nameEnd := s.skipBack(i, blank, widestPadding)
	if s.at(nameEnd-1) == ']' && s.is(nameEnd-2, quote) {
		nameEnd--
	}
	if s.is(nameEnd-1, quote) {
		for nameEnd--; s.at(nameEnd-1) == '\\' && i-nameEnd < widestPadding; {
			nameEnd--
		}
	} else if s.at(nameEnd-1) == '*' && s.at(nameEnd-2) == '*' {
		nameEnd -= len("**")
	}
	if s.at(i) == '=' && nameEnd == i && (s.slice(i-len(" name"), i) == " name" || s.slice(i-len(" key"), i) == " key") {
		sc.elementText(i + 1)
	}
	// The last three end "value", "data" and "kind".
	if ending := s.slice(nameEnd-3, nameEnd); !mayEndSecretName(ending, len(ending)) && ending != "lue" && ending != "ata" && ending != "ind" {
		return
	}
	nameStart := s.skipBack(nameEnd, urlSafe, longestName)
	name := s.slice(nameStart, nameEnd)
	// A hyphen may be the end of a gutter.
	switch key := name[strings.LastIndexByte(name, '-')+1:]; {
	case name == "value", name == "Value", name == "ParameterValue":
		sc.pairedValue(nameStart, i)
	case key == "data", key == "stringData", key == "kind":
		if key == name || !s.is(nameEnd, quote) {
			sc.kubernetesSecret(nameEnd-len(key), i)
		}
	default:
		sc.namedValue(nameStart, nameEnd, i)
	}
}

// namedValue checks the value after the colon or equals sign at i, if the name before it is a secret's.
func (sc *scanner) namedValue(nameStart, nameEnd, i int) {
	s := sc.s
	name := s.slice(nameStart, nameEnd)
	level := secrecyOf(name)
	if name == "sig" && s.oneOf(nameStart-1, "?&") || name == "X-Amz-Signature" || name == "PASS" && s.at(i) == '=' { // Signed URLs, and scripts.
		level = maybeSecret
	}
	if level == notSecret || sc.blockValue(nameStart, i) {
		return
	}
	start := i + 1
	switch next := s.at(start); {
	case s.at(i) == ':' && next == '=', s.at(i) == '=' && next == '>':
		if start = s.skip(start+1, blank); !s.is(start, quote) {
			return
		}
	case next == s.at(i), s.at(i) == ':' && next == '/', s.at(i) == ':' && s.at(nameStart-1) == ':', s.at(nameStart-1) == '{' && s.at(nameStart-2) == '$':
		return // A comparison, a scope, a URL, an ARN, or a shell default.
	case s.at(i) == ':' && s.hasPrefix(start, "** "):
		start += len("**")
	}
	// NAME=value is how shells, .env files, URLs and flags write a literal.
	tight := s.at(i) == '=' && nameEnd == i && !s.is(start, blank)
	bare := tight && (!has(name, lower) || name[0] == '-' || s.oneOf(nameStart-1, "?&;"))
	if s.at(i) == '=' && nameEnd == i && !tight && !s.is(start+1, quote) && !has(name, lower) {
		return // NAME= sets nothing, and the next word is a command.
	}
	if !bare && (tight || s.at(i) == ':') && level == passwordName {
		_, startsLine := keyLine(s, nameStart, i)
		end := s.skipToWithin(s.skip(start, blank), space, start+longestName)
		bare = startsLine && (s.ends(end) || s.is(end, lineBreak)) && s.is(end-1, alnum)
	}
	sc.value(level, s.skip(start, blank), bare, s.oneOf(nameStart-1, "?&"))
}

// value checks what starts at start, quoted or not. Where bare is set, a plain word is a literal and not a variable.
func (sc *scanner) value(level secrecy, start int, bare, inQuery bool) {
	s := sc.s
	if s.ends(start) || sc.placeholders.length(s, start) > 0 {
		return
	}
	if from, to, ok := quoted(s, start); ok {
		// In `"password=" + pw + "&"` the quote closes a string.
		if inner := strings.TrimLeft(s.slice(from, to), " "); !oneOf(inner, 0, "+,);") || !has(s.slice(from, to), blank) && !strings.HasSuffix(inner, "+") {
			sc.literal(level, from, to)
		}
		return
	}
	if s.is(start, quote) && s.is(start+1, alnum) {
		start, bare = start+1, true // The text was cut short.
	}
	if level == cookieName {
		sc.valueEnd = s.skipTo(start, lineBreak|quote)
		sc.cookies(start, sc.valueEnd)
		return
	}
	token := credentialStart(s, start, unbounded)
	end := unquotedEnd(s, token, unbounded, inQuery)
	if end-token > longestName { // A short one may be read again, as in auth=login(password=…).
		sc.valueEnd = end
	}
	text := s.slice(token, end)
	if text == "" || isExpression(text, bare) || !bare && token == start && !isLiteralWord(text) ||
		token > start && !has(text, digit|upper) && len(text) < shortestToken {
		return
	}
	sc.literal(level, start, end)
}

// quoted returns the contents of the quotes that open at i, which may be escaped or have a prefix as in b"…".
func quoted(s *input, i int) (start, end int, ok bool) {
	if s.oneOf(i, "brufN@") && s.is(i+1, quote) {
		i++
	}
	start = i
	for s.at(start) == '\\' && start-i < widestPadding {
		start++
	}
	if !s.is(start, quote) {
		return 0, 0, false
	}
	start++
	mark := s.slice(i, start)
	for end = start; end < start+longestQuoted && !s.ends(end) && !s.is(end, lineBreak); end++ {
		if s.at(end) == mark[0] && s.hasPrefix(end, mark) {
			return start, end, true
		}
		if s.at(end) == '\\' && len(mark) == 1 {
			end++
		}
	}
	return 0, 0, false
}

func unquotedEnd(s *input, start, limit int, inQuery bool) int {
	end := start
	for ; end < limit && !s.ends(end) && !s.is(end, valueEnd); end++ {
		// A separator ends the value where another name=value or command follows it.
		if s.oneOf(end, "&;,|") {
			next := s.skipWithin(end+1, urlSafe|blank|dot, end+longestName)
			if inQuery && s.at(end) == '&' || s.oneOf(next, "=:") && next > end+1 || s.at(end) == ';' || s.at(end+1) == s.at(end) {
				break
			}
		}
		if s.at(end) >= 0xe2 && s.at(end) <= 0xef && end > start && !s.is(end-1, nonASCII) { // Typographic marks and CJK text.
			break
		}
	}
	// Closing brackets and a sentence's punctuation are not the value's.
	opens := strings.ContainsAny(s.slice(start, end), "([{")
	for end > start && (s.oneOf(end-1, ",.:") || !opens && s.oneOf(end-1, ")]}")) {
		end--
	}
	return end
}

// isExpression reports whether text is code that fetches a secret: a call, an index, a field or a pointer.
func isExpression(text string, bare bool) bool {
	name := skip(text, 0, word|dot)
	if bare && name > 0 && !oneOf(text, len(text)-1, "([{)]}") && at(text, name) == '(' && strings.ContainsAny(text, "!@#$%^") {
		return false // A generated key that happens to hold a bracket.
	}
	if oneOf(text, 0, "([{,") || oneOf(text, 0, "*&!-@:") && !has(text, digit) || strings.Contains(text, "::") || strings.HasSuffix(text, "-") {
		return true
	}
	if oneOf(text, name, "([{") && (!has(text[:name], digit) || has(text[:name], dot) || oneOf(text, len(text)-1, "([{)]}") || text[name] == '{') {
		return true
	}
	if name < len(text) && text[name] != '?' && text[name] != '!' || !is(text, 0, letter|underscore) || !has(text[:name], dot) {
		return false
	}
	head, _, _ := strings.Cut(text, ".")
	if bare {
		return wordList(" os process env self this settings config cfg var secrets args ").has(head)
	}
	return secrecyOf(text) != notSecret || !has(head, digit) && len(text) < 64 && is(text, len(head)+1, letter|underscore) || readsAsWords(text)
}

// isLiteralWord reports whether an unquoted word is unlikely to be a variable, a type or prose.
func isLiteralWord(text string) bool {
	if all(text, digit) {
		return len(text) >= 4
	}
	if strings.HasPrefix(strings.TrimPrefix(text, "-"), "0x") && len(text) < shortestToken {
		return false
	}
	if all(text, word) {
		stem := text[:skipBack(text, len(text), digit, len(text))]
		if wordList(" int uint float u i base sha utf token tok key pass password pwd secret arg val v x ").has(stem) && len(text)-len(stem) <= 2 {
			return false
		}
		return len(text) >= 5 && has(text, digit) && (!has(text[1:], upper|underscore) || !is(text, len(text)-1, letter) || !readsAsWords(text)) ||
			len(text) >= shortestToken && !readsAsWords(text)
	}
	return len(text) >= 5 && (has(text, digit) || strings.ContainsAny(text, "!@#$%^"))
}
