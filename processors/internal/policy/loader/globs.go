package loader

import (
	"slices"
	"strings"

	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/lang/match"
)

var everything = []string{"*"}

func orEverything(globs []string) []string {
	if len(globs) == 0 {
		return everything
	}
	return globs
}

func namesOf(selector *processors.Selector) []string {
	if len(selector.Tools) > 0 {
		return selector.Tools
	}
	return orEverything(selector.Models)
}

// covers reports whether wide matches all that narrow does. A star in narrow, taken as a letter, is matched only by a star.
func covers(wide, narrow []string) bool {
	return !slices.ContainsFunc(orEverything(narrow), func(name string) bool {
		return !slices.ContainsFunc(orEverything(wide), func(glob string) bool { return match.Glob(glob, name) })
	})
}

func anyOverlap(these, those []string) bool {
	return slices.ContainsFunc(orEverything(these), func(a string) bool {
		return slices.ContainsFunc(orEverything(those), func(b string) bool { return globsOverlap(a, b) })
	})
}

// globsOverlap reports whether some name matches both. With a star in each, only their ends can disagree.
func globsOverlap(a, b string) bool {
	startA, _, starredA := strings.Cut(a, "*")
	startB, _, starredB := strings.Cut(b, "*")
	if !starredA || !starredB {
		return match.Glob(a, b) || match.Glob(b, a)
	}
	endA, endB := a[strings.LastIndexByte(a, '*')+1:], b[strings.LastIndexByte(b, '*')+1:]
	return (strings.HasPrefix(startA, startB) || strings.HasPrefix(startB, startA)) && (strings.HasSuffix(endA, endB) || strings.HasSuffix(endB, endA))
}
