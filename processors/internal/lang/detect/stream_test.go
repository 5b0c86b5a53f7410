package detect

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/integration/scenarios/corpus"
)

func named(kind Kind, value string) string { return "«" + string(kind) + "|" + value + "»" }

// streamOptions have patterns that are greedy, lazy, anchored, unbounded, overlapping and able to match nothing.
var streamOptions = []Options{
	{},
	{Detect: []string{"secrets", "phone"}, Allow: []string{"tulip*", "415-*"}, Placeholders: []string{"<{kind}>", "4155550142 hidden"}},
	{Detect: []string{"email"}, Patterns: []string{`\d{3}`, `(?i)pass\w*`, `\bthe\b`, `(?m)^\w|\w$`}},
	{Patterns: []string{`(?s)BEGIN.*?END`, `^.`, `.\z`, `a|ab|a.*?c`, `\b|1 1`, `[会度]+.`, `(1*|x)+ \B`, `\W+da`}},
}

// live returns what is released of the pieces. The last says that it is.
func live(t testing.TB, d *Detector, pieces []string) string {
	var out strings.Builder
	var released bus.Piece
	for i, text := range pieces {
		var err error
		released, err = d.Piece(bus.Piece{Text: text, Carry: released.Carry, Last: i == len(pieces)-1}, named)
		if err != nil {
			require.NoError(t, err, "%q", pieces)
		}
		out.WriteString(released.Text)
	}
	return out.String()
}

func checkLiveEqualsHeld(t *testing.T, d *Detector, text string, pieces []string) {
	if want, got := d.Text(text, named), live(t, d, pieces); got != want {
		require.Equal(t, want, got, "%q", pieces)
	}
}

func TestLiveEqualsHeld(t *testing.T) {
	for n, o := range streamOptions {
		d, random := detector(t, o), rand.New(rand.NewPCG(3, uint64(n)))
		for _, text := range corpus.Texts() {
			checkLiveEqualsHeld(t, d, text, append(corpus.Cut(random, text, 1), ""))
		}
		for range 120 {
			text := corpus.Mix(random, 30)
			checkLiveEqualsHeld(t, d, text, append(corpus.Cut(random, text, 1<<random.IntN(7)), ""))
		}
	}
}

func FuzzLiveEqualsHeld(f *testing.F) {
	var detectors []*Detector
	for _, o := range streamOptions {
		d, err := New(o)
		require.NoError(f, err)
		detectors = append(detectors, d)
	}
	for i, text := range corpus.Texts() {
		f.Add(text, uint8(i), uint8(i/7))
	}
	f.Fuzz(func(t *testing.T, text string, options, size uint8) {
		var pieces []string
		for piece := range slices.Chunk([]byte(text), 1+int(size%16)) { // These cut characters too.
			pieces = append(pieces, string(piece))
		}
		checkLiveEqualsHeld(t, detectors[int(options)%len(detectors)], text, append(pieces, ""))
	})
}

func TestAMessagesMemberChangesNothing(t *testing.T) {
	for _, text := range append(slices.Clone(corpus.Texts()), corpus.Noise(40)) {
		for _, member := range []string{"content", "text", "reasoning_content", "thinking", "refusal"} {
			out := ScrubJSON([]byte(`{"` + member + `":"` + escape(text) + `"}`))
			require.Equal(t, ScrubText(text), decodedStrings(t, out)[1], member)
		}
	}
}

// lateness returns, for each piece, how many more had to come before all of it was released. Nothing may be masked.
func lateness(t *testing.T, d *Detector, pieces []string) (late []int, largestCarry int) {
	var released bus.Piece
	unmatched := 0
	for i, text := range pieces {
		var err error
		released, err = d.Piece(bus.Piece{Text: text, Carry: released.Carry}, named)
		require.NoError(t, err)
		largestCarry = max(largestCarry, len(released.Carry))
		for unmatched += len(released.Text); len(late) <= i && unmatched >= len(pieces[len(late)]); {
			unmatched -= len(pieces[len(late)])
			late = append(late, i-len(late))
		}
	}
	slices.Sort(late)
	return late, largestCarry
}

func TestProseFlows(t *testing.T) {
	d := detector(t, Options{Detect: []string{"pii", "secrets"}, Patterns: []string{`EMP-\d+`}})
	words := strings.SplitAfter(strings.Repeat(corpus.Prose, 20), " ")
	late, carry := lateness(t, d, words)
	assert.Greater(t, len(late), len(words)-3)
	assert.LessOrEqual(t, late[len(late)/2], 1)
	assert.LessOrEqual(t, slices.Max(late), 2)
	assert.Less(t, carry, 512)

	unpunctuated := strings.NewReplacer("，", "", "。", "").Replace(corpus.Chinese)
	for text, most := range map[string]int{corpus.Chinese: 18, unpunctuated: 44} {
		characters := strings.Split(strings.Repeat(text, 20), "")
		late, carry = lateness(t, d, characters)
		assert.GreaterOrEqual(t, len(late), len(characters)-most)
		assert.LessOrEqual(t, slices.Max(late), most)
		assert.Less(t, carry, 600)
	}
}

func TestWhatIsHeld(t *testing.T) {
	d := detector(t, Options{Detect: []string{"pii"}, Patterns: []string{`(?s)<<.*?>>`}})
	long := strings.Repeat("and so on ", 500)
	for text, want := range map[string]string{
		"Write to bo@exa":             "Write to ",
		"a <<" + long:                 "a ",
		"a <<" + long + ">> then one": "a «pattern|<<" + long + ">>» then ",
		` {"note": "` + long:          "",
		`[1] is a note`:               "[1] is a ",
	} {
		released, err := d.Piece(bus.Piece{Text: text}, named)
		require.NoError(t, err)
		assert.Equal(t, want, released.Text)
	}
}

func TestDamagedCarryIsAnError(t *testing.T) {
	first, err := scrubber().Piece(bus.Piece{Text: "Write to bo@exa"}, named)
	require.NoError(t, err)
	damaged := []string{"x", stream{text: "a"}.carry(0, 0)[1:]}
	for i := range len(first.Carry) {
		flipped := []byte(first.Carry)
		flipped[i] ^= 0x40
		damaged = append(damaged, string(flipped), first.Carry[:i]+"!")
	}
	for _, carry := range damaged {
		_, err := scrubber().Piece(bus.Piece{Text: "mple.org", Carry: carry}, named)
		require.ErrorIs(t, err, errCarry, "%q", carry)
	}
}

// A caller can make up a carry with a right checksum.
func FuzzMadeUpCarry(f *testing.F) {
	d, err := New(Options{Detect: []string{"pii", "secrets"}, Patterns: []string{`\b.a`}})
	require.NoError(f, err)
	for i, text := range corpus.Texts() {
		f.Add(text, i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, text string, last bool) {
		for cut := range min(len(text), 100) + 1 {
			carry := stream{text: text}.carry(cut, len(text))
			if _, err := d.Piece(bus.Piece{Carry: carry, Last: last}, named); err != nil {
				require.ErrorIs(t, err, errReleased)
			}
		}
	})
}

// BenchmarkStream sends four bytes at a time, and gathers more while the carry is large, as the protocol asks.
// Time is linear if both sizes run at one rate.
func BenchmarkStream(b *testing.B) {
	for _, size := range []int{100_000, 1_000_000} {
		for _, c := range [][2]string{{"mixed", mixedText(size)}, {"held", `["` + strings.Repeat("word ", size/5)}} {
			b.Run(fmt.Sprintf("%s/%dKB", c[0], size/1000), func(b *testing.B) {
				b.SetBytes(int64(size))
				b.ReportAllocs()
				for b.Loop() {
					var released bus.Piece
					for rest := c[1]; rest != ""; {
						n := 4
						if len(released.Carry) > 4<<10 {
							n = len(released.Carry) / 8
						}
						n = min(n, len(rest))
						var err error
						if released, err = scrubber().Piece(bus.Piece{Text: rest[:n], Carry: released.Carry, Last: n == len(rest)}, redact); err != nil {
							b.Fatal(err)
						}
						rest = rest[n:]
					}
				}
			})
		}
	}
}

func TestLiteralsMayBeCutAnywhere(t *testing.T) {
	literals, err := NewLiterals(`\[[A-Z]+_[a-z]{3}\]`)
	require.NoError(t, err)
	values, random := map[string]string{"[A_abc]": "q\"\n"}, rand.New(rand.NewPCG(5, 6))
	parts := []string{"[A_abc]", "[B_abc]", "[A_ab", "[", "]", " ", "é", `["[A_abc]"]`, `{"tool_calls":["[A_abc]"]}`}
	for range 2000 {
		var text, got string
		for range 1 + random.IntN(5) {
			text += parts[random.IntN(len(parts))]
		}
		pieces, carry := corpus.Cut(random, text, 6), ""
		for i, piece := range pieces {
			var matches *Matches
			matches, carry, err = literals.InPiece(bus.Piece{Text: piece, Carry: carry, Last: i == len(pieces)-1})
			require.NoError(t, err)
			got += string(matches.Replace(values))
		}
		require.Equal(t, bus.Text(literals.InReply(bus.String(text)).Replace(values)), got, "%q", pieces)
	}
	matches, _, err := literals.InPiece(bus.Piece{Text: "To [A_abc], [x] and [A_a"})
	require.NoError(t, err)
	assert.Equal(t, "To q\"\n, [x] and ", string(matches.Replace(values)))
}
