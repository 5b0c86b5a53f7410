// Package match compares names, paths and URL hosts with the globs that rules
// are written in. It reads no file and resolves no name.
package match

import "strings"

// Glob reports whether name matches pattern, in which * stands for any
// characters, dots and slashes too, and nothing else is special.
func Glob(pattern, name string) bool {
	piece, pattern, starred := strings.Cut(pattern, "*")
	if !starred {
		return piece == name
	}
	name, found := strings.CutPrefix(name, piece)
	for found {
		piece, pattern, starred = strings.Cut(pattern, "*")
		if !starred {
			return strings.HasSuffix(name, piece)
		}
		// The earliest place leaves most for the rest, so no other need be tried.
		_, name, found = strings.Cut(name, piece)
	}
	return false
}
