// Package gutter finds the line numbers that cat -n, grep -n and coding agents put before the lines of a file.
package gutter

import "strings"

// Widest is how much of a line decides its gutter.
const Widest = 150

// Width returns the length of the gutter that starts line, or 0. Data can look like one, so callers take it off the
// lines of a block only if the block's first line has one.
func Width(line string) int {
	line = line[:min(len(line), Widest)]
	start := len(line) - len(strings.TrimLeft(line, " "))
	if end := digitsEnd(line, start); end > start {
		for _, mark := range [...]string{"\t", "→", ":", "-", "|", " |"} {
			if strings.HasPrefix(line[end:], mark) {
				return end + len(mark)
			}
		}
		if line[end:] == "" || line[end:] == "\r" { // A blank line that was trimmed.
			return end
		}
	}
	// With several files, grep writes app.yaml:12: before a match and app.yaml-13- before its neighbours.
	for i, named := 0, false; i < len(line) && line[i] > ' ' && line[i] != '"' && line[i] != ','; i++ {
		if named = named || line[i] == '.' || line[i] == '/'; named && (line[i] == ':' || line[i] == '-') {
			if end := digitsEnd(line, i+1); end > i+1 && end < len(line) && line[end] == line[i] {
				return end + 1
			}
		}
	}
	return 0
}

func digitsEnd(s string, i int) int {
	for i < len(s) && '0' <= s[i] && s[i] <= '9' {
		i++
	}
	return i
}
