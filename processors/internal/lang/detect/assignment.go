package detect

import "strings"

const (
	widestPadding = 40
	longestQuoted = 4096
)

// memberValue checks a whole JSON value against the name of its member.
func (sc *scanner) memberValue() {
	if level := secrecyOf(sc.name); level != notSecret {
		sc.literal(level, 0, len(sc.s))
	}
}

// literal checks a value whose bounds are known.
func (sc *scanner) literal(level secrecy, start, end int) {
	s := sc.s[:end]
	if level == cookieName && !strings.Contains(s[start:], "=") {
		level = maybeSecret
	} else if level == cookieName {
		sc.cookies(start, end)
		return
	}
	if token := credentialStart(s, start); token > start {
		if !isStandIn(s[token:]) && (level == authorization || !has(s[token:], space)) {
			sc.add(token, end, BearerToken)
		}
	} else if level.fits(s[start:]) {
		sc.add(start, end, NamedSecret)
	}
}

// credentialStart passes over an HTTP authentication scheme at i.
func credentialStart(s string, i int) int {
	const schemes wordList = " bearer basic token apikey api-key key bot oauth negotiate ntlm ssws dpop "
	end := skip(s[:min(len(s), i+len("negotiate"))], i, letter|hyphen)
	if at(s, end) == ' ' && schemes.has(s[i:end]) {
		return skip(s, end, blank)
	}
	return i
}

// cookies masks the values in a Cookie header that are long enough to be a session's.
func (sc *scanner) cookies(start, end int) {
	for pair := range strings.SplitSeq(sc.s[start:end], ";") {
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
	nameEnd := skipBack(s, i, blank, widestPadding)
	if at(s, nameEnd-1) == ']' && is(s, nameEnd-2, quote) {
		nameEnd--
	}
	if is(s, nameEnd-1, quote) {
		for nameEnd--; at(s, nameEnd-1) == '\\' && i-nameEnd < widestPadding; {
			nameEnd--
		}
	} else if at(s, nameEnd-1) == '*' && at(s, nameEnd-2) == '*' {
		nameEnd -= len("**")
	}
	if !mayEndSecretName(s, nameEnd) {
		return
	}
	nameStart := skipBack(s, nameEnd, urlSafe, longestName)
	name := s[nameStart:nameEnd]
	level := secrecyOf(name)
	if name == "sig" && oneOf(s, nameStart-1, "?&") || name == "X-Amz-Signature" || name == "PASS" && s[i] == '=' { // Signed URLs, and scripts.
		level = maybeSecret
	}
	if level == notSecret {
		return
	}
	start := i + 1
	switch next := at(s, start); {
	case s[i] == ':' && next == '=', s[i] == '=' && next == '>':
		if start = skip(s, start+1, blank); !is(s, start, quote) {
			return
		}
	case next == s[i], s[i] == ':' && next == '/', s[i] == ':' && at(s, nameStart-1) == ':', at(s, nameStart-1) == '{' && at(s, nameStart-2) == '$':
		return // A comparison, a scope, a URL, an ARN, or a shell default.
	case s[i] == ':' && strings.HasPrefix(s[start:], "** "):
		start += len("**")
	}
	// NAME=value is how shells, .env files, URLs and flags write a literal.
	tight := s[i] == '=' && nameEnd == i && !is(s, start, blank)
	bare := tight && (!has(name, lower) || name[0] == '-' || oneOf(s, nameStart-1, "?&;"))
	if s[i] == '=' && nameEnd == i && !tight && !is(s, start+1, quote) && !has(name, lower) {
		return // NAME= sets nothing, and the next word is a command.
	}
	if !bare && (tight || s[i] == ':') && level == passwordName {
		line := skipBack(s, skipBack(s, nameStart, urlSafe|dot, longestName), blank|hyphen, widestPadding)
		end := skipTo(s[:min(len(s), start+longestName)], skip(s, start, blank), space)
		bare = (line == 0 || is(s, line-1, lineBreak)) && (end == len(s) || is(s, end, lineBreak)) && is(s, end-1, alnum)
	}
	sc.value(level, skip(s, start, blank), bare, oneOf(s, nameStart-1, "?&"))
}

// value checks what starts at start, quoted or not. Where bare is set, a plain word is a literal and not a variable.
func (sc *scanner) value(level secrecy, start int, bare, inQuery bool) {
	s := sc.s
	if start >= len(s) || sc.placeholders.length(s, start) > 0 {
		return
	}
	if from, to, ok := quoted(s, start); ok {
		// In `"password=" + pw + "&"` the quote closes a string.
		if inner := strings.TrimLeft(s[from:to], " "); !oneOf(inner, 0, "+,);") || !has(s[from:to], blank) && !strings.HasSuffix(inner, "+") {
			sc.literal(level, from, to)
		}
		return
	}
	if is(s, start, quote) && is(s, start+1, alnum) {
		start, bare = start+1, true // The text was cut short.
	}
	if level == cookieName {
		sc.valueEnd = skipTo(s, start, lineBreak|quote)
		sc.cookies(start, sc.valueEnd)
		return
	}
	token := credentialStart(s, start)
	end := unquotedEnd(s, token, inQuery)
	if end-token > longestName { // A short one may be read again, as in auth=login(password=…).
		sc.valueEnd = end
	}
	text := s[token:end]
	if text == "" || isExpression(text, bare) || !bare && token == start && !isLiteralWord(text) ||
		token > start && !has(text, digit|upper) && len(text) < shortestToken {
		return
	}
	sc.literal(level, start, end)
}

// quoted returns the contents of the quotes that open at i, which may be escaped or have a prefix as in b"…".
func quoted(s string, i int) (start, end int, ok bool) {
	if oneOf(s, i, "brufN@") && is(s, i+1, quote) {
		i++
	}
	start = i
	for at(s, start) == '\\' && start-i < widestPadding {
		start++
	}
	if !is(s, start, quote) {
		return 0, 0, false
	}
	start++
	mark := s[i:start]
	for end = start; end < min(len(s), start+longestQuoted) && !is(s, end, lineBreak); end++ {
		if s[end] == mark[0] && strings.HasPrefix(s[end:], mark) {
			return start, end, true
		}
		if s[end] == '\\' && len(mark) == 1 {
			end++
		}
	}
	return 0, 0, false
}

func unquotedEnd(s string, start int, inQuery bool) int {
	end := start
	for ; end < len(s) && !is(s, end, valueEnd); end++ {
		// A separator ends the value where another name=value or command follows it.
		if oneOf(s, end, "&;,|") {
			next := skip(s[:min(len(s), end+longestName)], end+1, urlSafe|blank|dot)
			if inQuery && s[end] == '&' || oneOf(s, next, "=:") && next > end+1 || s[end] == ';' || at(s, end+1) == s[end] {
				break
			}
		}
		if s[end] >= 0xe2 && s[end] <= 0xef && end > start && !is(s, end-1, nonASCII) { // Typographic marks and CJK text.
			break
		}
	}
	// Closing brackets and a sentence's punctuation are not the value's.
	opens := strings.ContainsAny(s[start:end], "([{")
	for end > start && (oneOf(s, end-1, ",.:") || !opens && oneOf(s, end-1, ")]}")) {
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
