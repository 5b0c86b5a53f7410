package hosts

import (
	"cmp"
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

const (
	kindShell = "shell"
	kindRead  = "read"
	kindWrite = "write"
	kindFetch = "fetch"
	kindAgent = "agent"
)

// rename gives an argument the name that it has on the other hosts.
type rename struct{ host, common string }

// tool says how one of a host's tools looks to the hooks. The zero value suits
// a tool of which nothing is known, such as an MCP server's.
type tool struct {
	kind        string
	destructive bool
	renames     []rename
	// eitherName says that the host uses the common names too, so only a call that came without them gets its own back.
	eitherName bool
	// searches marks a tool that reads the folder in "path", or else the working
	// directory, narrowed by the pattern in "glob".
	searches bool
	// takesGlobs marks a tool whose paths are patterns.
	takesGlobs bool
}

// describe fills in the annotations and paths, and gives the arguments their common names.
func (c *toolCall) describe(t tool) {
	c.Tool.Annotations = bus.Annotations{Kind: t.kind, ReadOnly: t.kind == kindRead, Destructive: t.destructive}
	args := rawjson.ObjectOf(c.Tool.Args)
	for _, r := range t.renames {
		// A hook may add an argument that the call left out, and that needs the host's name too.
		var done bool
		if args, done = args.Renamed(r.host, r.common); done {
			c.Tool.Args = args.JSON()
		}
		if done || !t.eitherName && args.Get(r.common) == nil {
			c.renamed = append(c.renamed, r)
		}
	}
	var named []string
	var folder, glob string
	// The order of the paths is part of what an approval is bound to, and that of the arguments is not.
	slices.SortStableFunc(args, func(a, b rawjson.Member) int { return strings.Compare(a.Name, b.Name) })
	for _, f := range args {
		if f.Name == "glob" && rawjson.IsString(f.Value) {
			glob = bus.Text(f.Value)
		}
		if !t.namesFiles(f.Name) {
			continue
		}
		for _, value := range elements(f.Value) {
			if rawjson.IsString(value) {
				folder = bus.Text(value)
				named = append(named, folder)
			}
		}
	}
	if t.searches && folder == "" {
		folder = "."
		named = append(named, folder)
	}
	c.addPaths(named)
	if t.searches && glob != "" {
		c.addGlob(folder+"/", glob)
	}
	for _, glob := range named {
		if t.takesGlobs && strings.Contains(glob, "{") {
			c.addGlob("", glob)
		}
	}
}

func (c *toolCall) addGlob(folder, glob string) {
	choices, err := globChoices(glob)
	for i := range choices {
		choices[i] = folder + choices[i]
	}
	c.addPaths(choices)
	c.unreadable = cmp.Or(c.unreadable, err)
}

func (t tool) namesFiles(argument string) bool {
	// A call may hold both of an argument's names, and then keeps the host's.
	for _, r := range t.renames {
		if r.host == argument {
			argument = r.common
		}
	}
	return argument == "file_path" || argument == "path" || argument == "paths"
}

func (c *toolCall) addPaths(names []string) {
	seen := map[string]bool{}
	for _, known := range c.Tool.Paths {
		seen[known] = true
	}
	for _, name := range names {
		if full := absolute(name, c.Run.Cwd); name != "" && !seen[full] {
			seen[full] = true
			c.Tool.Paths = append(c.Tool.Paths, full)
		}
	}
}

// absolute goes by the look of cwd and not by this system, so that an event
// reads the same everywhere. Windows paths come back with forward slashes.
func absolute(name, cwd string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return name
		}
		name = home + name[1:]
	}
	if !hasDrive(cwd) && !strings.HasPrefix(cwd, `\\`) {
		if path.IsAbs(name) {
			return path.Clean(name)
		}
		return path.Join(cwd, name)
	}
	name, cwd = strings.ReplaceAll(strings.TrimPrefix(name, `\\?\`), `\`, "/"), strings.ReplaceAll(cwd, `\`, "/")
	switch {
	case hasDrive(name) || strings.HasPrefix(name, "//"):
	case path.IsAbs(name) && hasDrive(cwd):
		name = cwd[:2] + name
	default:
		name = cwd + "/" + name
	}
	// Cleaning must take neither the drive nor a share's second slash.
	if hasDrive(name) {
		return name[:2] + path.Clean("/"+name[2:])
	}
	return "/" + path.Clean(name)
}

func hasDrive(name string) bool {
	return len(name) >= 2 && name[1] == ':' && 'a' <= name[0]|0x20 && name[0]|0x20 <= 'z'
}

// hostArgs returns changed arguments under the host's own names.
func (c *toolCall) hostArgs(changed bus.JSON) (bus.JSON, error) {
	args := rawjson.ObjectOf(changed)
	if args == nil {
		return nil, errors.New("the new arguments are not an object")
	}
	for _, r := range c.renamed {
		if args.Get(r.host) != nil && args.Get(r.common) != nil {
			return nil, errors.New("they set " + r.host + ", which is the host's name for " + r.common)
		}
		args, _ = args.Renamed(r.common, r.host)
	}
	return args.JSON(), nil
}

// mcpName is the name that Claude Code and Codex give to an MCP server's tool.
func mcpName(server, name string) string { return "mcp__" + server + "__" + name }

func isMCP(name string) bool { return strings.HasPrefix(name, "mcp__") }

// resultText is for hosts that take only text in place of a result, and show it as an error.
func resultText(output, failure string) string {
	text := "The call did run; do not repeat it. This is its result, as Hookrail's hooks changed it:\n" + output
	if failure != "" {
		text += "\nError: " + failure
	}
	return text
}

// textBlock is a piece of an MCP result.
type textBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`
}
