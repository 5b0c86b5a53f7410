package detect

import "strings"

// privateKey checks the PEM header whose BEGIN is at i, and returns how far it read. A key that was cut short is
// masked as far as it goes.
func (sc *scanner) privateKey(i int) int {
	s := sc.s
	if !s.hasPrefix(i, "BEGIN ") {
		return 0
	}
	headerEnd, closed := s.index(i, "-----", i+contextBytes)
	header := s.slice(i, headerEnd)
	if !closed || !strings.Contains(header, "PRIVATE KEY") {
		return 0
	}
	bodyStart := i + len(header) + len("-----")
	start := s.skipBack(i, hyphen, len("-----"))
	bodyEnd, _ := s.index(bodyStart, "-----", unbounded)
	if footer := "-----END" + header[len("BEGIN"):] + "-----"; s.hasPrefix(bodyEnd, footer) && isKeyMaterial(s.slice(bodyStart, bodyEnd)) {
		sc.add(start, bodyEnd+len(footer), PrivateKey)
		return bodyEnd + len(footer)
	}
	end := bodyStart
	for j := bodyStart; j < bodyEnd; {
		j = s.skip(j, space)
		if s.at(j) == '\\' && s.oneOf(j+1, "nr") {
			j += len(`\n`)
			continue
		}
		lineEnd := paddingEnd(s, s.skip(j, alnum|base64Sign))
		if s.hasPrefix(j, "Proc-Type:") || s.hasPrefix(j, "DEK-Info:") {
			j = s.skipToWithin(j, lineBreak, bodyEnd)
			continue
		}
		if lineEnd-j < 16 && (lineEnd == j || end == bodyStart || !s.ends(lineEnd) && !s.is(lineEnd, lineBreak|dot|quote)) {
			break
		}
		end, j = lineEnd, lineEnd
	}
	if end > bodyStart {
		sc.add(start, end, PrivateKey)
	}
	return end
}

// isKeyMaterial tells what lies between a header and a footer from code that only mentions the two.
func isKeyMaterial(body string) bool {
	if has(body, alnum) && isBase64(strings.Join(strings.Fields(body), "")) {
		return true
	}
	for i := 0; i < len(body); i++ {
		end := skip(body, i, alnum|base64Sign)
		if end-i >= 40 {
			return true
		}
		i = end
	}
	return false
}
