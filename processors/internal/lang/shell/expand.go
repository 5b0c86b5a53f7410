package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

const (
	maxBraces   = 100 // in one word
	maxReadings = 512 // of one command, over the possible values of its variables
)

// choice is something with several possible values, and the one being tried.
type choice struct {
	name         string
	index, count int
}

// readings returns what read gives for each mix of the values that it picks from.
func (w *walker) readings(read func() []string) [][]string {
	w.choices = w.choices[:0]
	var all [][]string
	for w.limit == nil {
		all = append(all, read())
		i := 0
		for ; i < len(w.choices); i++ {
			c := &w.choices[i]
			if c.index = (c.index + 1) % c.count; c.index > 0 {
				break
			}
		}
		if i == len(w.choices) {
			break
		}
		if len(all) == maxReadings {
			w.found.opaque = true
			break
		}
	}
	return slices.CompactFunc(all, slices.Equal)
}

func (w *walker) pick(name string, values ...string) string {
	if len(values) == 1 {
		return values[0]
	}
	w.spend(len(w.choices))
	for _, c := range w.choices {
		if c.name == name {
			return values[c.index%len(values)]
		}
	}
	w.choices = append(w.choices, choice{name: name, count: len(values)})
	return values[0]
}

// fields expands words as a shell does a command's arguments.
func (w *walker) fields(words []*syntax.Word) []string {
	all := make([]string, 0, len(words))
	for _, word := range words {
		for _, variant := range w.braces(word) {
			for field := range strings.SplitSeq(w.parts(variant.Parts, bare), fieldBreak) {
				if field != "" && w.spend(stepCost) {
					all = append(all, strings.ReplaceAll(field, quoteMark, ""))
				}
			}
		}
	}
	return all
}

// text expands a word that is not split, such as an assigned value.
func (w *walker) text(word *syntax.Word, q quoting) string {
	if word == nil {
		return ""
	}
	return strings.ReplaceAll(strings.ReplaceAll(w.parts(word.Parts, q), quoteMark, ""), fieldBreak, " ")
}

func (w *walker) braces(word *syntax.Word) []*syntax.Word {
	count, size := 0, int(word.End().Offset())-int(word.Pos().Offset())
	for _, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			count += strings.Count(lit.Value, "{")
		}
	}
	if count == 0 {
		return []*syntax.Word{word}
	}
	if count > maxBraces {
		w.limit = errTooLarge
		return nil
	}
	split := *word
	syntax.SplitBraces(&split)
	for i, part := range split.Parts {
		if brace, ok := part.(*syntax.BraceExp); ok && longSequence(brace) {
			split.Parts[i] = &syntax.SglQuoted{Value: unknown("{" + brace.Elems[0].Lit() + ".." + brace.Elems[1].Lit() + "}")}
		}
	}
	var all []*syntax.Word
	for variant, err := range expand.BracesSeq(nil, &split) {
		if err != nil || !w.spend(max(size, 0)+count*stepCost) {
			w.limit = errTooLarge
			return nil
		}
		all = append(all, variant)
	}
	return all
}

// longSequence is true of {1..100000}, which is ordinary and not worth spelling out.
func longSequence(brace *syntax.BraceExp) bool {
	if !brace.Sequence {
		return false
	}
	from, _ := strconv.Atoi(brace.Elems[0].Lit())
	to, _ := strconv.Atoi(brace.Elems[1].Lit())
	return max(from, to)-min(from, to) > maxValues
}

type quoting int

const (
	bare     quoting = iota // split, and wildcards count
	assigned                // unquoted, but neither split nor globbed
	doubled                 // in double quotes
	document                // in a here-document
	verbatim                // in a here-document with a quoted delimiter
)

func (w *walker) parts(parts []syntax.WordPart, q quoting) string {
	var b strings.Builder
	for _, part := range parts {
		text := w.part(part, q)
		if !w.spend(len(text) + 1) {
			return ""
		}
		if len(parts) == 1 {
			return text
		}
		b.WriteString(text)
	}
	return b.String()
}

func (w *walker) part(part syntax.WordPart, q quoting) string {
	switch part := part.(type) {
	case *syntax.Lit:
		return unescape(part.Value, q)
	case *syntax.SglQuoted:
		if part.Dollar {
			text, _, _ := strings.Cut(format(strings.ReplaceAll(part.Value, "%", "%%"), []string{}), "\x00")
			return quoteMark + unmarked(text)
		}
		return quoteMark + part.Value
	case *syntax.DblQuoted:
		return quoteMark + w.parts(part.Parts, doubled)
	case *syntax.ParamExp:
		return w.split(w.parameter(part), q)
	case *syntax.CmdSubst:
		return w.split(w.substitution(part), q)
	case *syntax.ExtGlob:
		return "@(" + wildStar + part.Pattern.Value + ")"
	case *syntax.ProcSubst:
		return unknown("<(...)")
	}
	return unknown("$((...))")
}

func unescape(text string, q quoting) string {
	if q == verbatim || !strings.ContainsAny(text, `\*?[`) {
		return text
	}
	var b strings.Builder
	for {
		before, rest, _ := strings.Cut(text, `\`)
		ended := len(before) >= len(text)-1
		if ended {
			before = text
		}
		if q == bare {
			before = markWildcards(before)
		}
		b.WriteString(before)
		if ended {
			return b.String()
		}
		if special := strings.Contains("$`\\", rest[:1]); q == document && !special || q == doubled && !special && rest[0] != '"' {
			b.WriteByte('\\')
		}
		b.WriteByte(rest[0])
		text = rest[1:]
	}
}

// format is printf, applied until args are used up.
func format(layout string, args []string) string {
	var b strings.Builder
	for b.Len() <= maxScriptBytes {
		text, used, err := expand.Format(&expand.Config{}, layout, args)
		if err != nil {
			break
		}
		b.WriteString(text)
		if used == 0 || used >= len(args) {
			return b.String()
		}
		args = args[used:]
	}
	return unseen
}

// split breaks an unquoted expansion into fields.
func (w *walker) split(value string, q quoting) string {
	if q != bare {
		return value
	}
	separators := w.pick("IFS", w.values("IFS")...)
	if !known(separators) || len(separators) > maxValues {
		separators = defaultIFS
	}
	inUnknown := false
	return markWildcards(strings.Map(func(r rune) rune {
		switch mark := string(r); {
		case mark == unknownStart || mark == unknownEnd:
			inUnknown = mark == unknownStart
		case !inUnknown && strings.ContainsRune(separators, r):
			return []rune(fieldBreak)[0]
		}
		return r
	}, value))
}

func (w *walker) parameter(p *syntax.ParamExp) string {
	if p.Param == nil || p.Excl || p.Length || p.Slice != nil || p.Repl != nil {
		return unknown("${...}")
	}
	name := p.Param.Value
	if name == "*" {
		name = "@"
	}
	var value string
	if position, err := strconv.Atoi(name); err == nil && position > 0 {
		value = element(w.pick("@", w.values("@")...), position-1, name)
	} else if value = w.pick(name, w.values(name)...); name != "@" {
		subscript := "0"
		if p.Index != nil {
			subscript = ""
			if word, ok := p.Index.(*syntax.Word); ok {
				subscript = word.Lit()
			}
		}
		if index, err := strconv.Atoi(subscript); err == nil {
			value = element(value, index, name)
		} else if subscript != "@" && subscript != "*" {
			return unknown("${...}")
		}
	}
	w.spend(len(value))
	if p.Exp == nil {
		return value
	}
	switch p.Exp.Op {
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull:
		if value != "" && known(value) {
			return value
		}
		return w.pick(":-"+name, value, w.text(p.Exp.Word, assigned))
	case syntax.AlternateUnset, syntax.AlternateUnsetOrNull:
		return w.pick(":+"+name, unknown("${...}"), w.text(p.Exp.Word, assigned))
	case syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
		return value
	default:
		return unknown("${...}")
	}
}

func element(array string, index int, name string) string {
	for item := range strings.SplitSeq(array, fieldBreak) {
		if index == 0 && (known(item) || item != unknown("$@")) {
			return item
		}
		if !known(item) {
			break // it may be any number of items
		}
		index--
	}
	return unknown("$" + name)
}

// substitution is always possibly unknown, but also tries what the plainest ones print.
func (w *walker) substitution(s *syntax.CmdSubst) string {
	result := unknown("$(...)")
	if len(s.Stmts) != 1 {
		return result
	}
	call, ok := s.Stmts[0].Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) < 2 {
		return result
	}
	switch call.Args[0].Lit() {
	case "which", "command":
		return w.pick("$(", result, result+"/"+w.text(call.Args[len(call.Args)-1], assigned))
	case "echo", "printf":
		return w.pick("$(", result, strings.TrimRight(printed(w.fields(call.Args), unseen), "\n"))
	}
	return result
}

// printed returns a command's output, where its words and its input show it.
func printed(words []string, input string) string {
	if len(words) == 0 {
		return unseen
	}
	switch name, args := programName(words[0]), words[1:]; {
	case name == "echo":
		escapes := false
		for len(args) > 0 && listed("-n -e -E -ne -en", args[0]) {
			escapes = escapes || strings.Contains(args[0], "e")
			args = args[1:]
		}
		if escapes {
			return format("%b\n", []string{strings.Join(args, " ")})
		}
		return strings.Join(args, " ") + "\n"
	case name == "printf" && len(args) > 0:
		return format(args[0], args[1:])
	case name == "tee", name == "cat" && len(args) == 0:
		return input
	}
	return unseen
}
