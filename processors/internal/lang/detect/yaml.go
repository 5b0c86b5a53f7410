package detect

import (
	"strings"

	"github.com/hookrail/hookrail/processors/internal/lang/detect/gutter"
)

// line is a line of YAML that is not blank.
type line struct {
	start, end int // of its text, without the gutter and the indent
	indent     int
	// The lines of one block are alike in these: they have numbers, or the signs of a diff.
	numbered, signed bool
}

// next returns the first line after l.
func (l line) next(s *input) (_ line, found bool) {
	for {
		margin := s.skip(s.skipTo(l.end, lineBreak), lineBreak)
		if s.ends(margin) {
			return l, false
		}
		l.end = s.skipTo(margin, lineBreak)
		if l.numbered {
			width := gutter.Width(s.slice(margin, l.end))
			if margin += width; width == 0 {
				return l, false
			}
		}
		if l.start = margin; l.signed && s.oneOf(margin, "+-") {
			l.start++
		}
		if l.start = s.skip(l.start, blank); l.start < l.end {
			l.indent, l.end = l.start-margin, s.skipBack(l.end, blank, l.end-l.start)
			return l, true
		}
	}
}

// lineOf returns the line that holds colon, as far as that, and where its gutter begins. A list's dash counts as indent.
func lineOf(s *input, colon int) (l line, begin int, found bool) {
	for begin = colon; begin > 0 && !s.is(begin-1, lineBreak); begin-- {
		if colon-begin == gutter.Widest {
			return l, 0, false
		}
	}
	margin := begin + gutter.Width(s.slice(begin, colon))
	l = line{start: margin, end: colon, numbered: margin > begin, signed: s.at(margin) == '+'}
	if l.signed {
		l.start++
	}
	l.start = s.skip(l.start, blank|hyphen)
	l.indent = l.start - margin
	// Only a diff's column of signs makes an indent odd, which tells its minus from a list's dash.
	l.signed = l.signed || l.indent%2 == 1
	return l, begin, true
}

// keyLine is lineOf, if the name is the end of a key that starts its line.
func keyLine(s *input, nameStart, colon int) (l line, found bool) {
	l, _, found = lineOf(s, colon)
	return l, found && all(s.slice(l.start, nameStart), dotted)
}

// opensItem reports whether a list's dash comes before l, which is from lineOf.
func (l line) opensItem(s *input) bool {
	lead := s.slice(l.start-l.indent, l.start)
	if l.signed && lead != "" {
		lead = lead[1:]
	}
	return has(lead, hyphen)
}

// endsLine reports whether nothing but a comment follows i in its line.
func endsLine(s *input, i int) bool {
	i = s.skip(i, blank)
	return s.ends(i) || s.is(i, lineBreak) || s.at(i) == '#'
}

// block returns the bounds of the lines after key that are indented further. Without any, both are the key's end.
func block(s *input, key line) (start, end int) {
	start, end = key.end, key.end
	for l, ok := key.next(s); ok && l.indent > key.indent; l, ok = l.next(s) {
		if end == key.end {
			start = l.start
		}
		end = l.end
	}
	return start, end
}

// addBlock masks a block's text. Gutters stay, so with them each line is a value of its own.
func (sc *scanner) addBlock(key line, start, end int) {
	if !key.numbered && !key.signed {
		sc.add(start, end, NamedSecret)
		return
	}
	for l, ok := key.next(sc.s); ok && l.end <= end; l, ok = l.next(sc.s) {
		sc.add(l.start, l.end, NamedSecret)
	}
}

// opensBlock reports whether a block scalar's header, such as | or >-, stands at i.
func opensBlock(s *input, i int) bool {
	if !s.oneOf(i, "|>") {
		return false
	}
	return endsLine(s, s.skipWithin(i+1, hyphen|base64Sign|digit, i+len("|2-")))
}

// blockValue masks the block scalar that follows the colon after a secret's name, and reports whether there is one.
func (sc *scanner) blockValue(nameStart, colon int) bool {
	s := sc.s
	if s.at(colon) != ':' || !opensBlock(s, s.skip(colon+1, blank)) {
		return false
	}
	key, startsLine := keyLine(s, nameStart, colon)
	if startsLine {
		start, end := block(s, key)
		if value := s.slice(start, end); !isStandIn(value) && !isSentence(value) {
			sc.addBlock(key, start, end)
		}
	}
	return startsLine
}

// kubernetesSecret masks the values of a Secret, from its key data, stringData or kind. Each reads forward only, so the
// first of them to come finds the others.
func (sc *scanner) kubernetesSecret(nameStart, colon int) {
	s := sc.s
	if s.at(colon) != ':' {
		return
	}
	isKind := s.at(nameStart) == 'k'
	if s.is(nameStart-1, quote) {
		sc.jsonSecret(isKind, colon)
		return
	}
	key, _, found := lineOf(s, colon)
	if !found || key.start != nameStart {
		return
	}
	if isKind {
		if isSecretKind(s, colon) {
			sc.dataAfter(key)
		}
		return
	}
	if !endsLine(s, colon+1) && s.at(s.skip(colon+1, blank)) != '{' {
		return
	}
	// In the order that kubectl prints, only "immutable" comes between.
	l := key
	_, l.end = block(s, key)
	l, ok := l.next(s)
	if ok && s.hasPrefix(l.start, "immutable:") {
		l, ok = l.next(s)
	}
	if ok && l.indent == key.indent && s.hasPrefix(l.start, "kind:") && isSecretKind(s, l.start+len("kind")) {
		sc.secretValues(key, colon)
	}
}

func isSecretKind(s *input, colon int) bool {
	start := s.skip(colon+1, blank|quote)
	return s.hasPrefix(start, "Secret") && endsLine(s, s.skip(start+len("Secret"), quote))
}

// dataAfter goes through the rest of a Secret, from the line of its kind.
func (sc *scanner) dataAfter(kind line) {
	s, indent := sc.s, kind.indent
	for l, ok := kind.next(s); ok; l, ok = l.next(s) {
		colon := s.skip(l.start, letter)
		switch key := s.slice(l.start, colon); {
		case l.indent > indent || s.oneOf(l.start, "#{"): // A comment, or a template's directive.
		case l.indent < indent || s.at(colon) != ':' || key == "kind":
			return
		case key == "data" || key == "stringData":
			sc.secretValues(l, colon)
		}
	}
}

// secretValues masks the value of each key in the mapping that starts after colon.
func (sc *scanner) secretValues(data line, colon int) {
	s := sc.s
	if open := s.skip(colon+1, blank); s.at(open) == '{' && s.at(open+1) != '{' {
		sc.flowValues(open, true)
		return
	}
	for l, ok := data.next(s); ok && l.indent > data.indent; l, ok = l.next(s) {
		keyEnd := s.skip(l.start, dotted|quote)
		if s.at(keyEnd) != ':' {
			continue
		}
		start, end := s.skip(keyEnd+1, blank), l.end
		if opensBlock(s, start) || endsLine(s, start) {
			if start, end = block(s, l); !isTemplate(s.slice(start, end)) {
				sc.addBlock(l, start, end)
			}
			l.end = end
			continue
		}
		if from, to, isQuoted := quoted(s, start); isQuoted {
			start, end = from, to
		} else {
			value, _, _ := strings.Cut(s.slice(start, end), " #")
			end = start + len(strings.TrimSpace(value))
		}
		if !isTemplate(s.slice(start, end)) {
			sc.add(start, end, NamedSecret)
		}
	}
}

// isTemplate reports whether a Secret's value is still to be filled in. Any other is a secret, even "true" or JSON.
func isTemplate(value string) bool {
	return value == "" || (strings.HasPrefix(value, "{{") || oneOf(value, 0, "$<")) && isStandIn(value)
}
