package detect

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hookrail/hookrail/integration/scenarios/corpus"
)

// sample makes a key of the format, with a body of n characters and what must come before its prefix.
func (f *keyFormat) sample(random *rand.Rand, n int) string {
	var alphabet []byte
	for b, c := range classes {
		if c&f.body&alnum != 0 || c&f.body&hexLetter != 0 {
			alphabet = append(alphabet, byte(b))
		}
	}
	for {
		body := make([]byte, n)
		for i := range body {
			body[i] = alphabet[random.IntN(len(alphabet))]
		}
		switch {
		case !isKeyBody(f, string(body)):
		case oneOf(f.prefix, 0, ".:"):
			return "«1234567890" + f.prefix + string(body) + "»"
		case oneOf(f.prefix, len(f.prefix)-1, "/="):
			return f.prefix + "«" + string(body) + "»"
		default:
			return "«" + f.prefix + string(body) + "»"
		}
	}
}

func TestEveryKeyFormatIsFoundWholeAndInPieces(t *testing.T) {
	random, seen := rand.New(rand.NewPCG(7, 8)), map[string]bool{}
	for _, f := range keyFormats {
		assert.False(t, seen[f.prefix], f.prefix)
		seen[f.prefix] = true
		for _, n := range []int{max(f.shortest, shortestToken-len(f.prefix)), min(f.longest, f.shortest+40)} {
			for _, around := range []string{"KEY", "use KEY.", `x\nKEY"`, "https://example.org/a?b=KEY&c"} {
				want := strings.Replace(around, "KEY", f.sample(random, n), 1)
				text := corpus.Unmarked(want)
				assert.Equal(t, want, scrubber().Text(text, bracket))
				assert.Equal(t, []Kind{f.kind}, scrubber().FindText(text), text)
				checkLiveEqualsHeld(t, scrubber(), text, corpus.Cut(random, text, 8))
			}
		}
	}
}

func TestColourCodesInsideAValueStay(t *testing.T) {
	assert.Equal(t, "«bo@example.org»\x1b[01;31m\x1b[m to", scrubber().Text("bo@\x1b[01;31mexample\x1b[m.org to", bracket))
}
