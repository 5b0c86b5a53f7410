package detect

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// The limits of RFC 5321.
const (
	longestLocalPart = 64
	longestDomain    = 255
)

// fileEndings follow an @ in file names, systemd units and code. The few that are also top-level domains are
// next to unused for mail.
const fileEndings wordList = " png jpg jpeg gif svg webp avif ico bmp tiff pdf js mjs cjs jsx ts tsx css scss json yaml yml toml" +
	" html htm xml txt md go rb java lock mod sum tar gz tgz zip jar exe dll wasm patch diff log conf service socket timer" +
	" target mount slice device path swift vue mp mov wav woff ttf plt "

// email checks the at sign that fills i to domain, which a URL spells %40.
func (sc *scanner) email(i, domain int) {
	s := sc.s
	end := domainEnd(s, domain)
	if end == 0 {
		return
	}
	if start := localPartStart(s, i); start < i && !isURLUser(s, start) && !isMachineOrCode(s, start, i, domain, end) {
		sc.add(withRareSigns(s, start, i), end, Email)
	}
}

// isMachineOrCode knows git and scp remotes, OpenSSH's algorithm names and matrix products.
func isMachineOrCode(s *input, start, atSign, domainStart, end int) bool {
	local, domain := s.slice(start, atSign), s.slice(domainStart, end)
	host, _, _ := strings.Cut(domain, ".")
	return (local == "git" || strings.HasSuffix(local, ".git")) && (s.oneOf(end, ":/") || wordList(" github gitlab bitbucket ssh ").has(host)) ||
		s.at(end) == ':' && s.oneOf(end+1, "/~") ||
		(domain == "openssh.com" || domain == "libssh.org") && has(local, hyphen) ||
		wordList(" self this np torch ").has(host) && !strings.HasSuffix(domain, ".com") || s.at(end) == '(' && s.is(end+1, lower) && s.is(end+2, valueEnd|numberGap)
}

// isURLUser reports whether what starts at i is part of the user or password of a URL.
func isURLUser(s *input, i int) bool {
	for floor := max(0, i-longestLocalPart); i > floor && !s.is(i-1, valueEnd|nonASCII) && !s.oneOf(i-1, "/,;|?"); {
		i--
	}
	return strings.HasSuffix(s.behind(i), "://")
}

// unspaced reports whether r is of a script that sets no spaces around an address in running text.
func unspaced(r rune) bool {
	return r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer)
}

func isNameRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) }

func localPartStart(s *input, atSign int) int {
	last, _ := s.runeBefore(atSign)
	start := atSign
	for start > 0 && atSign-start < 2*longestLocalPart {
		r, width := s.runeBefore(start)
		if r < utf8.RuneSelf {
			inner := s.is(start-2, letter) && s.is(start, letter) // as in o'brien
			if !s.is(start-1, urlSafe|dot) && r != '+' && r != '%' && (r != '\'' || !inner || isStringPrefix(s, start-1)) ||
				r == '.' && s.at(start-2) == '.' && s.at(start-3) == '.' {
				break
			}
		} else if !isNameRune(r) || unspaced(r) != unspaced(last) {
			break
		}
		start -= width
	}
	if s.at(start-1) == '\\' && s.oneOf(start, "nrt") && s.at(start-2) != '\\' && !s.is(start-2, upper) {
		start++
	}
	if escape := strings.LastIndexByte(s.slice(start, atSign), '%'); escape >= 0 && s.at(atSign) == '%' && !s.hasPrefixFold(start+escape, "%2B") {
		start = min(atSign, start+escape+len("%20"))
	}
	for start < atSign && s.oneOf(start, ".-+%") {
		start++
	}
	return start
}

// withRareSigns moves the start of a local part back over signs such as the ! in o!brien. These also join the parts of
// paths and URLs, so the result must be a whole word, with more than slashes in it and no host's name.
func withRareSigns(s *input, start, atSign int) int {
	floor, first := atSign-longestLocalPart, start
	for first > floor && s.oneOf(first-1, "!#$&*^~/") && s.is(first-2, alnum) {
		first = s.skipBack(first-1, urlSafe|dot, longestLocalPart)
	}
	lead := s.slice(first, start)
	host, _, isPath := strings.Cut(lead, "/")
	if first < floor || !strings.ContainsAny(lead, "!#$&*^~") || isPath && has(host, dot) || !s.is(first, alnum) ||
		first > 0 && !s.is(first-1, space|quote|nonASCII) && !s.oneOf(first-1, "<([,;:") {
		return start
	}
	return first
}

// isStringPrefix reports whether the apostrophe at i opens a literal such as Python's u'…'.
func isStringPrefix(s *input, i int) bool { return s.oneOf(i-1, "ubrfN") && !s.is(i-2, letter) }

// domainEnd returns the end of the mail domain that starts at start, or 0.
func domainEnd(s *input, start int) int {
	end := 0
	for i := start; i-start < longestDomain; i++ {
		labelStart := i
		if i = labelEnd(s, i); i == labelStart {
			break
		}
		if labelStart > start {
			if n := topLevelLength(s.slice(labelStart, i)); n > 0 && !startsSentence(s, labelStart, end) {
				end = labelStart + n
			}
		}
		if s.at(i) != '.' {
			break
		}
	}
	if end == 0 {
		return 0
	}
	if top := s.slice(s.lastIndex(end, '.')+1, end); fileEndings.has(top) && (top != "md" || has(s.slice(start, end), digit)) {
		return 0
	}
	// A version with a suffix, as in pkg@1.2.3-beta.next.
	if v := s.skip(start, digit); v > start && s.at(v) == '.' && s.is(v+1, digit) {
		return 0
	}
	return end
}

// startsSentence reports whether the label at i is the next sentence, run on after a whole address.
func startsSentence(s *input, i, domainEnd int) bool {
	return domainEnd > 0 && (s.is(i, upper) && s.is(i+1, lower) && s.is(i+2, lower) && s.is(i+3, lower) ||
		s.is(i, nonASCII) && !s.is(i-2, nonASCII))
}

func labelEnd(s *input, start int) int {
	first, _ := s.runeAt(start)
	i := start
	for !s.ends(i) && i-start < longestDomain {
		r, width := s.runeAt(i)
		if r < utf8.RuneSelf && !s.is(i, alnum|hyphen) || r >= utf8.RuneSelf && (!isNameRune(r) || unspaced(r) != unspaced(first)) {
			break
		}
		i += width
	}
	return i
}

// topLevelLength returns how much of label can be a top-level domain.
func topLevelLength(label string) int {
	if strings.HasPrefix(label, "xn--") {
		return len(label)
	}
	n := skip(label, 0, letter|nonASCII)
	if n < 2 || is(label, n, digit) {
		return 0
	}
	return n
}
