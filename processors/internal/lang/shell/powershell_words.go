package shell

import (
	"slices"
	"strconv"
	"strings"
)

// word reads one argument of a command. It always takes at least one character.
func (r *psReader) word() psValue {
	ahead := *r
	if ahead.take("$") && ahead.variableName() != "" && (ahead.at("[") || ahead.atMember()) || r.at(`'"({@`) || strings.HasPrefix(r.rest, "$(") {
		return r.operand()
	}
	var value psValue
	for r.rest != "" && !r.at(" \n;|&(){},") && r.limit == nil {
		if r.at(`'"`) {
			value = r.join(value, "", r.quoted())
		} else {
			value = r.join(value, "", r.piece(" \n;|&(){},'\""))
		}
	}
	return value
}

// piece reads an escape, a variable, a subexpression, or plain text up to the next of those or of stops.
func (r *psReader) piece(stops string) psValue {
	switch {
	case r.take("`u{"):
		code, _ := strconv.ParseInt(r.takeThrough("}"), 16, 32)
		return psLiteral(unmarked(string(rune(code))))
	case r.take("`") && r.rest != "":
		escaped := r.rest[:1]
		if at := strings.Index("0abefnrtv", escaped); at >= 0 {
			escaped = "\x00\a\b\x1b\f\n\r\t\v"[at : at+1]
		}
		r.rest = r.rest[1:]
		return psLiteral(escaped)
	case r.take("$("):
		return r.statements(")")
	case r.take("$"):
		return r.variable()
	case r.rest == "":
		return psValue{}
	}
	end := len(r.rest)
	if at := strings.IndexAny(r.rest[1:], stops+"`$"); at >= 0 {
		end = at + 1
	}
	text := r.rest[:end]
	r.rest = r.rest[end:]
	return psLiteral(text)
}

// quoted reads a string or a here-string.
func (r *psReader) quoted() psValue {
	isHere := r.take("@")
	quote := r.rest[:1]
	r.rest = r.rest[1:]
	end := quote
	if isHere {
		r.rest, end = strings.TrimLeft(r.rest, " "), "\n"+quote+"@"
	}
	var text, guess strings.Builder
	for r.spend(stepCost) {
		var next psValue
		switch {
		case !isHere && r.take(quote+quote):
			next = psLiteral(quote)
		case r.take(end):
			return psValue{text.String(), guess.String()}
		case r.rest == "":
			r.found.opaque = true
			return psValue{text.String(), guess.String()}
		case quote == "'":
			plain, _, _ := strings.Cut(r.rest, end)
			next, r.rest = psLiteral(plain), r.rest[len(plain):]
		default:
			next = r.piece(end[:1])
		}
		r.spend(len(next.guess))
		text.WriteString(strings.ReplaceAll(next.text, fieldBreak, " "))
		guess.WriteString(strings.ReplaceAll(next.guess, fieldBreak, " "))
	}
	return psValue{}
}

// variableName reads what follows a $, in lower case and without a scope.
func (r *psReader) variableName() string {
	var name string
	if r.take("{") {
		name = r.takeThrough("}")
	} else if name = r.takeWhile(""); name != "" && !strings.HasPrefix(r.rest, "::") && r.take(":") {
		name += ":" + r.takeWhile("")
	}
	name = strings.ToLower(name)
	if scope, inner, _ := strings.Cut(name, ":"); listed("global script local private using variable", scope) {
		return inner
	}
	return name
}

func (r *psReader) variable() psValue {
	name := r.variableName()
	switch {
	case name == "":
		if !r.take("?") && !r.take("^") && !r.take("$") {
			return psLiteral("$")
		}
	case listed("home env:home env:userprofile", name):
		return psLiteral(unknown("$HOME"))
	case name == "pwd":
		return psLiteral(unknown("$PWD"))
	case strings.Contains(name, ":") && strings.ContainsAny(name, `.\/`):
		r.argument(name) // ${C:\a.txt} is the content of that file.
	}
	return r.valueOf(name)
}

func (r *psReader) valueOf(name string) psValue {
	value := psLiteral(unknown("$" + name))
	if given := slices.DeleteFunc(slices.Clone(r.variables["$"+name]), func(v string) bool { return v == unknown("$$"+name) }); len(given) > 0 {
		value.guess = strings.Join(given, fieldBreak)
		r.spend(len(value.guess))
	}
	return value
}

// operand reads a value with its members, calls and indexes.
func (r *psReader) operand() (value psValue) {
	switch {
	case r.at(`'"`), strings.HasPrefix(r.rest, `@'`), strings.HasPrefix(r.rest, `@"`):
		value = r.quoted()
	case r.take("("), r.take("$("), r.take("@("):
		value = r.statements(")")
	case r.take("@{"):
		r.list("}", r.entry)
		value = psComputed
	case r.at("{"):
		value = r.block()
	case r.at("["):
		r.typeName()
	case r.take("$"):
		value = r.variable()
	case r.take("@"):
		// Splatting gives parameters that the text does not show. A word such as @types/node is none.
		value = r.variable()
		r.found.opaque = r.found.opaque || r.atEnd() || r.at(" >")
	default:
		value = psLiteral(r.takeWhile("."))
	}
	for r.limit == nil {
		switch {
		case r.atMember():
			r.member()
		case value.text != "" && r.take("["):
			r.statements("]")
		default:
			return value
		}
		value = psValue{psComputed.text, value.guess}
		if value.guess == "" {
			value = psComputed
		}
	}
	return value
}

// entry reads one key and value of a hash table.
func (r *psReader) entry() psValue {
	if r.takeWhile("-.") == "" && r.at(`'"$(`) {
		r.operand()
	}
	if r.skip(" "); !r.take("=") {
		r.found.opaque = true
	}
	r.skip(" \n")
	return r.pipeline()
}

func (r *psReader) atMember() bool {
	ahead := *r
	return ahead.take("::") || (ahead.take(".") || ahead.take("?.")) && (ahead.at(`'"$(`) || ahead.takeWhile("") != "")
}

// plainMethods run no program and no text.
const plainMethods = "add append appendline clear contains containskey count endswith equals foreach getenumerator gettype indexof insert " +
	"lastindexof padleft padright remove replace split startswith substring tolower tolowerinvariant tostring toupper trim trimend trimstart where " +
	"adddays addhours addminutes addseconds ceiling floor max min round escape format ismatch match matches join isnullorempty isnullorwhitespace " +
	"combine exists getdirectoryname getextension getfilename getfilenamewithoutextension getfullpath gettemppath getenvironmentvariable newguid parse " +
	"getbytes getstring readallbytes readalllines readalltext writeallbytes writealllines writealltext writeline"

// member reads a property or a call. Any method of .NET may start a program, so one that is not known is opaque.
func (r *psReader) member() {
	isStatic := r.take("::")
	_, _ = r.take("?"), r.take(".")
	name := strings.ToLower(r.takeWhile(""))
	if name == "" && r.at(`'"$(`) {
		r.found.opaque = true
		return // The name is read next, as a value.
	}
	if !r.at("({") {
		return
	}
	isPlain := listed(plainMethods, name)
	r.found.opaque = r.found.opaque || !isPlain
	if r.at("{") {
		r.block()
	} else if r.take("(") {
		if args := r.statements(")"); !isPlain || isStatic && !listed("writeline format escape ismatch match matches replace", name) {
			r.asFiles(args)
		}
	}
}

// typeName reads a type or an attribute, with its brackets.
func (r *psReader) typeName() {
	for depth := 0; r.rest != "" && r.limit == nil; {
		switch {
		case r.take("["):
			depth++
		case r.take("]"):
			if depth--; depth == 0 {
				return
			}
		case r.at(`'"`):
			r.quoted()
		case r.at("{"):
			r.block()
		case r.at("#;|"), strings.HasPrefix(r.rest, "$("):
			r.found.opaque = true
			return
		default:
			r.rest = r.rest[1:]
		}
	}
	r.found.opaque = true
}
