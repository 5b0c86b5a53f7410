package people

import (
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

const (
	longestValue    = 256
	mostNameWords   = 7
	mostStreetWords = 30
)

// set makes its words, which are in small letters, at first use.
func set(words string) func(word string) bool {
	index := sync.OnceValue(func() map[string]bool {
		index := map[string]bool{}
		for word := range strings.FieldsSeq(words) {
			index[word] = true
		}
		return index
	})
	return func(word string) bool { return index()[strings.ToLower(strings.Trim(word, ".,"))] }
}

// isStandIn reports whether a value only says that there is none, or names a type or an order.
func isStandIn(value string) bool {
	return !strings.ContainsFunc(value, isWordRune) || isNoValue(value)
}

// nameShape is how much a value looks like a person's name.
type nameShape struct {
	possible    bool // in any letter case
	capitalised bool
	full        bool // more than one word
	commonGiven bool // it holds a common given name
}

func readName(value string) (shape nameShape) {
	parts := strings.Fields(value)
	if len(parts) == 0 || len(parts) > mostNameWords || isCaption(value) || strings.Count(value, ",") > 1 ||
		len(parts) > 1 && startsPlace(parts[0]) {
		return shape
	}
	small := 0
	for i, part := range parts {
		if !isNameWord(part) || isNotName(part) && (!isAlsoSurname(part) || len(parts) > 1 && !shape.commonGiven) {
			return nameShape{}
		}
		shape.commonGiven = shape.commonGiven || isCommonGiven(part) || i == 0 && isTitle(part)
		if startsSmall(part) && (len(parts) == 1 || !isParticle(part)) {
			small++
		}
	}
	shape.possible = small == 0 || len(parts) <= 3 && value == strings.ToLower(value) && !strings.Contains(value, ",")
	shape.capitalised = small == 0
	first, _ := utf8.DecodeRuneInString(value)
	shape.full = len(parts) > 1 || isUnspaced(first) && utf8.RuneCountInString(value) <= len("four")
	return shape
}

// startsSmall is false for al-Farsi and d'Angelo, and in scripts that have no capitals.
func startsSmall(word string) bool {
	if i := strings.IndexAny(word, "-'’"); 0 < i && i <= 2 && strings.ContainsFunc(word, unicode.IsUpper) {
		return false
	}
	first, _ := utf8.DecodeRuneInString(word)
	return unicode.IsLower(first) && !unicode.Is(unicode.Georgian, first)
}

func isUnspaced(r rune) bool {
	return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}

// isNameWord turns away identifiers and files' names. A point may follow only an initial or a title.
func isNameWord(word string) bool {
	letters, humps := 0, 0
	for i, r := range word {
		switch {
		case unicode.IsLetter(r) || unicode.IsMark(r):
			if letters++; i > 0 && unicode.IsUpper(r) && unicode.IsLower(rune(word[i-1])) && word[i-1] < utf8.RuneSelf {
				humps++
			}
		case i > 0 && r == '.' && (letters <= len("Ph") || letters <= len("Srita") && !startsWithLetter(word[i+1:])):
			letters = 0
		case i == 0 && r != '\'' || !strings.ContainsRune("-'’,·・\u200c", r):
			return false
		}
	}
	return humps <= 1 // As in McDonald.
}

func startsWithLetter(s string) bool {
	first, _ := utf8.DecodeRuneInString(s)
	return unicode.IsLetter(first)
}

// isCaption reports whether a value is itself a field's name, as in a form or a file of translations.
func isCaption(value string) bool {
	var w words
	w.split(value)
	if w.last() == "name" {
		return true
	}
	field := w.take()
	return field == personName || field == bareName && w.count == 0 || field == birthDate && w.last() != "" || field == contact && w.count == 0 ||
		field == address || field == street && strings.Contains(strings.ToLower(value), "address")
}

// isAddressLine takes a value under a name such as street.
func isAddressLine(value string) bool {
	parts := strings.Fields(value)
	if len(parts) > mostStreetWords || !strings.ContainsFunc(value, unicode.IsLetter) || strings.ContainsAny(value, "={}[]<>$%_\\@*`|^") ||
		strings.Contains(value, "://") || strings.HasPrefix(value, "0x") || strings.Contains(value, " address") || isCaption(value) {
		return false
	}
	for _, part := range parts {
		if strings.IndexByte(part, '(') > 0 && !strings.ContainsFunc(part, isUnspaced) || len(parts) == 1 && isMachineName(part) {
			return false
		}
	}
	return strings.ContainsFunc(value, func(r rune) bool { return unicode.IsLetter(r) && !unicode.IsLower(r) }) || len(parts) > 1 && namesStreet(parts) ||
		len(parts) > 1 && len(parts) <= 4 && strings.ContainsFunc(value, unicode.IsDigit)
}

func isMachineName(word string) bool {
	return !strings.ContainsFunc(word, isUnspaced) && (strings.ContainsAny(strings.TrimSuffix(word, "."), ".:/") || startsSmall(word) || len(word) > 32)
}

// isWholeAddress takes a value under a name such as address, which servers, wallets and memory have too.
func isWholeAddress(value string) bool {
	parts := strings.Fields(value)
	if !isAddressLine(value) {
		return false
	}
	if strings.ContainsFunc(value, isUnspaced) {
		return strings.ContainsFunc(value, unicode.IsDigit) || strings.ContainsAny(value, "市区區县県路街")
	}
	numbers, small := 0, 0
	for _, part := range parts {
		if strings.ContainsFunc(part, unicode.IsDigit) && strings.Count(part, ".") < 2 && !strings.Contains(part, ":") && !strings.HasPrefix(part, "0x") {
			numbers++
		} else if startsSmall(part) {
			small++
		}
	}
	if namesStreet(parts) {
		return len(parts) > 1 && (numbers > 0 || small*2 <= len(parts))
	}
	return len(parts) > 1 && numbers > 0 && small*2 < len(parts)
}

func namesStreet(parts []string) bool {
	for _, part := range parts {
		if isStreetWord(part) {
			return true
		}
	}
	return false
}

func isPostalCode(value string) bool {
	return len(value) <= len("12345-6789") && strings.ContainsFunc(value, unicode.IsDigit) &&
		!strings.ContainsFunc(value, func(r rune) bool { return !isWordRune(r) && r != ' ' && r != '-' })
}

// isDate takes numbers in any order and script, with at most a month's name and a few short words among them.
func isDate(value string) bool {
	digits, longWords := 0, 0
	for _, r := range value {
		if unicode.IsDigit(r) {
			digits++
		} else if !isWordRune(r) && !strings.ContainsRune(" -/.,:+'", r) {
			return false
		}
	}
	for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsMark(r) }) {
		if utf8.RuneCountInString(word) > 2 {
			longWords++
		}
	}
	return len(value) <= 48 && longWords <= 2 && (digits >= 4 || digits > 0 && longWords == 1 && strings.Contains(value, " ")) &&
		!strings.HasPrefix(value, "0000") && !strings.HasPrefix(value, "0001-")
}
