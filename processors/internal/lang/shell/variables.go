package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	defaultIFS = " \t\n"
	// workingDir is kept as a variable that no script can name.
	workingDir = "."
)

// change records the values that a variable had before it was set.
type change struct {
	name string
	old  []string
}

// values returns everything that a variable may hold at this point.
func (w *walker) values(name string) []string {
	values := w.current(name)
	if w.repeats > 0 && name != "@" {
		w.reread[name] = true
		if later := w.foreseen[name]; later != nil {
			return union(values, later)
		}
	}
	return values
}

func (w *walker) current(name string) []string {
	if values := w.variables[name]; values != nil {
		return values
	}
	switch name {
	case "IFS":
		return []string{defaultIFS}
	case workingDir:
		return []string{""}
	}
	return []string{unknown("$" + name)}
}

func (w *walker) set(name string, values ...string) {
	if w.reread[name] {
		w.late[name] = union(union(w.late[name], []string{unseen}), values)
	}
	w.bind(name, values...)
}

// bind is set for a variable that is given a value afresh before each use.
func (w *walker) bind(name string, values ...string) {
	w.changes = append(w.changes, change{name, w.current(name)})
	w.variables[name] = union(nil, values)
}

func union(values, more []string) []string {
	values = slices.Clip(values)
	for _, value := range more {
		if len(values) >= maxValues {
			value = unseen
		}
		if !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}

// perhaps walks code that may not run: afterwards variables hold old values or new.
func (w *walker) perhaps(walk func()) {
	start := len(w.changes)
	walk()
	for _, c := range w.changes[start:] {
		if w.spend(stepCost * len(c.old)) {
			w.variables[c.name] = union(w.current(c.name), c.old)
		}
	}
}

// apart walks code whose assignments end with it, as in a subshell.
func (w *walker) apart(walk func()) {
	start := len(w.changes)
	walk()
	for _, c := range slices.Backward(w.changes[start:]) {
		w.variables[c.name] = c.old
	}
	w.changes = w.changes[:start]
}

// repeatedly walks code that may run again after later assignments.
func (w *walker) repeatedly(walk func()) {
	w.repeats++
	w.perhaps(walk)
	w.repeats--
}

func (w *walker) assign(a *syntax.Assign) {
	if a.Name == nil {
		for _, arg := range slices.Concat(w.readings(func() []string { return w.fields([]*syntax.Word{a.Value}) })...) {
			if name, value, ok := strings.Cut(arg, "="); ok {
				w.export(name, value)
			} else if strings.HasPrefix(arg, "-") && strings.ContainsAny(arg, "nlu") {
				w.found.opaque = true // references and case conversion change values out of sight
			}
		}
		return
	}
	if a.Naked {
		return
	}
	name := a.Name.Value
	w.export(name, slices.Concat(w.readings(func() []string {
		value, joint := w.text(a.Value, assigned), ""
		if a.Array != nil {
			var items []*syntax.Word
			for _, item := range a.Array.Elems {
				if item.Index != nil || item.Value == nil {
					return []string{unknown("$" + name)}
				}
				items = append(items, item.Value)
			}
			value, joint = strings.Join(w.fields(items), fieldBreak), fieldBreak
		}
		if a.Index != nil {
			return []string{unknown("$" + name)}
		}
		if a.Append {
			value = w.pick(name, w.values(name)...) + joint + value
			w.spend(len(value))
		}
		return []string{value}
	})...)...)
}

// export sets a variable, and follows those whose values programs act on.
func (w *walker) export(name string, values ...string) {
	w.set(name, values...)
	for _, value := range values {
		switch {
		case listed("EDITOR VISUAL PAGER PROMPT_COMMAND GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_PAGER GIT_SSH_COMMAND GIT_EXTERNAL_DIFF", name):
			w.child(value, nil)
		case listed("BASH_ENV LD_PRELOAD GIT_CONFIG_PARAMETERS GIT_CONFIG_COUNT", name):
			w.found.opaque = true
		case name == "GLOBIGNORE":
			w.found.dotglob = true
		}
	}
}

// builtin follows the commands that change the shell's own state.
func (w *walker) builtin(c *command, input string) {
	args := c.words[1:]
	switch c.name {
	case "cd", "pushd":
		w.changeDir(c.operands)
	case "popd":
		w.bind(workingDir, "")
	case "read", "mapfile", "readarray", "getopts", "unset":
		for _, name := range args {
			w.set(name, unknown("$"+name))
		}
	case "printf":
		if len(args) > 1 && args[0] == "-v" {
			w.set(args[1], printed(append([]string{"printf"}, args[2:]...), ""))
		}
	case "shift":
		w.bind("@", unknown("$@"))
	case "set":
		if len(args) > 0 && args[0] == "--" {
			w.bind("@", strings.Join(args[1:], fieldBreak))
		} else if len(c.operands) > 0 {
			w.bind("@", unknown("$@"))
		}
	case "shopt", "setopt":
		w.found.dotglob = w.found.dotglob || anyListed("dotglob globdots glob_dots", args)
	case "export", "declare", "typeset", "local", "readonly":
		w.environment(args)
	case "alias":
		for _, arg := range args {
			if name, value, ok := strings.Cut(arg, "="); ok {
				w.aliases[name] = value
			}
		}
	case "eval":
		if len(args) > 0 && args[0] == "--" {
			args = args[1:]
		}
		w.script(strings.Join(args, " "))
	case "trap":
		if len(c.operands) > 1 {
			w.repeatedly(func() { w.script(c.operands[0].text) })
		}
	case "source", ".":
		w.found.opaque = true
		if anyListed(standardInputs, args) {
			w.child(input, nil)
		}
	case "hash", "enable":
		w.found.opaque = w.found.opaque || c.has("-p -f")
	}
}

// environment sets the NAME=value words that lead args, and returns the rest.
func (w *walker) environment(args []string) []string {
	for ; len(args) > 0; args = args[1:] {
		name, value, ok := strings.Cut(args[0], "=")
		if !ok || !known(name) {
			break
		}
		w.export(name, value)
		w.pathLike(value)
	}
	return args
}
