package detect

import "strings"

// line is a line of YAML that is not blank.
type line struct {
	start, end int // of its text, without the indent
	indent     int
}

// nextLine returns the first line after the one that holds i.
func nextLine(s *input, i int) (l line, found bool) {
	end := s.skipTo(i, lineBreak)
	if l.start = s.skip(end, space); s.ends(l.start) {
		return l, false
	}
	l.indent = l.start - s.skipBack(l.start, blank, l.start-end)
	l.end = s.skipTo(l.start, lineBreak)
	l.end = s.skipBack(l.end, blank, l.end-l.start)
	return l, true
}

// column returns how far the key at i is indented, if nothing but a list's dash comes before it in its line.
func column(s *input, i int) (indent int, startsLine bool) {
	start := s.skipBack(i, blank|hyphen, widestPadding)
	return i - start, start == 0 || s.is(start-1, lineBreak)
}

// endsLine reports whether nothing but a comment follows i in its line.
func endsLine(s *input, i int) bool {
	i = s.skip(i, blank)
	return s.ends(i) || s.is(i, lineBreak) || s.at(i) == '#'
}

// block returns the bounds of the lines after i that are indented further than indent. Without any, both are i.
func block(s *input, i, indent int) (start, end int) {
	start, end = i, i
	for l, ok := nextLine(s, i); ok && l.indent > indent; l, ok = nextLine(s, end) {
		if end == i {
			start = l.start
		}
		end = l.end
	}
	return start, end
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
	indent, startsLine := column(s, s.skipBack(nameStart, dotted, longestName))
	if startsLine {
		start, end := block(s, colon, indent)
		if value := s.slice(start, end); !isStandIn(value) && !isSentence(value) {
			sc.add(start, end, NamedSecret)
		}
	}
	return startsLine
}

// kubernetesSecret masks the values of a Secret, from its key data, stringData or kind. Each reads forward only, so the
// first of them to come finds the others.
func (sc *scanner) kubernetesSecret(nameStart, colon int) {
	s := sc.s
	indent, startsLine := column(s, nameStart)
	if !startsLine || s.at(colon) != ':' {
		return
	}
	if s.at(nameStart) == 'k' {
		if isSecretKind(s, colon) {
			sc.dataAfter(colon, indent)
		}
		return
	}
	if !endsLine(s, colon+1) {
		return
	}
	// In the order that kubectl prints, only "immutable" comes between.
	_, end := block(s, colon, indent)
	l, ok := nextLine(s, end)
	if ok && s.hasPrefix(l.start, "immutable:") {
		l, ok = nextLine(s, l.end)
	}
	if ok && l.indent == indent && s.hasPrefix(l.start, "kind:") && isSecretKind(s, l.start+len("kind")) {
		sc.secretValues(colon, indent)
	}
}

func isSecretKind(s *input, colon int) bool {
	start := s.skip(colon+1, blank|quote)
	return s.hasPrefix(start, "Secret") && endsLine(s, s.skip(start+len("Secret"), quote))
}

// dataAfter goes through the rest of a Secret, whose keys stand at indent.
func (sc *scanner) dataAfter(i, indent int) {
	s := sc.s
	for l, ok := nextLine(s, i); ok; l, ok = nextLine(s, l.end) {
		colon := s.skip(l.start, letter)
		switch key := s.slice(l.start, colon); {
		case l.indent > indent || s.oneOf(l.start, "#{"): // A comment, or a template's directive.
		case l.indent < indent || s.at(colon) != ':' || key == "kind":
			return
		case key == "data" || key == "stringData":
			sc.secretValues(colon, indent)
		}
	}
}

// secretValues masks the value of each key in the mapping that starts after colon.
func (sc *scanner) secretValues(colon, indent int) {
	s := sc.s
	for l, ok := nextLine(s, colon); ok && l.indent > indent; l, ok = nextLine(s, l.end) {
		keyEnd := s.skip(l.start, dotted|quote)
		if s.at(keyEnd) != ':' {
			continue
		}
		start, end := s.skip(keyEnd+1, blank), l.end
		if opensBlock(s, start) || endsLine(s, start) {
			start, end = block(s, start, l.indent)
			l.end = max(l.end, end)
		} else if from, to, isQuoted := quoted(s, start); isQuoted {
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
