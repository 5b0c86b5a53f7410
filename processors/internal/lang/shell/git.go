package shell

import "strings"

func gitGrammarOf(name string) (grammar, bool) {
	subcommand, ok := strings.CutPrefix(name, "git ")
	if !ok {
		return grammar{complete: true, valued: "-C -c --git-dir --work-tree --namespace --super-prefix --config-env --attr-source --shallow-file"}, name == "git"
	}
	g := grammar{complete: true, abridged: true}
	switch subcommand {
	case "push":
		g.valued = "-o --push-option --repo --receive-pack --exec --recurse-submodules"
		g.switches = "--follow-tags --force --force-with-lease --force-if-includes --mirror --delete --dry-run --no-verify --all --tags --prune --set-upstream"
		g.synonyms = "-f=--force -d=--delete -n=--dry-run -u=--set-upstream -o=--push-option"
	case "commit":
		g.valued, g.attached = "-m -F -C -c -t --message --file --author --date --template --trailer", "-S -u"
		g.switches = "--no-verify --amend --all"
		g.synonyms = "-m=--message -F=--file -n=--no-verify -a=--all"
	case "tag", "merge", "stash", "notes":
		g.valued, g.synonyms = "-m -F --message --file", "-m=--message -F=--file -d=--delete -f=--force"
		g.switches = "--delete --force --no-verify"
	case "reset":
		g.switches = "--hard --soft --mixed"
	case "clean":
		g.valued, g.switches, g.synonyms = "-e --exclude", "--force --dry-run", "-f=--force -n=--dry-run -e=--exclude"
	case "branch":
		g.switches, g.synonyms = "--delete --force --move", "-d=--delete -D=--delete+--force -f=--force -m=--move -M=--move+--force"
	case "checkout", "switch", "add", "rm":
		g.valued, g.switches, g.synonyms = "-b -B -c -C", "--force --all", "-f=--force -A=--all"
	case "rebase":
		g.valued, g.switches, g.synonyms = "-x -s -X --exec --onto", "--interactive", "-x=--exec -i=--interactive"
	case "log", "show", "diff":
		g.valued, g.abridged, g.synonyms = "-S -G --grep --author", false, "-S=--grep -G=--grep"
	case "grep":
		g = grammarOf("grep")
	}
	return g, true
}

// addImplied adds the options that a push has in effect without naming them.
func (c *command) addImplied() {
	if c.name != "git" || c.subcommand() != "push" {
		return
	}
	force, remove := c.has("--force-with-lease --mirror"), c.has("--mirror --prune")
	for _, o := range c.operands[1:] {
		force = force || strings.HasPrefix(o.text, "+")
		remove = remove || len(o.text) > 1 && o.text[0] == ':'
	}
	for _, o := range c.options {
		if key, value, _ := strings.Cut(strings.ToLower(o.value), "="); o.name == "-c" && strings.HasPrefix(key, "remote.") {
			force = force || strings.HasSuffix(key, ".push") && strings.HasPrefix(value, "+") ||
				strings.HasSuffix(key, ".mirror") && !listed("false no off 0", value)
		}
	}
	if force {
		c.options = append(c.options, option{name: "--force"})
	}
	if remove {
		c.options = append(c.options, option{name: "--delete"})
	}
}

// pushedBranch returns the branch that a refspec such as +HEAD:refs/heads/main updates.
func pushedBranch(refspec string) string {
	return strings.TrimPrefix(strings.TrimPrefix(refspec[strings.LastIndexByte(refspec, ':')+1:], "+"), "refs/heads/")
}

// git follows aliases, and the settings and subcommands that run commands.
func (w *walker) git(c *command) {
	globals, _ := grammarOf("git").leading(c.words[1:])
	for _, o := range globals {
		switch key, value, _ := strings.Cut(o.value, "="); o.name {
		case "-c":
			w.gitSetting(key, value)
		case "--config-env":
			w.gitSetting(key, unseen)
		}
	}
	if len(c.rest) == 0 {
		return
	}
	subcommand, args := c.rest[0], c.rest[1:]
	_, inner := grammar{}.leading(args)
	switch {
	case subcommand == "config" && len(c.operands) > 2:
		last := c.operands[len(c.operands)-2:]
		w.gitSetting(last[0].text, last[1].text)
	case subcommand == "submodule" && len(inner) > 0 && inner[0] == "foreach":
		if _, script := (grammar{}).leading(inner[1:]); len(script) > 0 {
			w.child(script[0]+quoted(script[1:]), nil)
		}
	case subcommand == "bisect" && len(inner) > 0 && inner[0] == "run":
		w.run(inner[1:])
	case subcommand == "for-each-repo":
		_, command := grammar{valued: "--config", abridged: true}.leading(args)
		w.run(append([]string{"git"}, command...))
	case subcommand == "subtree" && anyListed("push", args):
		w.run([]string{"git", "push"})
	}
	for _, o := range c.options {
		if listed("--exec --receive-pack --upload-pack --extcmd", o.name) {
			w.child(o.value, nil)
		}
	}
	name := "git " + strings.ToLower(subcommand)
	if alias, ok := w.aliases[name]; ok {
		script, isShell := strings.CutPrefix(alias, "!")
		if !isShell {
			script = "git " + alias
		}
		w.once(name, func() { w.child(script+quoted(args), args) })
	}
}

func (w *walker) gitSetting(key, value string) {
	key = strings.ToLower(key)
	if alias, ok := strings.CutPrefix(key, "alias."); ok {
		w.aliases["git "+alias] = value
	}
	if !known(key) {
		w.found.opaque = true
	}
	if listed("core.pager core.editor core.sshcommand core.fsmonitor sequence.editor diff.external", key) {
		w.child(value, nil)
	}
}
