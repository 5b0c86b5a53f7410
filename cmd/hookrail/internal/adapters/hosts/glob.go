package hosts

import (
	"errors"
	"strings"
)

const (
	maxGlobChoices = 1024
	maxGlobBytes   = 16 << 10
)

var errGlobTooLarge = errors.New("a file pattern is over 16 KiB, or has more than 1,024 choices")

// globChoices returns a search's pattern, and each pattern that it stands for. Hosts
// read {a,b} as either, and take several patterns with commas or spaces between them.
func globChoices(glob string) ([]string, error) {
	choices := []string{glob}
	for pending := []string{glob}; len(pending) > 0; pending = pending[1:] {
		// The first closing brace belongs to an innermost pair.
		before, after, closed := strings.Cut(pending[0], "}")
		if open := strings.LastIndexByte(before, '{'); closed && open >= 0 {
			for choice := range strings.SplitSeq(before[open+1:], ",") {
				pending = append(pending, before[:open]+choice+after)
				if len(glob) > maxGlobBytes || len(pending)+len(choices) > maxGlobChoices {
					return nil, errGlobTooLarge
				}
			}
		} else {
			choices = append(append(choices, pending[0]), strings.FieldsFunc(pending[0], func(r rune) bool { return r == ',' || r == ' ' })...)
		}
	}
	return choices, nil
}
