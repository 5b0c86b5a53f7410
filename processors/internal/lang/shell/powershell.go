package shell

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// psReader goes through a PowerShell script in one pass. It checks no grammar beyond
// quotes and brackets: a word that fits nowhere else is taken for a command.
type psReader struct {
	*walker
	rest string
}

// psValue has text, in which every variable is unknown, and guess, with the values
// that the script has given them. Commands are read both ways. Items are parted by fieldBreak.
type psValue struct{ text, guess string }

func psLiteral(text string) psValue { return psValue{text, text} }

func (r *psReader) join(a psValue, between string, b psValue) psValue {
	if !r.spend(len(a.text) + len(a.guess) + len(b.text) + len(b.guess)) {
		return psValue{}
	}
	return psValue{a.text + between + b.text, a.guess + between + b.guess}
}

var psComputed, psBlock = psLiteral(unknown("$(...)")), psLiteral(unknown("{...}"))

// powerShell walks text. What cannot be read makes the script opaque.
func (w *walker) powerShell(text string) {
	if !w.spend(8 * len(text)) {
		return
	}
	w.found.opaque = w.found.opaque || !known(text)
	text = strings.ReplaceAll(shown(fillUnknown(text, "${_}")), "\r\n", "\n")
	r := psReader{w, strings.Map(plainCharacter, text)}
	r.statements("")
}

// plainCharacter maps the typographic quotes, dashes and spaces that PowerShell takes for plain ones.
func plainCharacter(c rune) rune {
	switch {
	case '\u2018' <= c && c <= '\u201b':
		return '\''
	case '\u201c' <= c && c <= '\u201e':
		return '"'
	case '\u2013' <= c && c <= '\u2015':
		return '-'
	case c == '\r' || c == '\n':
		return '\n'
	case unicode.IsSpace(c):
		return ' '
	}
	return c
}

func (r *psReader) at(characters string) bool {
	return r.rest != "" && strings.IndexByte(characters, r.rest[0]) >= 0
}

func (r *psReader) take(prefix string) (found bool) {
	r.rest, found = strings.CutPrefix(r.rest, prefix)
	return found
}

// takeWhile takes letters, digits, underscores and the characters in also.
func (r *psReader) takeWhile(also string) string {
	before := r.rest
	r.rest = strings.TrimLeftFunc(before, func(c rune) bool {
		return unicode.IsLetter(c) || unicode.IsDigit(c) || c == '_' || strings.ContainsRune(also, c)
	})
	return before[:len(before)-len(r.rest)]
}

func (r *psReader) takeThrough(end string) string {
	text, rest, found := strings.Cut(r.rest, end)
	r.rest, r.found.opaque = rest, r.found.opaque || !found
	return text
}

// skip passes comments, continued lines and the characters in blanks.
func (r *psReader) skip(blanks string) {
	for {
		switch {
		case r.at(blanks):
			r.rest = r.rest[1:]
		case r.take("`\n"), r.take("` "):
		case r.take("<#"):
			r.takeThrough("#>")
		case r.at("#"):
			r.rest = strings.TrimLeftFunc(r.rest, func(c rune) bool { return c != '\n' })
		default:
			return
		}
	}
}

// skipAfterToken is skip where a # with no space before it may start a comment, or be part of a word such as -a#b.
func (r *psReader) skipAfterToken(blanks string) {
	r.found.opaque = r.found.opaque || r.at("#")
	r.skip(blanks)
}

func (r *psReader) atEnd() bool { return r.rest == "" || r.at("\n;|&)}") || r.limit != nil }

// statements reads through closer, and returns what the statements give.
func (r *psReader) statements(closer string) psValue { return r.list(closer, r.pipeline) }

func (r *psReader) list(closer string, item func() psValue) psValue {
	defer r.leave()
	var texts, guesses []string
	for r.enter(); r.spend(stepCost); {
		if r.skip(" \n;|"); r.rest == "" {
			r.found.opaque = r.found.opaque || closer != ""
			break
		}
		if closer != "" && r.take(closer) {
			break
		}
		before := len(r.rest)
		if value := item(); closer == ")" {
			texts, guesses = append(texts, value.text), append(guesses, value.guess)
		}
		if r.skip(" "); !r.take("&&") && !r.take("&") && len(r.rest) == before {
			r.rest, r.found.opaque = r.rest[1:], true // A bracket that closes nothing.
		}
	}
	return psValue{strings.Join(texts, fieldBreak), strings.Join(guesses, fieldBreak)}
}

func (r *psReader) pipeline() psValue {
	defer r.leave()
	if !r.enter() {
		return psComputed
	}
	value := r.element(nil)
	for r.skip(" "); !strings.HasPrefix(r.rest, "||") && r.take("|"); r.skip(" ") {
		r.skip(" \n")
		value = r.element(new(value))
	}
	return value
}

func (r *psReader) element(input *psValue) psValue {
	r.skip(" ")
	ahead := *r
	word := strings.ToLower(ahead.takeWhile("-"))
	isWhole := ahead.atEnd() || ahead.at(" ({")
	switch {
	case r.take("&"):
	case len(r.rest) > 1 && r.rest[0] == '.' && strings.IndexByte(` '"$({`, r.rest[1]) >= 0:
		r.rest = r.rest[1:]
		r.skip(" ")
		r.found.opaque = r.found.opaque || !r.at("{") // As with source in Bash.
	case input == nil && isWhole && listed("return throw exit", word):
		r.rest = ahead.rest
		if r.skip(" "); r.atEnd() {
			return psComputed
		}
		return r.pipeline()
	case input == nil && isWhole && listed("if elseif else while until do for foreach switch try catch finally trap param function filter", word):
		r.rest = ahead.rest
		r.clause(word)
		return psComputed
	case r.at(`$(@['"{-+!,`), isNumber(word):
		return r.expression()
	}
	return r.command(input)
}

// isNumber tells 10kb from the program 7z.
func isNumber(word string) bool {
	suffix, _, _ := strings.Cut(strings.TrimLeft(word, "0123456789"), "-")
	return word != "" && '0' <= word[0] && word[0] <= '9' && (suffix == "" || suffix[0] == 'x' || listed("kb mb gb tb l d", suffix))
}

// clause reads what follows a keyword, through its block. Every branch counts.
func (r *psReader) clause(keyword string) {
	for r.skip(" \n,"); !r.atEnd(); r.skip(" \n,") {
		switch {
		case r.take("("):
			r.statements(")")
			if r.skip(" \n"); !r.at("{") {
				return
			}
		case r.at("{"):
			r.block()
			return
		case r.at("["):
			r.typeName()
		case keyword == "switch":
			r.asFiles(r.word())
		case keyword == "function" || keyword == "filter":
			r.word()
		default:
			r.found.opaque = true
			return
		}
	}
	r.found.opaque = true
}

func (r *psReader) block() psValue {
	r.take("{")
	r.perhaps(func() { r.statements("}") })
	return psBlock
}

// expression joins operands with + and with commas. After any other operator the value is unknown.
func (r *psReader) expression() psValue {
	var text, guess strings.Builder
	var variable, between string
	operands, isComputed := 0, false
	for r.skip(" "); !r.atEnd() && !r.at("]") && r.spend(stepCost); r.skip(" ") {
		switch {
		case r.redirection():
		case r.take("="), operands == 1 && r.takeKeyword("in"):
			r.skipAfterToken(" \n")
			assigned := r.pipeline()
			r.assignTo(variable, assigned.guess, between == "")
			return assigned
		case r.at(`$(@['"{0123456789`):
			if ahead := *r; ahead.take("$") {
				variable = ahead.variableName()
			}
			operand := r.operand()
			// A cast is no operand.
			if operand.text != "" || operands > 0 {
				text.WriteString(between + operand.text)
				guess.WriteString(between + operand.guess)
				between, operands = fieldBreak, operands+1
			}
		case r.take("+"):
			between = ""
			r.skipAfterToken(" \n")
		case r.take(","):
			r.skipAfterToken(" \n")
		case r.at("-*/%!?:.<"):
			if r.rest, isComputed = r.rest[1:], true; r.rest != "" && unicode.IsLetter(rune(r.rest[0])) {
				r.takeWhile("") // Such as -eq.
			}
		default:
			// Only in a switch may a bare word follow an expression, as the next case.
			r.found.opaque = r.found.opaque || !strings.HasSuffix(text.String(), psBlock.text)
			return psComputed
		}
		r.skipAfterToken(" ")
	}
	if isComputed {
		return psValue{psComputed.text, guess.String()}
	}
	return psValue{text.String(), guess.String()}
}

func (r *psReader) takeKeyword(keyword string) bool {
	ahead := *r
	if !strings.EqualFold(ahead.takeWhile("-"), keyword) {
		return false
	}
	r.rest = ahead.rest
	return true
}

func (r *psReader) assignTo(variable, value string, appends bool) {
	if appends {
		value = r.join(r.valueOf(variable), fieldBreak, psLiteral(value)).guess
	}
	if name, isEnvironment := strings.CutPrefix(variable, "env:"); isEnvironment {
		r.export(strings.ToUpper(name), value)
	}
	// These drives hold what a command's name means.
	r.found.opaque = r.found.opaque || strings.HasPrefix(variable, "alias:") || strings.HasPrefix(variable, "function:")
	r.bind("$"+variable, value)
}

// redirection reads one such as 2>&1 or >> out.txt, if it is next.
func (r *psReader) redirection() bool {
	ahead := *r
	if ahead.at("123456*") {
		ahead.rest = ahead.rest[1:]
	}
	if !ahead.take(">") {
		return false
	}
	r.rest = ahead.rest
	if !r.take("&1") && !r.take("&2") {
		r.take(">")
		if r.skip(" "); !r.atEnd() {
			r.asFiles(r.word())
		}
	}
	return true
}

func (r *psReader) asFiles(value psValue) {
	for name := range strings.SplitSeq(value.guess, fieldBreak) {
		r.argument(name)
	}
}

// command reads a command and its arguments. Input is what a pipe gives it, if anything.
func (r *psReader) command(input *psValue) psValue {
	var texts, guesses []string
	for r.skip(" ,"); !r.atEnd(); r.skip(" ,") {
		switch {
		case r.redirection():
		case r.take("--% "):
			// The rest of the line goes to the program as it is.
			rest := strings.TrimLeftFunc(r.rest, func(c rune) bool { return c != '\n' && c != '|' })
			words := strings.Fields(strings.ReplaceAll(strings.TrimSuffix(r.rest, rest), `"`, ""))
			texts, guesses, r.rest = append(texts, words...), append(guesses, words...), rest
			r.found.opaque = true
		case texts == nil && r.at("{"):
			r.block()
			return psComputed
		default:
			value := r.word()
			texts, guesses = append(texts, strings.Split(value.text, fieldBreak)...), append(guesses, strings.Split(value.guess, fieldBreak)...)
			if r.skipAfterToken(" "); r.take(",") {
				r.skip(" \n")
			}
		}
	}
	outerInput, outerPiped := r.input, r.piped
	if r.input, r.piped = unseen, input != nil; r.piped {
		r.input = input.guess
	}
	if !slices.Equal(texts, guesses) {
		r.apart(func() { r.invoke(texts) })
	}
	r.invoke(guesses)
	r.input, r.piped = outerInput, outerPiped
	return r.output(guesses, input)
}

// output is what a command gives. It is unknown, but may hold what the command only passes on.
func (r *psReader) output(words []string, input *psValue) psValue {
	if len(words) == 0 {
		return psComputed
	}
	var items []string
	name := programName(words[0])
	if name = cmp.Or(cmdletOf(name), name); name == "write-output" {
		items = slices.Clone(words[1:])
	}
	if input != nil && listed("write-output where-object select-object sort-object sort tee-object get-unique", name) {
		items = append(items, input.guess)
	}
	guess := strings.Join(append(items, psComputed.guess), fieldBreak)
	if !r.spend(len(guess)) {
		return psComputed
	}
	return psValue{psComputed.text, guess}
}
