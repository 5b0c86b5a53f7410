// Package suggest words the hint for a misspelt name.
package suggest

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns a hint that names the known word closest to word, and lists them all if none is close.
func Nearest(word string, known []string) string {
	if len(known) == 0 {
		return "none is taken here"
	}
	known = slices.Sorted(slices.Values(known))
	word = strings.ToLower(word[:min(len(word), 128)])
	distance := func(other string) int { return levenshtein.ComputeDistance(word, strings.ToLower(other)) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	hint := `did you mean "` + nearest + `"?`
	if distance(nearest) > max(2, len(word)/3) {
		hint += " Known: " + strings.Join(known, ", ")
	}
	return hint
}
