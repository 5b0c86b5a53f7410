package detect

import "strings"

const phoneWords wordList = " phone phones telephone tel mobile mob cell cellphone fax whatsapp sms msisdn hotline helpline landline phonenumber" +
	" telefon telefone telefono teléfono téléphone tél telefonnummer rufnummer handy handynummer mobil móvil movil celular cellulare" +
	" portable telefoon telefoonnummer gsm tlf 电话 電話 手机 手機 携帯 전화 елефон "

// callWords suggest a phone number in prose, but mean other things in code.
const callWords wordList = " call called calling contact contacted reach reached dial ring voicemail ph "

const longestPhone = 15 // E.164

func (sc *scanner) phone(n *number) int {
	s, start := sc.s, n.groups[0].start
	plus := s.at(start-1) == '+' || s.at(start-1) == ' ' && s.at(start-2) == '+' && n.count > 2 && n.size(0) <= 3 ||
		s.at(start-1) == '(' && s.at(start-2) == '+'
	if plus {
		start = s.lastIndex(start, '+')
		if s.is(start-1, digit) || s.at(start-1) == ')' || !s.startsWord(start, alnum) && !phoneWords.has(sc.label(start)) {
			return 0
		}
	}
	if s.at(start-1) == '(' && n.count > 1 && n.groups[1].gap == ')' {
		start--
	}
	// A date or a count may follow after a space, so shorter readings are tried too.
	for count := n.count; count > 0; count-- {
		digits, last := n.text(count), n.groups[count-1].end
		if len(digits) < shortestNumber {
			break
		}
		end := extensionEnd(s, last)
		if len(digits) > longestPhone+2 || !endsNumber(s, end) || s.oneOf(end, ":/") && s.is(end+1, digit) && n.size(count-1) <= 2 ||
			strings.Count(s.slice(start, end), "(") != strings.Count(s.slice(start, end), ")") {
			continue
		}
		if plus && isInternational(n, count, digits) || sc.isNational(n, count, start, plus) {
			sc.add(start, end, Phone)
			return end
		}
	}
	return 0
}

// extensionEnd returns the end of an extension such as x12 or " ext. 12" at i, or i.
func extensionEnd(s *input, i int) int {
	j := i
	if s.at(j) == ',' && s.at(j+1) == ' ' {
		j++
	}
	j = s.skipWithin(j, blank, j+1)
	switch wordEnd := s.skipWithin(j, letter, j+len("extension")); {
	case wordList(" ext extn extension poste ").has(s.slice(j, wordEnd)):
		j = s.skipWithin(wordEnd, dot|blank, wordEnd+2)
	case s.at(j) == 'x' && s.at(i) != ',':
		j++
	default:
		return i
	}
	if end := s.skipWithin(j, digit, j+6); end > j {
		return end
	}
	return i
}

// isInternational takes digits that start with a country code.
func isInternational(n *number, count int, digits string) bool {
	if count == 2 && n.groups[1].gap == '.' && (n.size(0) > 3 || n.size(1) < 9 || n.size(1) > 10) {
		return false // A signed decimal; registries write +1.4155550142.
	}
	length := len(digits)
	if count > 2 && n.size(1) == 1 && n.groups[2].gap == ')' {
		length-- // +44 (0)20 …
	}
	shortest, longest := phoneLengths(digits)
	if count > 2 && digits[0] != '1' { // Grouping is evidence in itself, and people add trunk zeros.
		shortest, longest = min(shortest, 9), longest+1
		if count > 3 && n.groups[count-1].gap == ' ' && length >= longest && n.size(count-1) <= 2 && n.size(count-2) > 2 {
			return false
		}
	}
	return shortest <= length && length <= longest && (count > 1 || !isMachineLimit(digits))
}

func isMachineLimit(digits string) bool {
	return strings.HasPrefix(digits, "214748364") || strings.HasPrefix(digits, "429496729") || strings.HasSuffix(digits, "00000000")
}

// phoneLengths bounds the digits of a number, with the country code that they start with.
func phoneLengths(digits string) (shortest, longest int) {
	switch digits[0] {
	case '0':
		return longestPhone, 0
	case '1', '7':
		return 11, 11
	}
	switch digits[:2] {
	case "45", "47", "65":
		return 10, 10
	case "27", "31", "33", "34", "41", "48", "56", "61", "40", "94":
		return 11, 11
	case "30", "57", "58", "90", "91", "92", "98":
		return 12, 12
	case "20", "44", "63", "81", "84":
		return 11, 12
	case "52", "54", "55", "86":
		return 12, 13
	case "32", "36", "51", "53", "66":
		return 10, 11
	case "39", "43", "49", "62":
		return 10, 14
	case "46", "64", "82":
		return 9, 12
	case "29", "37", "50", "67", "68", "69": // Mostly islands and small states.
		return 9, 12
	case "28", "83", "89":
		return longestPhone, 0
	}
	return 10, 13
}

// isNational judges a number by its layout, and by the words before it where the layout alone says too little.
func (sc *scanner) isNational(n *number, count, start int, plus bool) bool {
	s, digits := sc.s, n.text(count)
	if len(digits) > longestPhone || strings.HasPrefix(digits, "000") || isDate(n, count) || s.oneOf(start-1, "$#") && count == 1 && !s.is(start-2, letter|blank) {
		return false
	}
	alone := standsAlone(s, n, count)
	if isPhoneLayout(s, n, count, start, alone) && !oneDigitRepeated(digits) {
		return !otherNumbers.has(sc.label(start)) || sc.mentions(start, 3, phoneWords)
	}
	if count < n.count && (n.groups[count].gap != ' ' || len(digits) < 10) || count == 2 && n.groups[1].gap == '.' && n.size(0) != 3 ||
		followsNumber(s, start) || oneDigitRepeated(digits) {
		return false
	}
	end := n.groups[count-1].end
	next := finalWord(s.slice(end, s.skip(s.skipWithin(end, blank|hyphen|numberGap, end+2), letter)))
	if offersNumber(s.behind(start)) {
		return true
	}
	if sc.mentions(start, 5, phoneWords) || alone && count > 1 && (phoneWords.has(next) || strings.EqualFold(next, "office")) {
		return !otherNumbers.has(sc.label(start))
	}
	inProse := s.at(start-1) == ' ' && (s.is(start-2, letter) || s.at(start-2) == ':')
	// A shorter bare number could be a count, unless it has a trunk zero.
	dialled := len(digits) >= 10 || len(digits) >= 8 && digits[0] == '0'
	return inProse && (count > 1 || plus || dialled && len(digits) <= 11) &&
		sc.mentions(start, 4, callWords) && !otherNumbers.has(sc.label(start))
}

// offersNumber reports whether text ends as people's words do before they give their own phone number.
func offersNumber(text string) bool {
	if hasSuffixFold(text, " me at ") || hasSuffixFold(text, " me on ") {
		return wordList(" call text ring reach contact message ").has(finalWord(text[:len(text)-len(" me at ")]))
	}
	return hasSuffixFold(text, "my number is ")
}

func isPhoneLayout(s *input, n *number, count, start int, alone bool) bool {
	digits, gap, layout := n.text(count), n.gap(count), n.layout(count)
	if count == 1 {
		return false
	}
	bracketed := s.at(start) == '('
	switch {
	case layout == 0x334 && (digits[0] != '0' || gap != ' '): // North America
		return bracketed || gap == '-' || gap == '.' || n.groups[1].gap != '.' && n.groups[2].gap == '-' || gap == ' ' && alone && digits[0] >= '2'
	case layout == 0x1334 && digits[0] == '1', layout == 0x3334 && digits[:3] == "001":
		return gap != ' ' || alone
	case bracketed:
		return alone && n.size(0) >= 2 && n.size(0) <= 5 && len(digits) >= 8 && len(digits) <= 12 && n.size(count-1) >= 2 &&
			(digits[0] == '0' || count > 2 && n.size(0) <= 3 && len(digits) >= 9)
	case !alone:
		return false
	case layout == 0x13322 && (digits[0] == '8' || digits[0] == '7'): // Russia
		return gap != ' ' || digits[1] == '9' || digits[1:4] == "800"
	case layout == 0x3222 && gap == ' ' && digits[0] >= '6': // Spain
		return true
	case layout == 0x344 && digits[0] == '1' && digits[1] >= '3': // China
		return gap == '-' || gap == ' '
	case strings.HasPrefix(digits, "00"):
		return count > 2 && n.layout(count) != 0x444 && n.size(0) >= 3 && n.size(0) <= 5 && digits[2] != '0' && isInternational(n, count, digits[2:])
	}
	return digits[0] == '0' && hasTrunkLayout(n, count)
}

// hasTrunkLayout knows the numbers that start with a trunk zero, as in most of Europe, Asia, Africa and Oceania.
func hasTrunkLayout(n *number, count int) bool {
	length := len(n.text(count))
	if length < 9 || length > 12 || n.size(0) < 2 || n.size(0) > 6 || count > 5 {
		return false
	}
	for i := 1; i < count; i++ {
		if n.size(i) < 2 {
			return false
		}
	}
	switch layout := n.layout(count); {
	case layout == 0x22222: // France
		digits := n.text(count)
		return n.gap(count) != 0 && (digits[2] != '0' || digits[4] != '0')
	case layout == 0x54, layout == 0x324, layout == 0x444, layout == 0x3333: // ZIP+4, SSN, code points and padded addresses
		return false
	case layout == 0x423 && n.gap(count) == '-': // A part number; Sweden writes 0340-72 926.
		return false
	}
	return count == 2 && n.groups[1].gap != '.' && (length >= 10 || n.size(0) == 3) || count > 2
}

// isDate reports whether the first count groups start with a date, or are a span of years or of clock times.
func isDate(n *number, count int) bool {
	isYear := func(i int) bool {
		century := view(n.digits[n.groups[i].total-n.size(i):][:min(2, n.size(i))])
		return n.size(i) == 4 && (century == "19" || century == "20")
	}
	if count == 2 {
		return isYear(0) && isYear(1)
	}
	if count == 4 && n.layout(4) == 0x2222 && n.groups[1].gap == '.' && n.groups[2].gap != '.' && n.groups[3].gap == '.' {
		return true
	}
	return count >= 3 && n.size(1) <= 2 && n.gap(3) != 0 &&
		(isYear(0) && n.size(2) <= 2 || n.size(0) <= 2 && isYear(2) || n.layout(3) == 0x222 && count > 3 && n.gap(3) != ' ' && n.groups[3].gap == ' ')
}
