package outline_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus/unstable/outline"
)

// tokenEnds returns where each token ends in the original, and then where the first error is, if there is one.
func tokenEnds(o outline.Outline) (ends []int) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(o.Text), jsontext.AllowInvalidUTF8(true))
	for {
		if _, err := decoder.ReadToken(); err != nil {
			if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
				return append(ends, -o.Offset(syntax.ByteOffset))
			}
			return ends
		}
		ends = append(ends, o.Offset(decoder.InputOffset()))
	}
}

func TestADecoderFindsTheSameTokensAndErrorsInAnOutline(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	long := func() string {
		var text strings.Builder
		for range 20 + random.IntN(100) {
			text.WriteString(pick("word ", "é", `\n`, `\"`, `\\`, `\/`, `\u00e9`, `\uD83D`, `\ude00`, ":", "{", "\x7f", "\xff"))
		}
		return `"` + text.String() + `"`
	}
	shortened := 0
	for range 5000 {
		name := long()
		text := []byte(`{"a": [` + long() + `,1,` + long() + ` ],` + name + pick(":", " \n:") + long() + `,` + pick(name, long(), `"b"`) + `:` + long() + `}`)
		for range random.IntN(3) {
			text = slices.Insert(text, random.IntN(len(text)), []byte(pick(`"`, `\`, "\n", "\x00", "\x1f", `\u12`, `\x`, ","))...)
		}
		if random.IntN(8) == 0 {
			text = text[:random.IntN(len(text))]
		}
		o := outline.Of(text)
		require.Equal(t, tokenEnds(outline.Outline{Text: text}), tokenEnds(o), "%q", text)
		if len(o.Text) < len(text) {
			shortened++
		}
	}
	require.Greater(t, shortened, 1000)
}

func FuzzOutline(f *testing.F) {
	long := `"` + strings.Repeat(`some \"text\"\n\u00e9 `, 16) + `"`
	f.Add([]byte(`{"a":[` + long + `,1,` + long + `],` + long + ` :` + long + `}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		require.Equal(t, tokenEnds(outline.Outline{Text: text}), tokenEnds(outline.Of(text)))
	})
}
