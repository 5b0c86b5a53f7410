package detect

import "strings"

// pairedValue checks the value after the separator at i, whose own name is "value". What it is stands beside it, as
// in `name: DB_PASSWORD` or `key="ApiSecret"`.
func (sc *scanner) pairedValue(nameStart, i int) {
	s := sc.s
	l, begin, found := lineOf(s, i)
	startsLine := found && l.start == nameStart
	opensItem, from := startsLine && l.opensItem(s), nameStart
	if found && !opensItem && s.skipWithin(l.start, quote, l.start+1) == nameStart {
		from = begin
	}
	label, bare := labelBefore(s, from)
	start := s.skip(i+1, blank)
	if opensItem {
		label, bare = "", true
		if next, ok := l.next(s); ok && next.indent == l.indent {
			label = labelAt(s, next.start)
		}
	} else if label == "" {
		label = labelAfter(s, start)
	}
	level := secrecyOf(label)
	if level == notSecret || sc.blockValue(nameStart, i) {
		return
	}
	sc.value(level, start, startsLine && bare, false)
	if startsLine && l.signed && s.at(l.start-l.indent) == '-' { // In a diff, the new value follows the old.
		if next, ok := l.next(s); ok && next.indent == l.indent && s.hasPrefix(next.start, "value:") {
			sc.value(level, s.skip(next.start+len("value:"), blank), bare, false)
		}
	}
}

func isLabelKey(key string) bool { return wordList(" name key parameterkey ").has(key) }

// labelBefore returns the value of the name or key that ends just before i, and whether it is written as YAML would.
func labelBefore(s *input, i int) (label string, bare bool) {
	end := s.skipBack(i, space|quote, widestPadding)
	if s.at(end-1) == ',' {
		end = s.skipBack(end-1, quote, 1)
	}
	start := s.skipBack(end, dotted, longestName)
	separator := s.skipBack(start, blank|quote, 4) - 1
	if !s.oneOf(separator, ":=") {
		return "", false
	}
	keyEnd := s.skipBack(separator, blank|quote, 2)
	if key := s.slice(s.skipBack(keyEnd, letter, len("ParameterKey")), keyEnd); !isLabelKey(key) && !hasSuffixFold(key, "name") {
		return "", false
	}
	return s.slice(start, end), s.at(end) != ',' && !s.is(end, quote)
}

// labelAfter returns the value of a name or key that follows the quoted value at i, in the same tag or braces.
func labelAfter(s *input, i int) string {
	_, end, ok := quoted(s, i)
	if !ok {
		return ""
	}
	if end = s.skip(end+1, blank); s.at(end) == ',' {
		end = flowGap(s, end)
	}
	return labelAt(s, end)
}

// labelAt returns the value of the name or key at i.
func labelAt(s *input, i int) string {
	i = s.skipWithin(i, quote, i+1)
	end := s.skipWithin(i, letter, i+longestName)
	if !isLabelKey(s.slice(i, end)) {
		return ""
	}
	if end = s.skip(end, quote|blank); !s.oneOf(end, ":=") {
		return ""
	}
	start := s.skip(end+1, quote|blank)
	end = s.skipWithin(start, dotted, start+longestName)
	if !s.is(end, quote) && !endsLine(s, end) {
		return ""
	}
	return s.slice(start, end)
}

// elementText checks the text of an element such as <property name="password">, whose attribute's value opens at i.
// Captions and comments are written so too, and so the text must be unlike a word.
func (sc *scanner) elementText(i int) {
	s := sc.s
	label := quotedWord(s, i)
	level, start := secrecyOf(label), i+len(label)+len(`"">`)
	if level == notSecret || s.at(start-1) != '>' {
		return
	}
	end := s.skipToWithin(start, valueEnd, start+longestQuoted)
	if text := s.slice(start, end); s.hasPrefix(end, "</") && isLiteralWord(text) && !strings.HasPrefix(text, "@string/") {
		sc.literal(level, start, end)
	}
}

// setter checks a call such as define('DB_PASSWORD', '…'), whose first quote is at i.
func (sc *scanner) setter(i int) {
	const setters wordList = " define setenv putenv getenv setproperty "
	s := sc.s
	if !setters.has(s.slice(s.skipBack(i-1, letter, len("setproperty")), i-1)) {
		return
	}
	end := s.skipWithin(i+1, dotted, i+longestName)
	if level := secrecyOf(s.slice(i+1, end)); level != notSecret && s.at(end) == s.at(i) && s.at(end+1) == ',' {
		if from, to, ok := quoted(s, s.skipWithin(end+2, blank, end+widestPadding)); ok {
			sc.literal(level, from, to)
		}
	}
}
