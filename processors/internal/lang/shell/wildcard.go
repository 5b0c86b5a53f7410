package shell

import (
	"strings"
	"unicode/utf8"
)

// extendedGlobs spells out the first @(a|b) in a word, with a wildcard before
// each choice to cover the other extended forms.
func extendedGlobs(word string) []string {
	before, rest, found := strings.Cut(word, "@("+wildStar)
	choices, after, _ := strings.Cut(rest, ")")
	if !found {
		return []string{word}
	}
	if strings.Count(choices, "|") > maxValues || strings.Contains(choices+after, "(") {
		return []string{before + wildStar, before + "." + wildStar}
	}
	var all []string
	for choice := range strings.SplitSeq(choices, "|") {
		all = append(all, before+markWildcards(choice)+wildStar+after)
	}
	return all
}

// overlaps reports whether some name matches both a rule's glob, where * is any
// characters, and a word with shell wildcards, which match neither a slash nor,
// unless dotglob is set, a leading dot.
func overlaps(glob, word string, dotglob bool) bool {
	// states[j] says how the word so far can have reached rule[j]: with or without
	// a character in the current path element.
	const empty, begun = 1, 2
	rule := []rune(glob)
	states, next := make([]uint8, len(rule)+1), make([]uint8, len(rule)+1)
	states[0] = empty
	first := true // the token is the first of its path element
	for {
		var token string
		token, word = nextToken(word)
		isWild := strings.HasPrefix(token, wildStar) || strings.HasPrefix(token, wildOne) || strings.HasPrefix(token, wildClass)
		clear(next)
		for j, want := range rule {
			if want == '*' {
				if token == wildStar && states[j] != 0 {
					states[j] |= begun
				}
				states[j+1] |= states[j]
			}
			char, to := want, j+1
			if want == '*' {
				char, to = 'x', j
				if !isWild {
					char, _ = utf8.DecodeRuneInString(token)
				}
			} else if !accepts(token, want) {
				continue
			}
			if states[j] == 0 || char == '.' && !dotglob && states[j] == empty && (isWild || !first) {
				continue
			}
			switch {
			case token == wildStar:
				states[to] |= begun
			case char == '/':
				next[to] |= empty
			default:
				next[to] |= begun
			}
		}
		if token == "" {
			return states[len(rule)] != 0
		}
		if token != wildStar {
			states, next = next, states
		}
		first = token == "/"
	}
}

// nextToken cuts off one character, wildcard or bracket expression.
func nextToken(word string) (token, rest string) {
	const maxClassBytes = 256
	if body, ok := strings.CutPrefix(word, wildClass); ok {
		end := strings.IndexByte(body[min(1, len(body)):min(maxClassBytes, len(body))], ']') + 1
		if named := strings.Index(body[:end+min(1, len(body))], ":]"); named >= 0 && strings.HasPrefix(body[named:], ":]]") {
			return wildOne, body[named+3:] // such as [[:alpha:]]
		}
		if end == 0 {
			return "[", body
		}
		return word[:len(wildClass)+end], body[end+1:]
	}
	_, size := utf8.DecodeRuneInString(word)
	return word[:size], word[size:]
}

func accepts(token string, char rune) bool {
	class, isClass := strings.CutPrefix(token, wildClass)
	switch {
	case token == wildStar || token == wildOne:
		return char != '/'
	case !isClass:
		return token == string(char)
	}
	members := []rune(class)
	negated := members[0] == '!' || members[0] == '^'
	for i := 0; i < len(members); i++ {
		low, high := members[i], members[i]
		if i+2 < len(members) && members[i+1] == '-' {
			high = members[i+2]
			i += 2
		}
		if low <= char && char <= high {
			return !negated
		}
	}
	return negated && char != '/'
}
