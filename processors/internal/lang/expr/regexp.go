package expr

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
)

// compileMatcher is regexp's MatchString behind a search for text that every match must hold.
// regexp does that itself only for text at the very start of a case-sensitive pattern.
func compileMatcher(source string) (func(text string) bool, error) {
	pattern, err := regexp.Compile(source)
	if err != nil {
		return nil, err
	}
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	literal := requiredLiteral(parsed)
	if literal == nil {
		return pattern.MatchString, nil
	}
	needed := string(literal.Rune)
	if literal.Flags&syntax.FoldCase == 0 {
		return func(text string) bool { return strings.Contains(text, needed) && pattern.MatchString(text) }, nil
	}
	needed = strings.ToLower(needed)
	return func(text string) bool {
		// The long s is the one letter that matches an ASCII one and is not lowered to it.
		return (strings.Contains(strings.ToLower(text), needed) || strings.ContainsRune(text, 'ſ')) && pattern.MatchString(text)
	}, nil
}

// requiredLiteral returns the longest ASCII literal that no match can do without, or nil.
func requiredLiteral(node *syntax.Regexp) (longest *syntax.Regexp) {
	if node.Op == syntax.OpLiteral && slices.Max(node.Rune) <= unicode.MaxASCII {
		return node
	}
	if node.Op != syntax.OpConcat && node.Op != syntax.OpCapture && node.Op != syntax.OpPlus {
		return nil
	}
	for _, part := range node.Sub {
		if found := requiredLiteral(part); found != nil && (longest == nil || len(found.Rune) > len(longest.Rune)) {
			longest = found
		}
	}
	return longest
}
