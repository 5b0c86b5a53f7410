package shell

import (
	"encoding/base64"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// cmdletAliases are PowerShell's own, for the cmdlets that rules are likely to name.
const cmdletAliases = "get-content=gc,cat,type set-content=sc add-content=ac clear-content=clc get-item=gi get-childitem=gci,ls,dir " +
	"remove-item=ri,rm,rmdir,rd,del,erase copy-item=cpi,cp,copy move-item=mi,mv,move rename-item=rni,ren new-item=ni,md,mkdir set-item=si " +
	"invoke-item=ii set-location=sl,cd,chdir push-location=pushd pop-location=popd select-string=sls write-output=echo,write tee-object=tee " +
	"foreach-object=%,foreach where-object=?,where select-object=select invoke-expression=iex invoke-command=icm start-process=saps,start " +
	"stop-process=spps,kill invoke-webrequest=iwr invoke-restmethod=irm import-module=ipmo set-alias=sal new-alias=nal"

// cmdletOf returns the cmdlet that a program's name stands for, or "".
func cmdletOf(name string) string {
	for entry := range strings.SplitSeq(cmdletAliases, " ") {
		cmdlet, aliases, _ := strings.Cut(entry, "=")
		for alias := range strings.SplitSeq(aliases, ",") {
			if alias == name {
				return cmdlet
			}
		}
	}
	if isCmdlet(name) {
		return name
	}
	return ""
}

func isCmdlet(name string) bool {
	verb, noun, _ := strings.Cut(name, "-")
	return noun != "" && !strings.ContainsAny(noun, "-.") && listed("add clear compress convertfrom convertto copy expand export foreach format get "+
		"import invoke join move new out pop push register remove rename resolve restart select set split start stop tee test where write", verb)
}

func cmdletGrammar(name string) grammar {
	g := grammar{cmdlet: true, complete: true, abridged: true, switches: "-path -literalpath -recurse -force -raw",
		valued: "-exclude -include -filter -encoding -erroraction -itemtype", synonyms: "-r=-recurse -exclude=--exclude -include=--include -filter=--include"}
	switch name {
	case "select-string":
		g.valued, g.synonyms = g.valued+" -pattern", g.synonyms+" -pattern=--regexp"
	case "set-content", "add-content":
		g.valued, g.synonyms = g.valued+" -value", g.synonyms+" -value=--message"
	}
	return g
}

// invoke records one command of PowerShell: a cmdlet under each of its names, or a program.
func (w *walker) invoke(words []string) {
	if len(words) == 0 {
		return
	}
	name := programName(words[0])
	cmdlet := cmdletOf(name)
	// With a folder or an extension, a name such as sc.exe is a program's.
	if cmdlet == "" || cmdlet != name && !strings.EqualFold(words[0], name) {
		w.found.opaque = w.found.opaque || listed("class enum using", name)
		w.run(words)
		if strings.Contains(words[0], `\`) {
			w.file(words[0])
		}
		return
	}
	if cmdlet != name {
		w.found.commands = append(w.found.commands, readCommand(words))
	}
	full := []string{cmdlet}
	for _, word := range words[1:] {
		w.spend(len(word) + stepCost)
		full = append(full, markWildcards(word)) // Cmdlets expand them, quoted or not.
	}
	c := readCommand(full)
	w.found.commands = append(w.found.commands, c)
	w.cmdlet(c, words[1:])
}

func (w *walker) cmdlet(c command, args []string) {
	switch c.name {
	case "write-output", "write-host", "write-error", "write-warning", "write-verbose", "where-object", "select-object":
		return
	case "invoke-expression":
		if args = slices.DeleteFunc(slices.Clone(args), isOption); len(args) == 0 {
			args, w.found.opaque = []string{w.input}, true
		}
		w.powerShell(strings.Join(args, " "))
		return
	case "start-process":
		w.found.opaque = true
		w.run(slices.DeleteFunc(strings.Fields(strings.Join(args, " ")), func(word string) bool {
			return listed("-filepath -argumentlist -args -wait -nonewwindow -passthru", strings.ToLower(word))
		}))
	case "import-module", "add-type", "set-alias", "new-alias", "set-item", "invoke-item", "invoke-cimmethod", "invoke-wmimethod", "register-scheduledtask":
		w.found.opaque = true
	case "remove-item":
		// A rule on rm -rf is meant for this too.
		rm := command{words: append([]string{"rm"}, c.words[1:]...), name: "rm", operands: c.operands}
		for _, o := range c.options {
			rm.options = append(rm.options, option{name: strings.Replace("-"+o.name, "--recurse", "--recursive", 1)})
		}
		w.found.commands = append(w.found.commands, rm)
	case "set-content", "add-content":
		if len(c.operands) > 1 && !c.has("--message") && !w.piped && !isOption(args[len(args)-2]) {
			c.operands = c.operands[:len(c.operands)-1] // It is the text.
		}
	case "select-string":
		if len(c.operands) > 0 && !c.has("--regexp -path -literalpath") {
			c.operands = c.operands[1:]
		}
	}
	w.nameFiles(&c)
	switch {
	case listed("set-location push-location pop-location", c.name):
		w.changeDir(append(c.operands, operand{text: "-"}))
	case w.piped && listed("get-content get-item get-childitem copy-item move-item remove-item foreach-object", c.name):
		for name := range strings.SplitSeq(w.input, fieldBreak) {
			w.argument(markWildcards(name))
		}
	}
}

// powerShellProgram follows the script that pwsh or powershell is given. Its options may be cut short.
func (w *walker) powerShellProgram(args []string) {
	for i, arg := range args {
		name := "-" + strings.ToLower(strings.TrimLeft(arg, "-/"))
		switch isLast := i+1 == len(args); {
		case !isOption(arg) && !strings.HasPrefix(arg, "/"):
			if i == 0 || !listed("-executionpolicy -ep -ex -windowstyle -w", strings.ToLower(args[i-1])) {
				// It is a script's file or, for powershell, a command.
				w.found.opaque = true
				w.apart(func() { w.powerShell(strings.Join(args[i:], " ")) })
				return
			}
		case len(name) > 1 && strings.HasPrefix("-command", name) && !isLast && args[i+1] != "-":
			w.apart(func() { w.powerShell(strings.Join(args[i+1:], " ")) })
			return
		case len(name) > 1 && (strings.HasPrefix("-encodedcommand", name) || name == "-ec") && !isLast:
			encoded, _ := base64.StdEncoding.DecodeString(args[i+1])
			script, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Bytes(encoded)
			w.found.opaque = true
			w.apart(func() { w.powerShell(unmarked(string(script))) })
			return
		}
	}
	w.found.opaque = true
}
