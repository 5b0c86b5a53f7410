package match

import (
	gopath "path"
	"strings"
)

// Path reports whether path, once cleaned, matches glob. Either slash separates
// and letter case is ignored, as on macOS and Windows. A glob with no slash
// matches the last element, another relative glob matches at any depth, and a
// leading ~/ stands for any of the usual home folders.
func Path(glob, path string) bool {
	return PathFunc(glob, path, Glob)
}

// PathFunc is Path with matches in place of Glob, for a path that holds
// wildcards of its own.
func PathFunc(glob, path string, matches func(pattern, name string) bool) bool {
	if glob == "" || path == "" {
		return false
	}
	glob, path = fold(glob), fold(path)
	switch {
	case !strings.Contains(glob, "/"):
		return matches(glob, gopath.Base(path))
	case strings.HasPrefix(glob, "~/"):
		for _, home := range [...]string{"~", "/root", "/home/*", "/users/*", "*:/users/*"} {
			if matches(home+glob[1:], path) {
				return true
			}
		}
		return false
	case glob[0] == '/' || hasDrive(glob):
		return matches(glob, path)
	case glob[0] != '*':
		glob = "*/" + glob
	}
	return matches(glob, "/"+strings.TrimPrefix(path, "/"))
}

func fold(path string) string {
	// NTFS opens name::$DATA as the file itself.
	return strings.TrimSuffix(strings.ToLower(clean(slashed(path))), "::$data")
}

// Within reports whether path is folder or lies below it, once both are
// cleaned. A relative path is taken relative to folder. Letter case counts
// unless folder is a Windows one. Links are not followed.
func Within(path, folder string) bool {
	if path == "" || folder == "" || strings.Contains(path, "\x00") || strings.Contains(path, "://") && !hasDrive(path) {
		return false
	}
	if hasDrive(folder) || strings.HasPrefix(folder, `\\`) {
		return within(strings.ToLower(slashed(path)), strings.ToLower(slashed(folder)))
	}
	// A backslash separates on Windows and is part of a name elsewhere, and the
	// path must stay inside under both readings.
	return within(path, folder) && within(slashed(path), slashed(folder))
}

func within(path, folder string) bool {
	if !rooted(path) {
		path = folder + "/" + path
	} else if !rooted(folder) {
		return false
	}
	path, folder = clean(path), clean(folder)
	if path == folder {
		return true
	}
	below, ok := strings.CutPrefix(path, strings.TrimSuffix(folder, "/")+"/")
	return (ok || folder == ".") && below != ".." && !strings.HasPrefix(below, "../")
}

// clean keeps .. from removing a drive or a ~, neither of which is a plain element.
func clean(path string) string {
	switch {
	case hasDrive(path) && len(path) > 2:
		return path[:2] + gopath.Clean(path[2:])
	case strings.HasPrefix(path, "~"):
		home, rest, _ := strings.Cut(path, "/")
		return strings.TrimSuffix(home+"/"+gopath.Clean("./"+rest), "/.")
	}
	return gopath.Clean(path)
}

func slashed(path string) string {
	return strings.ReplaceAll(strings.TrimPrefix(path, `\\?\`), `\`, "/")
}

func rooted(path string) bool {
	return strings.HasPrefix(path, "/") || strings.HasPrefix(path, "~") || hasDrive(path)
}

func hasDrive(path string) bool {
	return len(path) >= 2 && path[1] == ':' && 'a' <= path[0]|0x20 && path[0]|0x20 <= 'z'
}
