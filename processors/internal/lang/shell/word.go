package shell

import (
	"slices"
	"strings"
)

// A word is a string in which Unicode noncharacters mark what plain text cannot
// say, so that it can be cut and joined like any other. Input is cleared of them.
const (
	unknownStart = "\ufdd0" // up to unknownEnd: how a part known only at run time is shown
	unknownEnd   = "\ufdd1"
	wildStar     = "\ufdd2" // an unquoted *
	wildOne      = "\ufdd3" // an unquoted ?
	wildClass    = "\ufdd4" // an unquoted [
	fieldBreak   = "\ufdd5" // between the words of one expansion
	quoteMark    = "\ufdd6" // keeps a word that is otherwise empty

	markPrefix = "\xef\xb7" // the bytes that every mark starts with
	// unseen stands for words that the script does not spell, such as those xargs adds.
	unseen = unknownStart + unknownEnd
)

func unknown(shownAs string) string { return unknownStart + shownAs + unknownEnd }

func known(word string) bool { return !strings.Contains(word, unknownStart) }

func wild(word string) bool {
	return strings.Contains(word, wildStar) || strings.Contains(word, wildOne) ||
		strings.Contains(word, wildClass) && strings.Contains(word, "]")
}

func certain(word string) bool { return known(word) && !wild(word) }

func unmarked(text string) string {
	return strings.Map(func(r rune) rune {
		if '\ufdd0' <= r && r <= '\ufdd6' {
			return '\ufffd'
		}
		return r
	}, text)
}

func markWildcards(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(text, "*", wildStar), "?", wildOne), "[", wildClass)
}

// shown returns a word as plain text.
func shown(word string) string {
	if !strings.Contains(word, markPrefix) {
		return word
	}
	for _, pair := range [...][2]string{{unknownStart, ""}, {unknownEnd, ""}, {wildStar, "*"}, {wildOne, "?"}, {wildClass, "["}} {
		word = strings.ReplaceAll(word, pair[0], pair[1])
	}
	return word
}

func shownAll(words []string) []string {
	all := make([]string, 0, len(words))
	for _, word := range words {
		if word != unseen {
			all = append(all, shown(word))
		}
	}
	return all
}

// fillUnknown puts filler in place of each unknown part.
func fillUnknown(word, filler string) string {
	if known(word) {
		return word
	}
	var b strings.Builder
	for {
		before, rest, found := strings.Cut(word, unknownStart)
		b.WriteString(before)
		if !found {
			return b.String()
		}
		b.WriteString(filler)
		_, word, _ = strings.Cut(rest, unknownEnd)
	}
}

// quoted returns script text that reads back as words, each after a space.
func quoted(words []string) string {
	var b strings.Builder
	for _, word := range words {
		b.WriteString(" '" + fillUnknown(strings.ReplaceAll(word, "'", `'\''`), `'"$_"'`) + "'")
	}
	return b.String()
}

// programName drops the folder, letter case and a Windows extension.
func programName(word string) string {
	name := strings.ToLower(word[strings.LastIndexAny(word, `/\`)+1:])
	for _, extension := range [...]string{".exe", ".cmd", ".bat"} {
		name = strings.TrimSuffix(name, extension)
	}
	return name
}

// listed reports whether item is in a list separated by spaces. The tables are
// kept as such strings because those cost nothing at start-up.
func listed(list, item string) bool {
	for entry := range strings.SplitSeq(list, " ") {
		if entry == item {
			return item != ""
		}
	}
	return false
}

func anyListed(list string, items []string) bool {
	return slices.ContainsFunc(items, func(item string) bool { return listed(list, item) })
}
