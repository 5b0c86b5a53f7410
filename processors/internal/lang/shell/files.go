package shell

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/hookrail/hookrail/processors/internal/lang/match"
)

// Files returns every word that may name a file, joined to the folder of an earlier cd.
func (s *Script) Files() []string { return shownAll(s.files) }

// Touches reports whether some word could name a file that matches glob, as
// match.Path has it. A word with no wildcard that matches one of except does not
// count. Check Err before trusting a false.
func (s *Script) Touches(glob string, except ...string) bool {
	overlap := func(pattern, name string) bool { return overlaps(pattern, name, s.dotglob) }
	return slices.ContainsFunc(s.files, func(file string) bool {
		// An unknown part could be anything, which would match every rule. It counts
		// as a wildcard only in a name that the script itself starts with a dot.
		folder, name := path.Split(file)
		if strings.HasPrefix(name, ".") {
			name = fillUnknown(name, wildStar)
		}
		if file = fillUnknown(folder+name, ""); !wild(file) {
			return match.Path(glob, shown(file)) && !slices.ContainsFunc(except, func(glob string) bool { return match.Path(glob, shown(file)) })
		}
		return slices.ContainsFunc(extendedGlobs(file), func(file string) bool { return match.PathFunc(glob, file, overlap) })
	})
}

func (w *walker) file(word string) {
	if word == "" || word == "-" || word == unseen {
		return
	}
	for _, file := range w.resolve(word) {
		if !w.named[file] {
			w.named[file] = true
			w.found.files = append(w.found.files, file)
		}
	}
}

// resolve joins a word to each folder that the shell may be in.
func (w *walker) resolve(word string) []string {
	word = homeAsTilde(word)
	if rest, ok := strings.CutPrefix(word, unknown("$PWD")+"/"); ok {
		word = "./" + rest
	}
	if strings.HasPrefix(word, "/") || strings.HasPrefix(word, "~") || strings.HasPrefix(word, unknownStart) || strings.IndexByte(word, ':') == 1 {
		return []string{word}
	}
	var all []string
	for _, dir := range w.current(workingDir) {
		switch {
		case !w.spend(len(dir) + len(word) + stepCost):
		case dir == "" || dir == unseen:
			all = append(all, word)
		default:
			all = append(all, path.Join(dir, word))
		}
	}
	return all
}

func homeAsTilde(word string) string {
	if rest, ok := strings.CutPrefix(word, unknown("$HOME")); ok {
		return "~" + rest
	}
	return word
}

func (w *walker) changeDir(operands []operand) {
	switch {
	case len(operands) == 0:
		w.bind(workingDir, "~")
	case operands[0].text == "-":
		w.bind(workingDir, "")
	default:
		w.bind(workingDir, w.resolve(operands[0].text)...)
	}
}

// argument notes a word and the names within it: if=x, @x, HEAD:x, file:///x.
func (w *walker) argument(word string) {
	if scheme, rest, isURL := strings.Cut(word, "://"); isURL && !strings.ContainsAny(scheme, " /") {
		if strings.HasSuffix(strings.ToLower(scheme), "file") || strings.HasSuffix(scheme, "fileb") {
			w.file(rest)
		}
		return
	}
	w.file(word)
	if strings.ContainsAny(word, "=@:<,") && !strings.ContainsAny(word, "\n{") {
		for piece := range strings.FieldsFuncSeq(fillUnknown(word, unseen), func(r rune) bool { return strings.ContainsRune("=@:;<,", r) }) {
			w.file(piece)
		}
	}
}

// pathLike notes a value that is more often not a file, if it looks like one.
func (w *walker) pathLike(word string) {
	if strings.ContainsAny(word, "./_") && !strings.Contains(word, fieldBreak) {
		w.argument(word)
	}
}

// textOptions take prose, a search pattern, or names to leave alone.
const textOptions = "--message --grep --regexp --expression --title --body --notes --description --search --author --trailer " +
	"--exclude --exclude-dir --ignore --ignore-pattern --format --pretty"

func (w *walker) nameFiles(c *command) {
	if listed("echo printf eval trap alias export unset read set shopt which type true false : sleep exit return tr basename dirname", c.name) {
		return
	}
	operands := c.operands
	if len(operands) > 0 && c.subcommands > 0 && !operands[0].doubtful {
		operands = operands[1:]
	}
	searches := listed("grep egrep fgrep zgrep rg ag ack sed awk gawk mawk jq yq", c.name) || c.name == "git" && c.subcommand() == "grep"
	if searches && len(operands) > 0 && !c.has("--regexp --expression --file --files") {
		operands = operands[1:]
	}
	for _, o := range c.options {
		switch {
		case listed(textOptions, o.name):
		case o.name == "--include":
			w.file(markWildcards(o.value))
		default:
			w.argument(o.value)
		}
	}
	var folders []string // where git -C looks for the operands
	texts := map[string]bool{}
	unlisted := grammarOf(c.name) == grammar{}
	for i, word := range c.words[1:] {
		switch last := i+2 == len(c.words); {
		case c.name == "git" && word == "-C" && !last && len(c.words)-i-1 > len(c.rest):
			folders = append(folders, c.words[i+2])
		case listed(textOptions, word) && !last:
			texts[c.words[i+2]] = true // taken for an operand, where the tables lack the option
		case unlisted && len(word) > 2 && isOption(word) && word[1] != '-':
			// Only the program knows where the value starts in -fkey.pem or -xf.env.
			w.pathLike(word[2:])
			w.pathLike(strings.TrimLeftFunc(word[1:], unicode.IsLetter))
		}
	}
	folder := path.Join(folders...)
	for _, o := range operands {
		if o.doubtful && texts[o.text] {
			continue
		}
		w.argument(o.text)
		if folder != "" && w.spend(len(folder)) {
			w.file(path.Join(folder, o.text))
		}
	}
}
