package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// walker goes through a script in the order in which a shell would.
type walker struct {
	found       *Script
	limit       error // once set, the walk unwinds
	depth, work int

	input  string // standard input of the current statement, as a word
	piped  bool   // that input comes from a pipe
	output string // what the last command printed

	variables map[string][]string
	changes   []change
	choices   []choice
	functions map[string]*syntax.Stmt
	aliases   map[string]string // git's are under "git NAME"
	expanding map[string]bool   // functions and aliases now being followed
	named     map[string]bool   // the files found so far

	// A loop or a function may read a value that is assigned further down. The
	// first walk gathers those in late, and a second one has them as foreseen.
	repeats        int
	reread         map[string]bool
	late, foreseen map[string][]string
}

func newWalker(foreseen map[string][]string) *walker {
	return &walker{
		found: &Script{}, input: unseen, foreseen: foreseen,
		variables: map[string][]string{}, functions: map[string]*syntax.Stmt{}, aliases: map[string]string{},
		expanding: map[string]bool{}, named: map[string]bool{}, reread: map[string]bool{}, late: map[string][]string{},
	}
}

// spend counts work, and reports whether the walk may go on.
func (w *walker) spend(work int) bool {
	if w.work += work; w.work > maxWork && w.limit == nil {
		w.limit = errTooLarge
	}
	return w.limit == nil
}

// enter goes one level deeper. Whatever it reports, leave must follow.
func (w *walker) enter() bool {
	if w.depth++; w.depth > maxDepth && w.limit == nil {
		w.limit = errTooDeep
	}
	return w.spend(stepCost)
}

func (w *walker) leave() { w.depth-- }

// child walks text in a new shell that has args as $1 and on.
func (w *walker) child(text string, args []string) {
	w.apart(func() {
		w.bind("@", strings.Join(args, fieldBreak))
		w.script(text)
	})
}

func (w *walker) stmts(stmts []*syntax.Stmt) {
	for _, stmt := range stmts {
		w.stmt(stmt)
	}
}

func (w *walker) stmt(s *syntax.Stmt) {
	defer w.leave()
	if !w.enter() {
		return
	}
	input, piped := w.input, w.piped
	for _, r := range s.Redirs {
		w.redirect(r)
	}
	w.output = unseen
	if s.Background {
		w.apart(func() { w.clause(s.Cmd) })
	} else {
		w.clause(s.Cmd)
	}
	w.input, w.piped = input, piped
}

func (w *walker) redirect(r *syntax.Redirect) {
	w.inside(r.Word)
	feed := func(word *syntax.Word, q quoting) string {
		text := strings.Join(slices.Concat(w.readings(func() []string { return []string{w.text(word, q)} })...), "\n")
		if r.N == nil || r.N.Value == "0" {
			w.input, w.piped = text, false
		}
		return text
	}
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		if r.Hdoc != nil {
			w.inside(r.Hdoc)
		}
		if delimiter := r.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
			feed(r.Hdoc, verbatim)
		} else {
			// Bash joins continued lines before it looks for the delimiter; the parser does not.
			if _, after, ok := strings.Cut("\n"+feed(r.Hdoc, document), "\n"+delimiter+"\n"); ok {
				w.script(after)
				w.found.opaque, w.found.err = true, errSplitDelimiter
			}
		}
	case syntax.WordHdoc:
		feed(r.Word, assigned)
	default:
		duplicates := r.Op == syntax.DplIn || r.Op == syntax.DplOut
		for _, target := range w.possible(r.Word) {
			if !duplicates || strings.Trim(target, "0123456789-") != "" {
				w.file(target)
			}
		}
		if r.Op == syntax.RdrIn || r.Op == syntax.RdrInOut || r.Op == syntax.DplIn {
			w.input = unseen
		}
	}
}

// possible returns every field that words may expand to.
func (w *walker) possible(words ...*syntax.Word) []string {
	return slices.Concat(w.readings(func() []string { return w.fields(words) })...)
}

func (w *walker) clause(cmd syntax.Command) {
	switch c := cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		w.call(c)
	case *syntax.BinaryCmd:
		w.chain(c)
	case *syntax.Block:
		w.stmts(c.Stmts)
	case *syntax.Subshell:
		w.apart(func() { w.stmts(c.Stmts) })
	case *syntax.IfClause:
		for ; c != nil; c = c.Else {
			w.perhaps(func() { w.stmts(c.Cond); w.stmts(c.Then) })
		}
	case *syntax.WhileClause:
		w.repeatedly(func() { w.stmts(c.Cond); w.stmts(c.Do) })
	case *syntax.ForClause:
		w.loop(c)
	case *syntax.FuncDecl:
		if c.Name != nil {
			w.functions[c.Name.Value] = c.Body
		}
		w.apart(func() {
			w.bind("@", unknown("$@"))
			w.repeatedly(func() { w.stmt(c.Body) })
		})
	case *syntax.DeclClause:
		w.inside(c)
		words := []string{c.Variant.Value}
		for _, a := range c.Args {
			w.assign(a)
			switch {
			case a.Name == nil:
				words = append(words, w.possible(a.Value)...)
			case a.Naked:
				words = append(words, a.Name.Value)
			default:
				words = append(words, a.Name.Value+"="+strings.ReplaceAll(strings.Join(w.current(a.Name.Value), " "), fieldBreak, " "))
			}
		}
		w.found.commands = append(w.found.commands, readCommand(words))
	default:
		w.inside(c)
	}
}

// chain walks a && b && c or a | b | c as one list, so that length is not depth.
func (w *walker) chain(c *syntax.BinaryCmd) {
	links := []*syntax.BinaryCmd{c}
	isPipe := func(c *syntax.BinaryCmd) bool { return c.Op == syntax.Pipe || c.Op == syntax.PipeAll }
	for {
		left, ok := c.X.Cmd.(*syntax.BinaryCmd)
		if !ok || isPipe(left) != isPipe(c) || len(c.X.Redirs) > 0 {
			break
		}
		c = left
		links = append(links, c)
	}
	slices.Reverse(links)
	if isPipe(c) {
		w.apart(func() { w.stmt(c.X) })
		for _, link := range links {
			w.input, w.piped = w.output, true
			w.perhaps(func() { w.stmt(link.Y) }) // zsh runs the last one in the shell itself
		}
		return
	}
	w.stmt(c.X)
	for len(links) > 0 {
		w.perhaps(func() {
			for first := true; len(links) > 0 && (first || links[0].Op == syntax.AndStmt); first = false {
				link := links[0]
				links = links[1:]
				w.stmt(link.Y)
				if link.Op == syntax.OrStmt {
					return
				}
			}
		})
	}
}

func (w *walker) loop(c *syntax.ForClause) {
	w.inside(c.Loop)
	if iter, ok := c.Loop.(*syntax.WordIter); ok {
		items := w.possible(iter.Items...)
		if len(items) > maxValues {
			for _, item := range items[maxValues:] {
				w.file(item)
			}
		}
		w.bind(iter.Name.Value, items...)
	}
	w.repeatedly(func() { w.stmts(c.Do) })
}

// inside walks the statements that lie within a node, such as substitutions.
func (w *walker) inside(root syntax.Node) {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch n := node.(type) {
		case nil:
			w.leave()
			return true
		case *syntax.Lit:
			return false
		case *syntax.CmdSubst:
			w.apart(func() { w.stmts(n.Stmts) })
			return false
		case *syntax.ProcSubst:
			input := w.input
			w.input = unseen
			w.apart(func() { w.stmts(n.Stmts) })
			w.input = input
			return false
		case *syntax.Stmt:
			w.perhaps(func() { w.stmt(n) })
			return false
		case *syntax.ExtGlob:
			// The parser keeps the pattern as text, but Bash runs substitutions in it.
			w.found.opaque = w.found.opaque || strings.ContainsAny(n.Pattern.Value, "$`")
		case *syntax.ParamExp:
			if n.Exp != nil && n.Exp.Op == syntax.OtherParamOps && n.Exp.Word != nil && n.Exp.Word.Lit() == "P" {
				w.found.opaque = true // ${x@P} runs the substitutions in x
			}
		}
		if !w.enter() {
			w.leave()
			return false
		}
		return true
	})
}

func (w *walker) call(c *syntax.CallExpr) {
	w.inside(c)
	readings := w.readings(func() []string { return w.fields(c.Args) })
	walk := func() {
		for _, a := range c.Assigns {
			w.assign(a)
			if len(c.Args) > 0 && a.Name != nil {
				for _, value := range w.current(a.Name.Value) {
					w.pathLike(value)
				}
			}
		}
		for _, words := range readings {
			w.run(words)
			w.output = printed(words, w.input)
		}
	}
	if len(readings) > 1 || len(c.Assigns) > 0 && len(c.Args) > 0 {
		w.perhaps(walk)
	} else {
		walk()
	}
}

// run records one command, and whatever it would run in its turn.
func (w *walker) run(words []string) {
	defer w.leave()
	if !w.enter() || len(words) == 0 {
		return
	}
	for _, word := range words {
		w.spend(len(word) + stepCost)
	}
	c := readCommand(words)
	w.found.commands = append(w.found.commands, c)
	if !certain(words[0]) || c.hidesSubcommand() {
		w.found.opaque = true
	}
	if fillUnknown(words[0], "") == "" {
		w.run(words[1:]) // an empty variable, or one such as $SUDO, leaves the rest to run
	}
	if strings.Contains(words[0], "/") {
		w.file(words[0])
	}
	if body := w.functions[words[0]]; body != nil {
		w.once("()"+words[0], func() {
			outer := w.current("@")
			w.bind("@", strings.Join(words[1:], fieldBreak))
			w.perhaps(func() { w.stmt(body) })
			w.bind("@", outer...)
		})
	}
	if alias, ok := w.aliases[words[0]]; ok {
		w.once(words[0], func() { w.script(alias + quoted(words[1:])) })
	}
	if !w.unwrap(&c) {
		w.nameFiles(&c)
		w.builtin(&c, w.input)
	}
}

// once follows a function or an alias, unless from within itself.
func (w *walker) once(name string, walk func()) {
	if !w.expanding[name] {
		w.expanding[name] = true
		walk()
		delete(w.expanding, name)
	}
}
