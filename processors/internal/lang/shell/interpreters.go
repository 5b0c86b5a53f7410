package shell

import (
	"slices"
	"strings"
)

const standardInputs = "- /dev/stdin /dev/fd/0 /proc/self/fd/0"

// interpreter follows shells, and notes code in other languages. It reports
// whether it has dealt with all of c's words.
func (w *walker) interpreter(c *command) bool {
	var g grammar
	var inline string // the options that take code
	switch strings.TrimRight(c.name, "0123456789.") {
	case "sh", "bash", "rbash", "zsh", "dash", "ash", "ksh", "mksh", "fish", "csh", "tcsh":
		w.shell(c.words[1:])
		return true
	case "powershell", "pwsh":
		w.powerShellProgram(c.words[1:])
		return false
	case "cmd":
		w.cmd(c.words[1:])
		return false
	case "at", "batch":
		w.shellInput(nil)
		return false
	case "awk", "gawk", "mawk":
		w.found.opaque = w.found.opaque || slices.ContainsFunc(c.operands, func(o operand) bool { return awkRuns(o.text) })
		return false
	case "deno":
		w.found.opaque = w.found.opaque || len(c.rest) == 0 && len(c.options) == 0 || anyListed("eval -", c.rest)
		return false
	case "bun":
		w.found.opaque = w.found.opaque || len(c.words) > 1 && listed("-e -p --eval --print", c.words[1])
		return false
	case "python", "pypy", "py":
		g.valued, inline = "-c -m -W -X", "-c"
		if module := pythonModule(g, c.words[1:]); module != nil {
			w.run(module)
			return true
		}
	case "node", "nodejs", "tsx", "ts-node":
		g.valued, inline = "-e -r --eval --require --import --loader --input-type", "-e -p --eval --print"
	case "perl":
		g.valued, g.attached, inline = "-e -E -I", "-M -m -i -F -x", "-e -E"
	case "ruby":
		g.valued, g.attached, inline = "-e -I -r -C", "-i -F", "-e"
	case "php":
		g.valued, inline = "-r -d -c", "-r -R -B -E"
	case "lua", "luajit", "rscript", "osascript", "julia":
		g.valued, inline = "-e", "-e --eval"
	default:
		return false
	}
	options, rest := g.leading(c.words[1:])
	switch {
	case hasOption(options, inline):
		w.foreignCode(strings.Join(c.words[1:], " "))
	case len(rest) > 0 && !listed(standardInputs, rest[0]):
		w.found.opaque = w.found.opaque || strings.HasSuffix(rest[0], unknownEnd)
	case len(rest) > 0 || w.piped || w.input != unseen || !hasOption(options, "-V -v -h -S --version --help --test"):
		w.foreignCode(w.input)
	}
	return false
}

// pythonModule returns the module that -m names and its arguments. Both -m and -c end Python's own options.
func pythonModule(g grammar, args []string) []string {
	var options []option
	for len(args) > 0 && isOption(args[0]) {
		options, args, _ = g.readOption(options[:0], args)
		switch last := options[len(options)-1]; last.name {
		case "-m":
			return append([]string{last.value}, args...)
		case "-c":
			return nil
		}
	}
	return nil
}

// foreignCode notes code that is not read, apart from quoted strings that may name files.
func (w *walker) foreignCode(code string) {
	w.found.opaque = true
	w.spend(len(code))
	for piece := range strings.FieldsFuncSeq(code, func(r rune) bool { return r == '\'' || r == '"' }) {
		if !strings.ContainsAny(piece, " \n(),;") {
			w.pathLike(piece)
		}
	}
}

// awkRuns reports whether an awk program calls system or pipes to or from a command.
func awkRuns(program string) bool {
	program = strings.ReplaceAll(strings.ReplaceAll(program, " ", ""), "||", "")
	return strings.Contains(program, "system(") || strings.Contains(program, "|getline") ||
		strings.Contains(program, "print") && strings.Contains(strings.ReplaceAll(program, `"|"`, ""), `|"`)
}

func (w *walker) shell(args []string) {
	var letters strings.Builder
	for len(args) > 0 && args[0] != "" && strings.Contains("-+", args[0][:1]) {
		word, values := args[0], 0
		args = args[1:]
		if word == "--" || word == "-" {
			break
		}
		switch {
		case word == "--version" || word == "--help":
			return
		case word == "--command":
			letters.WriteByte('c')
		case word == "--rcfile" || word == "--init-file":
			values, w.found.opaque = 1, true
		case !strings.HasPrefix(word, "--"):
			letters.WriteString(word)
			values = strings.Count(strings.ToLower(word), "o")
		}
		values = min(values, len(args))
		w.found.dotglob = w.found.dotglob || anyListed("dotglob", args[:values])
		args = args[values:]
	}
	switch flags := letters.String(); {
	case strings.Contains(flags, "c") && len(args) > 0:
		w.apart(func() {
			if len(args) > 1 {
				w.bind("0", args[1])
			}
			w.child(args[0], args[min(2, len(args)):])
		})
	case len(args) == 0 || strings.Contains(flags, "s") || listed(standardInputs, args[0]):
		w.shellInput(args)
	default:
		w.found.opaque = w.found.opaque || flags != "-n" // -n only checks syntax
		for _, arg := range args {
			w.argument(arg)
		}
	}
}

// shellInput walks standard input as a script.
func (w *walker) shellInput(args []string) {
	input := w.input
	w.found.opaque = w.found.opaque || w.piped
	w.input = unseen
	if input == unseen {
		w.found.opaque = true
	} else {
		w.child(input, args)
	}
	w.input = input
}

// cmd is opaque, since its language is not Bash, but plain commands read alike in both.
func (w *walker) cmd(args []string) {
	w.found.opaque = true
	if at := slices.IndexFunc(args, func(arg string) bool { return listed("/c /k", strings.ToLower(arg)) }); at >= 0 {
		w.child(strings.Join(args[at+1:], " "), nil)
	}
}
