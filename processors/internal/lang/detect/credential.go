package detect

import "strings"

const longestURLUser = 256

// statedPassword checks what follows the word "password", which ends at i, in a sentence, an XML element or SQL.
func (sc *scanner) statedPassword(i int) {
	s := sc.s
	if i < sc.valueEnd || at(s, i-len("password")-1) == ':' && at(s, i) == ' ' {
		return
	}
	if at(s, i) == '>' {
		if end := skipTo(s, i+1, valueEnd); strings.HasPrefix(s[end:], "</") {
			sc.literal(passwordName, i+1, end)
		}
		return
	}
	for _, verb := range [...]string{" is: ", " is ", " was ", " to ", " "} {
		if !hasPrefixFold(s[i:], verb) {
			continue
		}
		start := i + len(verb)
		if from, to, ok := quoted(s, start); ok {
			if text := s[from:to]; !has(text, blank) && (isLiteralWord(text) || s[start] != '`' && (verb[1:] == "is " || s[i-1] == 'D')) {
				sc.literal(passwordName, from, to)
			}
		} else if text := s[start:skip(s[:min(len(s), start+longestName)], start, word)]; verb != " " || len(text) >= 6 && has(text, digit) && has(text, lower) {
			end := unquotedEnd(s[:min(len(s), start+longestName)], start, false)
			if text = s[start:end]; text != "" && has(text, digit) && isLiteralWord(text) && !isExpression(text, false) && !has(text, hyphen) {
				sc.literal(passwordName, start, end)
			}
		}
		return
	}
}

// bearer checks the word that starts at start, after "Bearer ".
func (sc *scanner) bearer(start int) {
	s := sc.s
	end := start
	for is(s, end, tokenish|dot) || oneOf(s, end, "~|%") && end > start {
		end++
	}
	end = paddingEnd(s, skipBack(s, end, dot, end-start))
	if text := s[start:end]; len(text) >= 8 && maybeSecret.fits(text) && (!has(text, hyphen|base64Sign) || len(text) >= 16 || !readsAsWords(text)) {
		sc.add(start, end, BearerToken)
	}
}

// flag checks a command-line option at i whose value is the next word: --password x, curl's -u user:x, mysql's -px.
func (sc *scanner) flag(i int) {
	s := sc.s
	if i < sc.valueEnd {
		return
	}
	end := skip(s[:min(len(s), i+longestName)], i, urlSafe)
	name, start := s[i:end], end+1
	switch {
	case strings.HasPrefix(name, "-p"):
		command := s[max(0, i-2*contextBytes):i]
		command = command[strings.LastIndexAny(command, "\n;|&")+1:]
		if name != "-p" && (strings.Contains(command, "mysql ") || strings.Contains(command, "mysqldump ")) {
			sc.value(passwordName, i+len("-p"), true, false)
		} else if name == "-p" && (strings.HasSuffix(command, "sshpass ") || strings.Contains(command, "docker login ")) {
			sc.value(passwordName, skip(s, end, blank), true, false)
		}
	case at(s, end) != ' ':
	case name == "-u" || name == "--user":
		if is(s, start, quote) {
			start++
		}
		pair := s[start:skipTo(s[:min(len(s), start+longestURLUser)], start, valueEnd)]
		if user, password, _ := strings.Cut(pair, ":"); !isStandIn(password) && strings.Contains(s[max(0, i-longestURLUser):i], "curl ") {
			sc.add(start+len(user)+1, start+len(pair), URLPassword)
		}
	default:
		if level := secrecyOf(name); level != notSecret {
			sc.value(level, start, false, false)
		}
	}
}

// urlPassword checks the authority of a URL whose scheme ends at colon.
func (sc *scanner) urlPassword(colon int) {
	s := sc.s
	if at(s, colon+1) != '/' || at(s, colon+2) != '/' {
		return
	}
	start := colon + len("://")
	separator, atSign := 0, 0
	for i := start; i < len(s) && !is(s, i, valueEnd) && s[i] != '/'; i++ {
		switch {
		case s[i] == ':' && separator == 0:
			separator = i
		case s[i] == '@':
			atSign = i
		case oneOf(s, i, "?#,") && (separator == 0 || i-start > longestURLUser || atSign > separator && has(s[atSign:i], dot) || all(s[separator+1:i], digit)):
			i = len(s)
		}
	}
	if separator > 0 && atSign > separator && !isStandIn(s[separator+1:atSign]) {
		sc.add(separator+1, atSign, URLPassword)
	}
}
