package mcpproxy

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// describe returns a call as hooks see it. By MCP's defaults a tool with no hints
// is destructive, and destructiveHint means nothing for one that is read-only.
func (d definition) describe(name string, args bus.JSON) bus.Tool {
	members, words := rawjson.ObjectOf(args), wordsOf(name)
	// The order of the paths is part of what an approval is bound to, so it is the schema's and not the model's.
	position := map[string]int{}
	for i, property := range d.input.Object("properties") {
		position[property.Name] = i
	}
	slices.SortStableFunc(members, func(a, b rawjson.Member) int { return position[a.Name] - position[b.Name] })
	isNamed := func(wanted ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
	}
	tool := bus.Tool{Name: name, Args: args, Paths: pathsIn(members, isNamed("file", "files", "directory", "dir", "folder"))}
	notes := &tool.Annotations
	notes.ReadOnly = isTrue(d.hints, "readOnlyHint")
	notes.Destructive = !notes.ReadOnly && rawjson.Kind(d.hints.NonNull("destructiveHint")) != 'f'
	switch {
	case members.Text("command") != "" && isNamed("shell", "bash", "terminal", "command", "exec", "execute", "run", "process"):
		notes.Kind = "shell"
	case members.Text("url") != "" && isNamed("fetch"):
		notes.Kind = "fetch"
	case len(tool.Paths) > 0 && notes.ReadOnly:
		notes.Kind = "read"
	case len(tool.Paths) > 0:
		notes.Kind = "write"
	}
	return tool
}

func pathsIn(args object, isFileTool bool) (paths []string) {
	for _, arg := range args {
		if !namesFiles(wordsOf(arg.Name), isFileTool) {
			continue
		}
		for _, element := range append(rawjson.Items(arg.Value), arg.Value) {
			if rawjson.Kind(element) != '"' {
				continue
			}
			if path := cmp.Or(fileOf(bus.Text(element)), bus.Text(element)); path != "" {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// fileOf returns the path of a file: URL, or "".
func fileOf(uri string) string {
	address, err := url.Parse(strings.TrimSpace(uri))
	if err == nil && address.Scheme == "file" {
		return cmp.Or(address.Path, address.Opaque)
	}
	// A server may be content with a stray %.
	if scheme, path, _ := strings.Cut(uri, "://"); strings.EqualFold(scheme, "file") {
		return path
	}
	return ""
}

func namesFiles(words []string, isFileTool bool) bool {
	if len(words) == 0 {
		return false
	}
	last := strings.TrimSuffix(words[len(words)-1], "s")
	if last == "name" && len(words) > 1 {
		last = words[len(words)-2] + last
	}
	switch last {
	case "path", "filepath", "file", "filename", "dir", "directory", "directorie", "folder":
		return true
	case "source", "src", "destination", "dest", "dst", "target":
		return isFileTool
	}
	return false
}

// wordsOf splits snake_case, kebab-case and camelCase into lower-case words.
func wordsOf(name string) []string {
	var spaced strings.Builder
	var previous rune
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

// checkArguments refuses "Path" where the tool declares "path": a rule would not see it, and a server might.
func (d definition) checkArguments(args object) error {
	declared, byFold := map[string]bool{}, map[string]string{}
	for _, property := range d.input.Object("properties") {
		declared[property.Name], byFold[fold(property.Name)] = true, property.Name
	}
	for _, arg := range args {
		if name, found := byFold[fold(arg.Name)]; found && !declared[arg.Name] {
			return fmt.Errorf("the argument %q is spelt another way", name)
		}
	}
	return nil
}
