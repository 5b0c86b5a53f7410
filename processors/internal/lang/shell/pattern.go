package shell

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/hookrail/hookrail/processors/internal/lang/match"
	"mvdan.cc/sh/v3/syntax"
)

// Pattern is a program with the subcommand, options and operands to look for.
type Pattern struct{ want command }

// ParsePattern reads a pattern such as "git push --force". It is written as one
// simple command, in which * stands for any characters.
func ParsePattern(pattern string) (Pattern, error) {
	invalid := errors.New(`a command pattern is a program and its words, such as "git push --force", with no operators, redirections or variables`)
	stmts, err := statements(unmarked(pattern))
	if err != nil || len(stmts) != 1 || len(stmts[0].Redirs) > 0 || stmts[0].Background || stmts[0].Negated {
		return Pattern{}, invalid
	}
	var words []string
	switch c := stmts[0].Cmd.(type) {
	case *syntax.CallExpr:
		if len(c.Assigns) == 0 {
			words = newWalker(nil).fields(c.Args)
		}
	case *syntax.DeclClause:
		words = strings.Fields(pattern)
	}
	if len(words) == 0 || programName(words[0]) == "" || isOption(words[0]) || !known(strings.Join(words, "")) {
		return Pattern{}, invalid
	}
	return Pattern{readCommand(shownAll(words))}, nil
}

func (p *Pattern) matches(c *command) bool {
	if !match.Glob(p.want.name, c.name) && (!wild(c.name) || !overlaps(p.want.name, c.name, true)) {
		return false
	}
	if c.name != p.want.name {
		// The options are to be read as the program that the pattern names reads them.
		renamed := readCommand(append([]string{p.want.name}, c.words[1:]...))
		c = &renamed
	}
	for _, want := range p.want.options {
		if !slices.ContainsFunc(c.options, func(o option) bool {
			return o.name == want.name && (want.value == "" || match.Glob(want.value, shown(o.value)))
		}) {
			return false
		}
	}
	return p.matchesOperands(c)
}

// matchesOperands looks for the pattern's operands in order. Subcommands must
// come first; other operands may have any between them.
func (p *Pattern) matchesOperands(c *command) bool {
	anchored := p.want.subcommands
	if anchored == 0 && len(p.want.operands) > 0 && !listed(takesFiles+" make", c.name) && !strings.ContainsAny(p.want.operands[0].text, "/.=*~") {
		anchored = 1
	}
	pushes := c.name == "git" && c.subcommand() == "push"
	found := 0
	for i, o := range c.operands {
		if found == len(p.want.operands) {
			break
		}
		want := p.want.operands[found].text
		switch {
		case sameOperand(want, o.text), i == 0 && usualName(c.name, o.text) == usualName(c.name, want), pushes && i > 0 && match.Glob(want, pushedBranch(o.text)):
			found++
		case i == 0 && c.name == "docker" && listed("container image", o.text) && (o.text == "container" || want != "rm"):
			// docker container rm is docker rm.
		case found < anchored && !o.doubtful && !strings.HasPrefix(o.text, "+"): // as in cargo +nightly publish
			return false
		}
	}
	return found == len(p.want.operands)
}

func sameOperand(want, word string) bool {
	word = shown(homeAsTilde(word))
	return match.Glob(want, word) || word != "" && match.Glob(path.Clean(want), path.Clean(word))
}

// usualName resolves a program's own short names for a subcommand.
func usualName(program, subcommand string) string {
	switch {
	case listed("npm pnpm", program) && listed("i add", subcommand):
		return "install"
	case listed("npm pnpm", program) && listed("rm remove un", subcommand), program == "helm" && listed("del delete un", subcommand):
		return "uninstall"
	}
	return subcommand
}
