package shell

import (
	"slices"
	"strconv"
	"strings"
)

// wrapper is how a program that runs another takes its arguments.
type wrapper struct {
	valued, attached, switches string // as in grammar

	skip    int    // operands of its own before the command
	scripts string // options whose value is a script
	inert   string // options with which it runs nothing
	shells  string // options with which, given no command, it starts a shell
	joins   bool   // the command's words are joined and given to a shell
	shell   bool   // given no command, it starts a shell
	mixed   bool   // options may follow its own operands
	exact   bool   // long options cannot be cut short
}

const containerOptions = "-e -u -w -v -p -m -h -l -a -c --env --env-file --user --workdir --volume --publish --name --network --net --mount " +
	"--entrypoint --platform --memory --cpus --hostname --label --add-host --cap-add --cap-drop --device --restart --gpus --pull " +
	"--security-opt --tmpfs --ulimit --volumes-from --shm-size --pid --ipc --dns --expose --link --group-add --runtime --userns " +
	"--log-driver --log-opt --detach-keys --index"

// wrapperOf knows programs, and subcommands as "docker exec".
func wrapperOf(name string) (wrapper, bool) {
	var w wrapper
	switch name {
	case "nohup", "builtin", "busybox", "toybox", "setsid", "unbuffer", "chronic", "noglob", "nocorrect", "torsocks", "fakeroot", "winpty",
		"bundle exec", "poetry run", "pipenv run", "pdm run", "yarn exec", "yarn dlx", "pnpm exec", "pnpm dlx":
	case "sudo":
		w = wrapper{valued: "-u -g -h -p -C -D -R -r -t -T -U -a -c --user --group --host --prompt --close-from --chdir --chroot --role --type --command-timeout --other-user --auth-type --login-class",
			switches: "--list --shell --login", inert: "-l --list", shells: "-s -i --shell --login"}
	case "doas":
		w = wrapper{valued: "-u -C -a", shells: "-s"}
	case "pkexec", "run0":
		w = wrapper{valued: "-u --user", shell: true}
	case "su", "runuser":
		w = wrapper{valued: "-c -s -g -G -u -w --command --session-command --shell --group --supp-group --user", scripts: "-c --command --session-command", skip: 1, mixed: true, shell: true}
	case "gosu", "su-exec", "setarch", "direnv exec":
		w.skip = 1
	case "env":
		w.valued = "-u -C -S -P -a --unset --chdir --split-string --argv0"
	case "command":
		w.inert = "-v -V"
	case "exec":
		w.valued = "-a"
	case "time":
		w.valued = "-f -o --format --output"
	case "timeout", "gtimeout":
		w = wrapper{valued: "-s -k --signal --kill-after", skip: 1}
	case "nice":
		w.valued = "-n --adjustment"
	case "ionice":
		w.valued = "-c -n --class --classdata"
	case "taskset", "chrt":
		w = wrapper{skip: 1, inert: "-p --pid"}
	case "stdbuf":
		w.valued = "-i -o -e --input --output --error"
	case "caffeinate":
		w.valued = "-t -w"
	case "strace", "ltrace":
		w.valued = "-o -e -p -s -u -E -P -a -b -I -S -O"
	case "proxychains", "proxychains4":
		w.valued = "-f"
	case "chroot":
		w = wrapper{valued: "--userspec --groups", skip: 1, shell: true}
	case "nsenter", "unshare":
		w = wrapper{valued: "-t -S -G --target --setuid --setgid", shell: true}
	case "systemd-run":
		w.valued = "-u -p -E -M -H --unit --property --setenv --uid --gid --description --slice"
	case "wsl":
		w = wrapper{valued: "-d -u --distribution --user --cd", exact: true}
	case "flock":
		w = wrapper{valued: "-w -E -c --timeout --wait --conflict-exit-code --command", scripts: "-c --command", skip: 1, mixed: true}
	case "script":
		w = wrapper{valued: "-c -E -I -O -B -T -m -o --command", scripts: "-c --command", skip: 1, mixed: true, shell: true}
	case "watch":
		w = wrapper{valued: "-n -q --interval --equexit", attached: "-d", joins: true}
	case "ssh":
		w = wrapper{valued: "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -P -p -Q -R -S -W -w", inert: "-N -V -G -Q -O -W", skip: 1, mixed: true, joins: true, shell: true}
	case "sshpass":
		w.valued = "-p -f -d -P"
	case "xargs":
		w = wrapper{valued: "-a -d -E -I -J -L -n -P -R -S -s --arg-file --delimiter --max-args --max-procs --max-chars --process-slot-var", attached: "-e -i -l",
			switches: "--replace --null --max-lines"}
	case "parallel":
		w = wrapper{valued: "-j -n -N -a -I -S -P --jobs --max-args --arg-file --sshlogin --colsep --halt --joblog", joins: true, shell: true, exact: true}
	case "npx", "bunx", "pnpx", "npm exec", "npm x", "bun x":
		w = wrapper{valued: "-p -c -w --package --call --workspace", scripts: "-c --call", exact: true}
	case "uvx", "uv run", "pipx run":
		w = wrapper{valued: "-p -w --python --with --from --project --directory --package --extra --group --env-file --spec", exact: true}
	case "conda run", "mamba run", "micromamba run":
		w = wrapper{valued: "-n -p --name --prefix --cwd", exact: true}
	case "nix-shell":
		w = wrapper{valued: "--run --command", scripts: "--run --command", skip: maxScriptBytes, mixed: true, exact: true}
	case "docker exec", "docker run":
		w = wrapper{valued: containerOptions, skip: 1, exact: true}
	case "kubectl exec", "oc exec":
		w = wrapper{valued: grammarOf("kubectl").valued, skip: 1, mixed: true, exact: true}
	case "tmux new", "tmux new-session", "tmux new-window", "tmux split-window", "tmux run-shell":
		w = wrapper{valued: "-s -n -c -t -e -x -y -F -l", joins: true}
	case "screen":
		w.valued = "-S -c -p -t -T"
	default:
		return w, false
	}
	return w, true
}

// wrapping returns the wrapper that c is, if any, and that wrapper's arguments.
func wrapping(c *command) (wrapper, []string, bool) {
	if w, ok := wrapperOf(c.name); ok {
		return w, c.words[1:], true
	}
	name, rest := c.name, c.rest
	if listed("docker podman nerdctl", name) {
		name = "docker"
		if len(rest) > 0 && listed("container compose", rest[0]) {
			_, rest = grammar{valued: composeOptions}.leading(rest[1:])
		}
	}
	if len(rest) == 0 {
		return wrapper{}, nil, false
	}
	w, ok := wrapperOf(name + " " + rest[0])
	return w, rest[1:], ok
}

// read splits a wrapper's arguments into its options, its own operands and the command.
func (spec wrapper) read(args []string) (options []option, own, inner []string) {
	g := grammar{valued: spec.valued, attached: spec.attached, switches: spec.switches, abridged: !spec.exact}
	options, args = g.leading(args)
	if len(args) > 0 && args[0] == "-" { // env - and su -
		var more []option
		more, args = g.leading(args[1:])
		options = append(options, more...)
	}
	for len(args) > 0 && len(own) < spec.skip {
		own, args = append(own, args[0]), args[1:]
		if spec.mixed {
			var more []option
			more, args = g.leading(args)
			options = append(options, more...)
		}
	}
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	return options, own, args
}

// unwrap walks what c runs. It reports whether it has dealt with all of c's words.
func (w *walker) unwrap(c *command) bool {
	switch {
	case c.name == "git":
		w.git(c)
		return false
	case c.name == "find":
		w.find(c.words[1:])
		return true
	case w.interpreter(c):
		return true
	}
	spec, args, ok := wrapping(c)
	if !ok {
		return false
	}
	options, own, inner := spec.read(args)
	if c.name == "runuser" && hasOption(options, "-u --user") {
		spec.skip = 0
		options, own, inner = spec.read(args)
	}
	if hasOption(options, spec.inert) {
		return true
	}
	for _, word := range own {
		w.pathLike(word)
	}
	if listed("command builtin", c.name) {
		w.wrapped(c.name, spec, options, inner)
	} else {
		w.apart(func() { w.wrapped(c.name, spec, options, inner) })
	}
	return true
}

func (w *walker) wrapped(name string, spec wrapper, options []option, inner []string) {
	for _, o := range options {
		switch {
		case w.limit != nil:
			return
		case listed(spec.scripts, o.name):
			w.child(o.value, nil)
			spec.shell = false
		case name == "env" && listed("-S --split-string", o.name):
			w.script("env " + strings.ReplaceAll(o.value, `\_`, " ") + quoted(inner))
			return
		case name == "env" && o.name == "-C", name == "sudo" && o.name == "-D", o.name == "--chdir":
			w.changeDir([]operand{{text: o.value}})
		case o.name == "--entrypoint":
			inner = append([]string{o.value}, inner...)
		case name == "watch" && listed("-x --exec", o.name):
			spec.joins = false
		case name == "ssh" && o.name == "-o":
			if at := strings.IndexAny(o.value, "= "); at > 0 && strings.HasSuffix(strings.ToLower(o.value[:at]), "command") {
				w.child(o.value[at+1:], nil)
			}
		default:
			w.pathLike(o.value)
		}
	}
	inner = w.environment(inner)
	switch {
	case len(inner) == 0:
		if spec.shell || hasOption(options, spec.shells) {
			w.shellInput(nil)
		}
	case name == "xargs":
		w.xargs(options, inner)
	case name == "parallel":
		w.parallel(inner)
	case spec.joins:
		w.child(strings.Join(inner, " "), nil)
	case listed("npx bunx pnpx uvx npm pnpm yarn bun", name) && strings.LastIndexByte(inner[0], '@') > 0:
		w.run(append([]string{inner[0][:strings.LastIndexByte(inner[0], '@')]}, inner[1:]...))
	default:
		w.run(inner)
	}
}

func (w *walker) xargs(options []option, inner []string) {
	input := w.input
	if hasOption(options, "-a --arg-file") {
		input = unseen
	}
	items := append(xargsItems(fillUnknown(input, ""), options), unseen) // the input may hold more than is known
	w.input = unseen
	for _, o := range options {
		if listed("-I -i -J --replace", o.name) {
			if o.value == "" {
				o.value = "{}"
			}
			for _, item := range items {
				w.run(w.replaced(inner, o.value, item))
			}
			return
		}
	}
	w.run(slices.Concat(inner, items))
	if hasOption(options, "-n -L -l --max-args --max-lines") { // Any item may come first in a batch.
		for _, item := range items[1:] {
			if item != unseen && w.spend(len(inner)*stepCost) {
				w.run(slices.Concat(inner, []string{item, unseen}))
			}
		}
	}
}

// xargsItems splits input as xargs does: at its delimiter, or else at blanks outside quotes, which with -I only end lines.
func xargsItems(input string, options []option) (items []string) {
	separators, quotes := " \t\r\n\x00", `'"`
	if hasOption(options, "-I -i --replace") {
		separators = "\n\x00"
	}
	for _, o := range options {
		switch o.name {
		case "-0", "--null":
			separators, quotes = "\x00", ""
		case "-d", "--delimiter":
			quotes = ""
			if delimiter, err := strconv.Unquote(`"` + o.value + `"`); err == nil && known(o.value) {
				separators = delimiter
			}
		}
	}
	var item strings.Builder
	var open rune
	finish := func() {
		if text := strings.TrimSpace(item.String()); text != "" {
			items = append(items, text)
		}
		item.Reset()
	}
	for _, r := range input {
		switch {
		case open != 0 && r == open:
			open = 0
		case open == 0 && strings.ContainsRune(quotes, r):
			open = r
		case open == 0 && strings.ContainsRune(separators, r):
			finish()
		default:
			item.WriteRune(r)
		}
	}
	finish()
	return items
}

func (w *walker) parallel(inner []string) {
	items := []string{unseen}
	if at := slices.Index(inner, ":::"); at >= 0 {
		inner, items = inner[:at], inner[at+1:]
	}
	script := strings.Join(inner, " ")
	for _, item := range items {
		switch {
		case w.limit != nil:
			return
		case script == "":
			w.child(item, nil)
		case strings.Contains(script, "{}"):
			w.child(w.replaced([]string{script}, "{}", quoted([]string{item})[1:])[0], nil)
		default:
			w.child(script+quoted([]string{item}), nil)
		}
	}
}

func (w *walker) replaced(words []string, placeholder, item string) []string {
	if item == unseen {
		item = unknown("{}")
	}
	if !w.spend(len(words)) {
		return nil
	}
	result := slices.Clone(words)
	for i, word := range words {
		if w.spend(strings.Count(word, placeholder) * len(item)) {
			result[i] = strings.ReplaceAll(word, placeholder, item)
		}
	}
	return result
}

func (w *walker) find(args []string) {
	for i := 0; i < len(args); i++ {
		switch {
		case listed("-exec -execdir -ok -okdir", args[i]):
			start := i + 1
			for i++; i < len(args) && args[i] != ";" && (args[i] != "+" || args[i-1] != "{}"); i++ {
			}
			w.apart(func() { w.run(w.replaced(args[start:i], "{}", unseen)) })
		case listed("-name -iname -path -ipath", args[i]) && i+1 < len(args):
			excluded := i > 0 && listed("! -not", args[i-1]) || i+2 < len(args) && args[i+2] == "-prune"
			if i++; !excluded {
				w.file(markWildcards(args[i]))
			}
		case listed("-type -maxdepth -mindepth -printf", args[i]):
			i++
		case !isOption(args[i]) && !listed("! ( )", args[i]):
			w.file(args[i])
		}
	}
}
