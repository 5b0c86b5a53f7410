package detect

import "strings"

// privateKey checks the PEM header whose BEGIN is at i, and returns how far it read. A key that was cut short is
// masked as far as it goes.
func (sc *scanner) privateKey(i int) int {
	s := sc.s
	header, _, closed := strings.Cut(s[i:min(len(s), i+contextBytes)], "-----")
	if !closed || !strings.HasPrefix(header, "BEGIN ") || !strings.Contains(header, "PRIVATE KEY") {
		return 0
	}
	bodyStart := i + len(header) + len("-----")
	start := skipBack(s, i, hyphen, len("-----"))
	bodyEnd := len(s)
	if n := strings.Index(s[bodyStart:], "-----"); n >= 0 {
		bodyEnd = bodyStart + n
	}
	if footer := "-----END" + header[len("BEGIN"):] + "-----"; strings.HasPrefix(s[bodyEnd:], footer) && isKeyMaterial(s[bodyStart:bodyEnd]) {
		sc.add(start, bodyEnd+len(footer), PrivateKey)
		return bodyEnd + len(footer)
	}
	end := bodyStart
	for j := bodyStart; j < bodyEnd; {
		j = skip(s, j, space)
		if at(s, j) == '\\' && oneOf(s, j+1, "nr") {
			j += len(`\n`)
			continue
		}
		lineEnd := paddingEnd(s, skip(s, j, alnum|base64Sign))
		if rest := s[j:]; strings.HasPrefix(rest, "Proc-Type:") || strings.HasPrefix(rest, "DEK-Info:") {
			j = skipTo(s[:bodyEnd], j, lineBreak)
			continue
		}
		if lineEnd-j < 16 && (lineEnd == j || end == bodyStart || lineEnd < len(s) && !is(s, lineEnd, lineBreak|dot|quote)) {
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
