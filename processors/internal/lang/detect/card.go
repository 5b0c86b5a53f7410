package detect

import "strings"

const cardWords wordList = " card cards cc ccn pan credit debit creditcard cardnumber creditcardnumber visa mastercard amex maestro discover" +
	" diners jcb unionpay rupay uatp carte tarjeta karte kreditkarte kartennummer kreditkartennummer carta cartão kaart 卡号 カード 카드 арта арты "

// network is a range of first four digits, and the lengths that are issued in it.
type network struct{ from, to, shortest, longest int }

var networks = [...]network{
	{4000, 4999, 13, 13}, {4000, 4999, 16, 16}, {4000, 4999, 19, 19}, // Visa
	{5100, 5599, 16, 16}, {2221, 2720, 16, 16}, // Mastercard
	{3400, 3499, 15, 15}, {3700, 3799, 15, 15}, // American Express
	{3000, 3059, 14, 16}, {3095, 3095, 14, 16}, {3600, 3699, 14, 16}, {3800, 3999, 14, 16}, // Diners Club
	{3500, 3599, 16, 16}, {3528, 3589, 16, 19}, {1800, 1800, 15, 15}, {2131, 2131, 15, 15}, // JCB
	{6011, 6011, 16, 19}, {6440, 6599, 16, 19}, // Discover
	{6200, 6299, 16, 19}, {8100, 8171, 16, 19}, // UnionPay
	{2200, 2205, 16, 19},                                                                                         // Mir, BORICA
	{5018, 5018, 12, 19}, {5020, 5020, 12, 19}, {5038, 5038, 12, 19}, {5612, 5612, 12, 19}, {5893, 5893, 12, 19}, // Maestro
	{6304, 6304, 12, 19}, {6390, 6390, 12, 19}, {6759, 6763, 12, 19}, {604, 604, 12, 12}, // Maestro
	{5000, 5099, 16, 16}, {5600, 6999, 16, 16}, {5060, 5079, 18, 19}, // Maestro, RuPay, Elo, Dankort, Verve
	{8200, 8299, 16, 16}, {8600, 8600, 16, 16}, {9704, 9704, 16, 16}, {9792, 9792, 16, 16}, {9860, 9860, 16, 16}, // RuPay, Uzcard, Napas, Troy, Humo
}

func (sc *scanner) card(n *number) int {
	s, start := sc.s, n.groups[0].start
	if s.at(start-1) == '+' {
		return 0
	}
	for count := min(n.count, 5); count > 0; count-- {
		digits, end := n.text(count), n.groups[count-1].end
		if len(digits) < 12 || !cardLayout(n, count) || !endsNumber(s, end) || !luhn(digits) || oneDigitRepeated(digits) {
			continue
		}
		label := sc.label(start)
		if sc.mentions(start, 7, cardWords) {
			if otherNumbers.has(label) && !issued(digits) {
				continue
			}
		} else if !issued(digits) || count == 1 && (otherNumbers.has(label) || inCode(s, start, end) || amongOtherNumbers(s, start, end)) || count > 1 && (inTable(s, n, count) || inLongerCode(s, n, count, label)) {
			continue
		}
		sc.add(start, end, Card)
		return end
	}
	return 0
}

// inCode reports whether bare digits are a negative number, a fraction or an operand.
func inCode(s *input, start, end int) bool {
	return s.oneOf(start-1, "-*.") && (s.at(start-1) != '*' || s.at(end) != '*') && (s.at(start-1) != '.' || !s.is(start-2, letter)) ||
		s.at(start-1) == '(' && strings.HasSuffix(s.behind(start-1), "64")
}

// amongOtherNumbers reports whether bare digits stand in a list next to a number as long that is no card. One number
// in ten passes the checksum by chance.
func amongOtherNumbers(s *input, start, end int) bool {
	const widestGap = 12
	left, right := start, end
	for start-left < widestGap && s.oneOf(left-1, " \t\r\n,-") {
		left--
	}
	for right-end < widestGap && s.oneOf(right, " \t\r\n,-") {
		right++
	}
	for _, neighbour := range [...]string{
		s.slice(s.skipBack(left, digit, mostDigits+1), left),
		s.slice(right, s.skipWithin(right, digit, right+mostDigits+1)),
	} {
		if difference := len(neighbour) - (end - start); -1 <= difference && difference <= 1 && !luhn(neighbour) {
			return true
		}
	}
	return false
}

// inLongerCode reports whether spaced groups are only part of a labelled number, or of a US postal tracking number.
func inLongerCode(s *input, n *number, count int, label string) bool {
	start, end := n.groups[0].start, n.groups[count-1].end
	if n.gap(count) != ' ' || isCardRow(s, n, count) {
		return false
	}
	before := s.slice(s.skipBack(max(0, start-1), digit, 5), max(0, start-1))
	groupBefore := s.at(start-1) == ' ' && len(before) == 4
	groupAfter := s.at(end) == ' ' && s.is(end+1, digit) && s.is(end+2, digit)
	return groupBefore && groupAfter && (otherNumbers.has(label) || "92" <= before && before < "96")
}

// isCardRow reports whether another card of four groups comes directly before or after this one.
func isCardRow(s *input, n *number, count int) bool {
	const spaced = len("4111 1111 1111 1111 ")
	var other number
	for _, i := range [...]int{n.groups[0].start - spaced, n.groups[count-1].end + 1} {
		if other.read(s, i); other.count >= 4 && other.layout(4) == 0x4444 && luhn(other.text(4)) && issued(other.text(4)) {
			return true
		}
	}
	return false
}

// inTable reports whether spaced groups belong to a longer row of four-digit numbers, or are a row of years.
func inTable(s *input, n *number, count int) bool {
	if n.gap(count) != ' ' {
		return false
	}
	years := true
	for _, g := range n.groups[:count] {
		years = years && (s.hasPrefix(g.start, "19") || s.hasPrefix(g.start, "20"))
	}
	return years || inHexDump(s, n, count) && !isCardRow(s, n, count) || count < 4 && n.size(1) == 4 && !standsAlone(s, n, count)
}

// cardLayout reports whether the first count groups are set out as cards are printed.
func cardLayout(n *number, count int) bool {
	if count == 1 {
		return true
	}
	if gap := n.gap(count); gap != ' ' && gap != '-' && gap != '.' {
		return false
	}
	switch n.layout(count) {
	case 0x4444, 0x465, 0x464, 0x444, 0x445, 0x456, 0x4333, 0x4441, 0x4442, 0x4443, 0x44441, 0x44442, 0x44443, 0x6d:
		return true
	}
	return false
}

func issued(digits string) bool {
	prefix := atoi(digits[:4])
	for _, n := range networks {
		if n.from <= prefix && prefix <= n.to && n.shortest <= len(digits) && len(digits) <= n.longest {
			return true
		}
	}
	return false
}

func luhn(digits string) bool {
	sum := 0
	for i := range len(digits) {
		d := int(digits[len(digits)-1-i] - '0')
		if i%2 == 1 {
			d = d*2%10 + d/5
		}
		sum += d
	}
	return sum%10 == 0
}
