package detect

import "strings"

const (
	mostGroups = 8
	mostDigits = 19
)

// number is groups of digits with gaps between them. It may run on past the value that it starts with.
type number struct {
	count  int
	groups [mostGroups]group
	digits [mostDigits]byte
	more   bool // further groups follow
}

type group struct {
	start, end int
	total      int  // digits up to its end
	gap        byte // before it: a space, hyphen, dot, slash or bracket
}

func (n *number) size(i int) int { return n.groups[i].end - n.groups[i].start }

// text returns the digits of the first count groups.
func (n *number) text(count int) string { return view(n.digits[:n.groups[count-1].total]) }

// layout gives the sizes of the first count groups as hex digits: 0x324 for 078-05-1120.
func (n *number) layout(count int) (sizes int) {
	for i := range count {
		sizes = sizes<<4 | min(n.size(i), 0xf)
	}
	return sizes
}

// gap returns the gap between the first count groups if they all have the same, and else 0.
func (n *number) gap(count int) byte {
	for i := 2; i < count; i++ {
		if n.groups[i].gap != n.groups[1].gap {
			return 0
		}
	}
	return n.groups[1].gap
}

// readGap reads one separator, and gives typographic spaces and hyphens as plain ones.
func readGap(s *input, i int) (gap byte, width int) {
	switch b := s.at(i); b {
	case ' ', '-', '.', '/', '(', ')':
		return b, 1
	case 0xc2:
		if s.at(i+1) == 0xa0 {
			return ' ', 2
		}
	case 0xe3:
		if s.hasPrefix(i, "\u3000") {
			return ' ', 3
		}
	case 0xe2:
		if s.at(i+1) == 0x80 && s.oneOf(i+2, "\x89\xaf") {
			return ' ', 3
		}
		if s.at(i+1) == 0x80 && s.oneOf(i+2, "\x90\x91\x92\x93") {
			return '-', 3
		}
	}
	return 0, 0
}

// readGaps reads what joins two groups: one separator, or one with a bracket or spaces, as in ") " and " / ".
func readGaps(s *input, i int) (gap byte, end int) {
	gap, width := readGap(s, i)
	end = i + width
	for range 2 {
		next, width := readGap(s, end)
		switch {
		case next == '(' || next == ')':
			gap = next
		case next != 0 && (gap == '(' || gap == ')') && next != '.':
		case gap == ' ' && (next == '/' || next == '-') && s.at(end+width) == ' ':
			return '/', end + width + 1
		default:
			return gap, end
		}
		end += width
	}
	return gap, end
}

func (n *number) read(s *input, i int) {
	var gap byte
	total := 0
	for n.count = 0; s.is(i, digit); n.count++ {
		end := s.skipWithin(i, digit, i+mostDigits+1)
		if n.more = n.count == mostGroups || total+end-i > mostDigits; n.more {
			return
		}
		total += copy(n.digits[total:], s.slice(i, end))
		n.groups[n.count] = group{i, end, total, gap}
		gap, i = readGaps(s, end)
	}
}

// numbers checks each group in the run of digits and gaps that starts at i, and returns the end of the run.
func (sc *scanner) numbers(i int) int {
	s := sc.s
	end := s.skip(i, digit|numberGap)
	var n number
	for i+shortestNumber <= end {
		next := s.skip(i, digit)
		if i >= sc.ibanEnd && (!s.is(i-1, digit) || s.startsWord(i, digit)) && !continuesNumber(s, i) {
			if n.read(s, i); n.count > 0 && n.groups[n.count-1].total >= 4 {
				next = max(next, sc.number(&n))
			}
		} else if s.at(i-1) == '%' || s.at(i-2) == '%' {
			next = i + 1
		}
		i = s.skipToWithin(next, digit, end)
	}
	return end
}

// continuesNumber reports whether the digits at i are a fraction or the tail of a word.
func continuesNumber(s *input, i int) bool {
	return !s.startsWord(i, letter) && !hasSuffixFold(s.behind(i), "tel") && !hasSuffixFold(s.behind(i), "ssn") ||
		s.at(i-1) == '.' && s.is(i-2, digit)
}

// number returns the end of the value that n starts with, or 0.
func (sc *scanner) number(n *number) int {
	if end := sc.ipv4(n); end > 0 {
		return end
	}
	if n.groups[n.count-1].total < max(shortestNumber, n.count*3/2) || inIdentifier(sc.s, n.groups[0].start) {
		return 0
	}
	if end := sc.card(n); end > 0 {
		return end
	}
	if end := sc.ssn(n); end > 0 {
		return end
	}
	return sc.phone(n)
}

// inIdentifier reports whether the digits at i are hyphenated onto others, as in a UUID or a file name.
func inIdentifier(s *input, i int) bool {
	if !s.oneOf(i-1, "-_") || !s.is(i-2, alnum) {
		return false
	}
	previous := s.slice(s.skipBack(i-1, alnum, contextBytes), i-1)
	return has(previous, digit) || !cardWords.has(previous) && !ssnWords.has(previous) && !phoneWords.has(previous)
}

// endsNumber reports whether a value can end at i, rather than go on as a word, a decimal or a longer code.
func endsNumber(s *input, i int) bool {
	return !s.is(i, word) && (!s.oneOf(i, "-.") || !s.is(i+1, digit)) &&
		(s.at(i) != '-' || !s.is(i+1, letter) || !has(s.slice(i+1, s.skipWithin(i+1, alnum, i+16)), digit))
}

// standsAlone reports whether the first count groups of n are not part of a longer row of numbers.
func standsAlone(s *input, n *number, count int) bool {
	start := n.groups[0].start
	return count == n.count && !n.more && !followsNumber(s, start) && !inHexDump(s, n, count)
}

// followsNumber reports whether a digit and one space, of any width, come before i.
func followsNumber(s *input, i int) bool {
	_, width := s.runeBefore(i)
	gap, _ := readGap(s, i-width)
	return gap == ' ' && s.is(i-width-1, digit)
}

// inHexDump reports whether spaced groups have two or more hex neighbours of their size.
func inHexDump(s *input, n *number, count int) bool {
	if count < 3 || n.gap(count) != ' ' {
		return false
	}
	size, left, right := n.size(0), n.groups[0].start, n.groups[count-1].end
	before, after := 0, 0
	for ; before < 2; before++ {
		end := s.skipBack(left, blank, 2)
		if left = s.skipBack(end, alnum, size+1); end-left != size || !all(s.slice(left, end), hex) {
			break
		}
	}
	for ; after < 2; after++ {
		start := s.skipWithin(right, blank, right+2)
		if right = s.skipWithin(start, alnum, start+size+1); right-start != size || !all(s.slice(start, right), hex) {
			break
		}
	}
	return before+after >= 2
}

func atoi(digits string) (n int) {
	for i := range len(digits) {
		n = n*10 + int(digits[i]-'0')
	}
	return n
}

func oneDigitRepeated(digits string) bool { return strings.Count(digits, digits[:1]) == len(digits) }

const ssnWords wordList = " ssn ssns ss social socialnumber socialnum socialsecurity itin tin taxpayer sozialversicherungsnummer "

func (sc *scanner) ssn(n *number) int {
	count := 1
	if n.count >= 3 && n.layout(3) == 0x324 && n.gap(3) != 0 {
		count = 3
	}
	digits, start, end := n.text(count), n.groups[0].start, n.groups[count-1].end
	if len(digits) != 9 || !endsNumber(sc.s, end) || sc.s.at(start-1) == '+' ||
		digits[:3] == "000" || digits[:3] == "666" || digits[3:5] == "00" || digits[5:] == "0000" {
		return 0
	}
	// Numbers from 900 up are taxpayer ids.
	plain := count == 3 && digits[0] != '9' && (n.gap(3) == '-' || n.gap(3) == ' ' && standsAlone(sc.s, n, 3))
	if !sc.mentions(start, 7, ssnWords) {
		if label := sc.label(start); !plain || otherNumbers.has(label) && !strings.EqualFold(label, "id") {
			return 0
		}
	} else if !plain && otherNumbers.has(sc.label(start)) {
		return 0
	}
	sc.add(start, end, SSN)
	return end
}
