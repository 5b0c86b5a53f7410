package shell

import (
	"slices"
	"strings"
)

// command is a program's words, sorted into options and operands.
type command struct {
	words    []string
	name     string
	options  []option
	operands []operand
	// subcommands is how many leading operands choose what the program does.
	subcommands int
	rest        []string // the words from the first operand on
}

type option struct{ name, value string }

type operand struct {
	text string
	// doubtful marks a word after an option that is not in the tables, whose value it may be.
	doubtful bool
}

// grammar is how a program reads its options. Lists are separated by spaces.
type grammar struct {
	valued   string // options that take a value
	attached string // short options that take a value only within the same word
	switches string // options known to take none
	synonyms string // -x=--name, or -x=--one+--other
	complete bool   // whatever is not in valued takes no value
	abridged bool   // a long option may be cut short
	cmdlet   bool   // -Name or -Name:value, in any letter case
	wordy    bool   // -name is one option, not four
}

func readCommand(words []string) command {
	c := command{words: words, name: programName(words[0])}
	args := words[1:]
	if subcommand, ok := strings.CutPrefix(c.name, "git-"); ok {
		c.name, args = "git", append([]string{subcommand}, args...)
	}
	if c.name == "docker-compose" {
		c.name, args = "docker", append([]string{"compose"}, args...)
	}
	c.subcommands = subcommandsOf(c.name)
	g := grammarOf(c.name)
	doubtful, ended, chosen := false, false, c.subcommands == 0
	for len(args) > 0 {
		switch word := args[0]; {
		case word == "--" && !ended:
			ended, doubtful, args = true, false, args[1:]
		case !ended && isOption(word):
			c.options, args, doubtful = g.readOption(c.options, args)
		default:
			if c.rest == nil {
				c.rest = args
			}
			c.operands = append(c.operands, operand{word, doubtful})
			if !chosen {
				if own := grammarOf(c.name + " " + word); own != (grammar{}) {
					g, chosen = own, true
				}
				chosen = chosen || !doubtful
			}
			doubtful, args = false, args[1:]
		}
	}
	c.addImplied()
	return c
}

func isOption(word string) bool { return len(word) > 1 && word[0] == '-' }

// readOption adds the options in args[0], and returns the words after them.
func (g grammar) readOption(options []option, args []string) (_ []option, rest []string, doubtful bool) {
	word, rest := args[0], args[1:]
	name, value, hasValue := strings.Cut(word, "=")
	switch {
	case g.cmdlet:
		name, value, hasValue = strings.Cut(word, ":")
		name = g.inFull(strings.ToLower(name))
	case g.wordy:
		name = "-" + strings.TrimLeft(name, "-")
	case word[1] == '-':
		name = g.inFull(name)
	default:
		letters := fillUnknown(word[1:], "")
		for i, letter := range letters {
			name = "-" + string(letter)
			value = letters[min(i+len(name)-1, len(letters)):]
			hasValue = value != ""
			if !hasValue || value[0] == '=' || listed(g.valued, name) || listed(g.attached, name) {
				break
			}
			options = g.add(options, name, "")
		}
		if hasValue && !known(word) || strings.HasSuffix(word, unknownEnd) {
			value, hasValue = value+unseen, true
		}
		value = strings.TrimPrefix(value, "=")
	}
	switch {
	case hasValue:
	case listed(g.valued, name) && len(rest) > 0:
		value, rest = rest[0], rest[1:]
	default:
		doubtful = !g.complete && !listed(g.switches, name)
	}
	return g.add(options, name, value), rest, doubtful
}

func (g grammar) add(options []option, name, value string) []option {
	for synonym := range strings.SplitSeq(g.synonyms, " ") {
		if from, to, _ := strings.Cut(synonym, "="); from == name {
			for meant := range strings.SplitSeq(to, "+") {
				options = append(options, option{meant, value})
			}
			return options
		}
	}
	return append(options, option{name, value})
}

// inFull completes a long option. A program refuses an ambiguous one, so which
// of the candidates is taken does not matter.
func (g grammar) inFull(name string) string {
	if !g.abridged || len(name) < 3 || listed(g.switches, name) || listed(g.valued, name) {
		return name
	}
	for _, list := range [...]string{g.switches, g.valued} {
		for full := range strings.SplitSeq(list, " ") {
			if strings.HasPrefix(full, name) {
				return full
			}
		}
	}
	return name
}

// leading reads the options before the first operand.
func (g grammar) leading(args []string) (options []option, rest []string) {
	for len(args) > 0 && isOption(args[0]) {
		if args[0] == "--" {
			return options, args[1:]
		}
		options, args, _ = g.readOption(options, args)
	}
	return options, args
}

func (c *command) has(names string) bool { return hasOption(c.options, names) }

func hasOption(options []option, names string) bool {
	return slices.ContainsFunc(options, func(o option) bool { return listed(names, o.name) })
}

func (c *command) subcommand() string {
	if c.subcommands == 0 || len(c.operands) == 0 {
		return ""
	}
	return c.operands[0].text
}

func (c *command) hidesSubcommand() bool {
	left := c.subcommands
	if c.name == "gh" && c.subcommand() == "api" {
		left = 1
	} else if listed("docker podman git", c.name) && listed("compose container image volume system stash", c.subcommand()) {
		left = 2
	}
	for _, o := range c.operands {
		if left == 0 {
			break
		}
		if !certain(o.text) {
			return true
		}
		if !o.doubtful {
			left--
		}
	}
	return false
}
