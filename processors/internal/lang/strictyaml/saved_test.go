package strictyaml_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/hookrail/hookrail/processors/internal/lang/strictyaml"
)

// asSaved returns a text as different editors and shells save it.
func asSaved(t *testing.T, text string) []string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	return []string{text, crlf, "\ufeff" + crlf, wide}
}

func TestASavedFileReadsTheSame(t *testing.T) {
	for _, text := range asSaved(t, "a: Grüße! 🙂\nb: >-\n  ! x\nc: '! y'\nd: !!str 5\n") {
		doc, err := strictyaml.Parse("f", []byte(text))
		require.NoError(t, err)
		assert.Equal(t, `{"a":"Grüße! 🙂","b":"! x","c":"! y","d":"5"}`, string(strictyaml.JSON(doc.Root)))
	}
}

func TestASlipIsNamed(t *testing.T) {
	const bang = "a value that starts with ! must be in quotes"
	for text, want := range map[string]string{
		"when: ! has(x)\n":                   "f:1: " + bang,
		"a: b\nc: {ü🙂: 1, when: ! has(x)}\n": "f:2: " + bang,
		"when: !has(x) && y\n":               bang,
		"when: !!has(x) or y\n":              bang,
		"when: !!has(x) || y\n":              bang,
		"```yaml\na: b\n```\n":               "remove the ``` lines",
		"a:\u00a0b\nc: d\n":                  "no-break spaces",
		"a:\n\tb: c\n":                       "this file has tabs",
	} {
		for _, saved := range asSaved(t, text) {
			_, err := strictyaml.Parse("f", []byte(saved))
			assert.ErrorContains(t, err, want, "%q", saved)
		}
	}
}
