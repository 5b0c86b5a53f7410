package detect

import "strings"

const longestURLUser = 256

// statedPassword checks what follows the word "password", which ends at i, in a sentence, an XML element or SQL.
func (sc *scanner) statedPassword(i int) {
	s := sc.s
	if i < sc.valueEnd || s.at(i-len("password")-1) == ':' && s.at(i) == ' ' {
		return
	}
	if s.at(i) == '>' {
		if end := s.skipTo(i+1, valueEnd); s.hasPrefix(end, "</") {
			sc.literal(passwordName, i+1, end)
		}
		return
	}
	for _, verb := range [...]string{" is: ", " is ", " was ", " to ", " "} {
		if !s.hasPrefixFold(i, verb) {
			continue
		}
		start := i + len(verb)
		if from, to, ok := quoted(s, start); ok {
			if text := s.slice(from, to); !has(text, blank) && (isLiteralWord(text) || s.at(start) != '`' && (verb[1:] == "is " || s.at(i-1) == 'D')) {
				sc.literal(passwordName, from, to)
			}
		} else if text := s.slice(start, s.skipWithin(start, word, start+longestName)); verb != " " || len(text) >= 6 && has(text, digit) && has(text, lower) {
			end := unquotedEnd(s, start, start+longestName, false)
			if text = s.slice(start, end); text != "" && has(text, digit) && isLiteralWord(text) && !isExpression(text, false) && !has(text, hyphen) {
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
	for s.is(end, tokenish|dot) || s.oneOf(end, "~|%") && end > start {
		end++
	}
	end = paddingEnd(s, s.skipBack(end, dot, end-start))
	if text := s.slice(start, end); len(text) >= 8 && maybeSecret.fits(text) && (!has(text, hyphen|base64Sign) || len(text) >= 16 || !readsAsWords(text)) {
		sc.add(start, end, BearerToken)
	}
}

// flag checks a command-line option at i whose value is the next word: --password x, curl's -u user:x, mysql's -px.
func (sc *scanner) flag(i int) {
	s := sc.s
	if i < sc.valueEnd {
		return
	}
	end := s.skipWithin(i, urlSafe, i+longestName)
	name, start := s.slice(i, end), end+1
	switch {
	case strings.HasPrefix(name, "-p"):
		command := s.slice(i-2*contextBytes, i)
		command = command[strings.LastIndexAny(command, "\n;|&")+1:]
		if name != "-p" && (strings.Contains(command, "mysql ") || strings.Contains(command, "mysqldump ")) {
			sc.value(passwordName, i+len("-p"), true, false)
		} else if name == "-p" && (strings.HasSuffix(command, "sshpass ") || strings.Contains(command, "docker login ")) {
			sc.value(passwordName, s.skip(end, blank), true, false)
		}
	case s.at(end) != ' ':
	case name == "-u" || name == "--user":
		if s.is(start, quote) {
			start++
		}
		pair := s.slice(start, s.skipToWithin(start, valueEnd, start+longestURLUser))
		if user, password, _ := strings.Cut(pair, ":"); !isStandIn(password) && strings.Contains(s.slice(i-longestURLUser, i), "curl ") {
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
	if s.at(colon+1) != '/' || s.at(colon+2) != '/' {
		return
	}
	start := colon + len("://")
	separator, atSign := 0, 0
authority:
	for i := start; !s.ends(i) && !s.is(i, valueEnd) && s.at(i) != '/'; i++ {
		switch {
		case s.at(i) == ':' && separator == 0:
			separator = i
		case s.at(i) == '@':
			atSign = i
		case s.oneOf(i, "?#,") && (separator == 0 || i-start > longestURLUser || atSign > separator && has(s.slice(atSign, i), dot) || all(s.slice(separator+1, i), digit)):
			break authority
		}
	}
	if separator > 0 && atSign > separator && !isStandIn(s.slice(separator+1, atSign)) {
		sc.add(separator+1, atSign, URLPassword)
	}
}
