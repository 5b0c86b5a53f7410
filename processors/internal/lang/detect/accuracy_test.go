package detect

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestAccuracy scores a small model-labelled set. A hit counts only with the right kind and exact bounds.
func TestAccuracy(t *testing.T) {
	data, err := os.ReadFile("testdata/labelled.txt")
	require.NoError(t, err)
	label := regexp.MustCompile(`«(\w+)\|([^»]+)»`)
	labelled, found, right := map[Kind]int{}, map[Kind]int{}, map[Kind]int{}
	for line := range strings.Lines(string(data)) {
		var want []string
		for _, match := range label.FindAllStringSubmatch(line, -1) {
			labelled[Kind(match[1])]++
			want = append(want, match[1]+match[2])
		}
		scrubber().Text(label.ReplaceAllString(line, "$2"), func(kind Kind, value string) string {
			found[kind]++
			if slices.Contains(want, string(kind)+value) {
				right[kind]++
			}
			return value
		})
	}
	for _, kind := range personalKinds {
		precision, recall := float64(right[kind])/float64(found[kind]), float64(right[kind])/float64(labelled[kind])
		t.Logf("| `%s` | %d | %.2f | %.2f |", kind, labelled[kind], precision, recall)
		leastPrecision, leastRecall := 0.98, 0.98
		if kind == Phone {
			leastPrecision, leastRecall = 0.9, 0.6
		}
		assert.GreaterOrEqual(t, precision, leastPrecision, kind)
		assert.GreaterOrEqual(t, recall, leastRecall, kind)
	}
}
