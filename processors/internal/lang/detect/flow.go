package detect

import "github.com/hookrail/hookrail/processors/internal/lang/detect/gutter"

// These read mappings in braces within a text: JSON that has other text around it, and YAML's flow style.

// deepestFlow bounds the nesting that is passed over, and so how often a stretch can be read.
const deepestFlow = 12

// flowGap passes over the space, commas and gutters at i.
func flowGap(s *input, i int) int {
	for s.is(i, space) || s.at(i) == ',' {
		if i++; s.at(i-1) == '\n' {
			if i += gutter.Width(s.slice(i, s.skipToWithin(i, lineBreak, i+gutter.Widest))); s.oneOf(i, "+-") {
				i++
			}
		}
	}
	return i
}

// flowKey reads the next key after i, and returns where its value starts. At the mapping's end, key is empty.
func flowKey(s *input, i int) (key string, value int) {
	i = flowGap(s, i)
	start := s.skipWithin(i, quote, i+1)
	end := s.skip(start, dotted)
	colon := s.skip(end, quote|blank)
	if end == start || s.at(colon) != ':' {
		return "", i
	}
	return s.slice(start, end), s.skip(colon+1, blank)
}

// flowEnd returns the end of the value at i, or i if it is cut short or nested more than depth levels.
func flowEnd(s *input, i, depth int) int {
	for end, open := i, 0; !s.ends(end); end++ {
		switch b := s.at(end); {
		case b == '"' || b == '\'':
			for end++; s.at(end) != b; end++ {
				if s.ends(end) || s.is(end, lineBreak) {
					return i
				} else if s.at(end) == '\\' {
					end++
				}
			}
			if open == 0 {
				return end + 1
			}
		case b == '{' || b == '[':
			if open++; open > depth {
				return i
			}
		case open == 0 && inSet(b, ",}] \r\n"):
			return end
		case b == '}' || b == ']':
			if open--; open == 0 {
				return end + 1
			}
		}
	}
	return i
}

// jsonSecret is kubernetesSecret for a key in quotes.
func (sc *scanner) jsonSecret(isKind bool, colon int) {
	s := sc.s
	value := s.skip(colon+1, blank)
	if isKind {
		if kind := quotedWord(s, value); kind == "Secret" || kind == "SecretList" {
			sc.flowDataAfter(value+len(kind)+len(`""`), kind == "SecretList")
		}
		return
	}
	if s.at(value) != '{' {
		return
	}
	key, next := flowKey(s, flowEnd(s, value, 1))
	if key == "immutable" {
		key, next = flowKey(s, flowEnd(s, next, 0))
	}
	if key == "kind" && quotedWord(s, next) == "Secret" {
		sc.flowValues(value, false)
	}
}

// flowDataAfter goes through the rest of a Secret, or of a list of them.
func (sc *scanner) flowDataAfter(i int, isList bool) {
	s := sc.s
	for key, value := flowKey(s, i); key != "" && key != "kind"; key, value = flowKey(s, flowEnd(s, value, deepestFlow)) {
		if key == "data" || key == "stringData" {
			sc.flowValues(value, false)
		}
		if isList && key == "items" && s.at(value) == '[' {
			for item, last := flowGap(s, value+1), 0; item > last && s.at(item) == '{'; item, last = flowGap(s, flowEnd(s, item, deepestFlow)), item {
				sc.flowDataAfter(item+1, false)
			}
		}
	}
}

// flowValues masks the values of the mapping that opens at i. Unless bare is set, a word with no quotes is a variable.
func (sc *scanner) flowValues(i int, bare bool) {
	s := sc.s
	if s.at(i) != '{' {
		return
	}
	for key, start := flowKey(s, i+1); key != ""; key, start = flowKey(s, i) {
		if i = flowEnd(s, start, 0); i == start {
			return
		}
		end, isQuoted := i, s.oneOf(start, `"'`)
		if isQuoted {
			start, end = start+1, end-1
		}
		if (bare || isQuoted) && !isTemplate(s.slice(start, end)) {
			sc.add(start, end, NamedSecret)
		}
	}
}

// quotedWord returns the name that stands alone in the quotes that open at i, if there is one.
func quotedWord(s *input, i int) string {
	if s.is(i, quote) {
		if end := s.skipWithin(i+1, dotted, i+longestName); s.at(end) == s.at(i) {
			return s.slice(i+1, end)
		}
	}
	return ""
}
