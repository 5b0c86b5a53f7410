package detect

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const ones = 0x0101010101010101

// zeroBytes has its lowest set bit in the first byte of eight that is zero.
func zeroBytes(eight uint64) uint64 { return (eight - ones) &^ eight & (ones << 7) }

// nextSpecial returns the first index from i that holds a quote or a backslash, or len(s). It reads eight bytes at a
// time: escapes are too close together in code for a call to IndexByte to pay.
func nextSpecial(s string, i int) int {
	for b := bytesOf(s); i+8 <= len(b); i += 8 {
		eight := binary.LittleEndian.Uint64(b[i:])
		if zeros := zeroBytes(eight^ones*'"') | zeroBytes(eight^ones*'\\'); zeros != 0 {
			return i + bits.TrailingZeros64(zeros)/8
		}
	}
	for i < len(s) && s[i] != '"' && s[i] != '\\' {
		i++
	}
	return min(i, len(s))
}

// stringEnd finds the closing quote of the JSON string whose contents start at start.
func stringEnd(s string, start int) (end int, escaped bool) {
	if end = nextSpecial(s, start); at(s, end) != '\\' {
		return end, false
	}
	for end++; ; end++ {
		end = nextUnsureQuote(s, end)
		if end == len(s) || (end-skipBackslashes(s, end))%2 == 0 {
			return end, true
		}
	}
}

// nextUnsureQuote passes over the quotes that have exactly one backslash before them, eight bytes at a time.
// i must be 2 or more.
func nextUnsureQuote(s string, i int) int {
	for b := bytesOf(s); i+8 <= len(b); i += 8 {
		around := b[i-2 : i+8]
		escaped := bytesEqual(around[1:], '\\') &^ bytesEqual(around, '\\')
		if quotes := bytesEqual(around[2:], '"') &^ escaped; quotes != 0 {
			return i + bits.TrailingZeros64(quotes)/8
		}
	}
	for i < len(s) && s[i] != '"' {
		i++
	}
	return i
}

func skipBackslashes(s string, i int) int {
	for at(s, i-1) == '\\' {
		i--
	}
	return i
}

// bytesEqual sets the high bit of each of the first eight bytes that is b.
func bytesEqual(eight []byte, b byte) uint64 {
	const lows = ones * 0x7f
	x := binary.LittleEndian.Uint64(eight) ^ ones*uint64(b)
	return ^(x&lows + lows | x | lows)
}

// shortEscapes maps the letter after a backslash to the byte that the two stand for.
var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'n': '\n', 't': '\t', 'r': '\r', 'b': '\b', 'f': '\f'}

// unescape appends the decoded contents of a JSON string. It reads escapes as liftEdits does, so the two agree on
// every offset.
func unescape(out []byte, s string) []byte {
	n, in := len(out), bytesOf(s)
	out = slices.Grow(out, len(s))[:n+len(s)] // No escape is shorter than what it stands for.
	for i := 0; i < len(in); {
		switch {
		case in[i] == '\\':
			if b := shortEscapes[at(s, i+1)]; b != 0 {
				out[n], n, i = b, n+1, i+len(`\n`)
			} else {
				r, width := readCodePoint(s[i:])
				n, i = n+utf8.EncodeRune(out[n:], r), i+width
			}
		case i+8 <= len(in): // It copies eight bytes, and keeps those before a backslash.
			eight := binary.LittleEndian.Uint64(in[i:])
			binary.LittleEndian.PutUint64(out[n:], eight)
			plain := bits.TrailingZeros64(zeroBytes(eight^ones*'\\')) / 8
			n, i = n+plain, i+plain
		default:
			out[n], n, i = in[i], n+1, i+1
		}
	}
	return out[:n]
}

// readCodePoint decodes the \u escape at the start of s. Half a surrogate pair reads as U+FFFD.
func readCodePoint(s string) (r rune, width int) {
	const unit = len(`\u0000`)
	r, ok := codeUnit(s)
	if !ok {
		return '\\', 1
	}
	if !utf16.IsSurrogate(r) {
		return r, unit
	}
	low, _ := codeUnit(s[unit:])
	if r = utf16.DecodeRune(r, low); r != utf8.RuneError {
		return r, 2 * unit
	}
	return r, unit
}

func codeUnit(s string) (rune, bool) {
	if len(s) < len(`\u0000`) || !strings.HasPrefix(s, `\u`) {
		return 0, false
	}
	n, err := strconv.ParseUint(s[2:6], 16, 16)
	return rune(n), err == nil //nolint:gosec // It has 16 bits.
}

// escape writes text as the contents of a JSON string.
func escape(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // The one error is invalid UTF-8, which is written as U+FFFD.
	return view(quoted[1 : len(quoted)-1])
}

// liftEdits turns ordered edits of a decoded string into edits of s, where that string's contents start at start.
func liftEdits(edits []edit, s string, start int) {
	raw, decoded := start, 0
	rawOffset := func(target int) int {
		for decoded < target {
			limit := raw + target - decoded
			next := nextSpecial(s[:limit], raw)
			raw, decoded = next, decoded+next-raw
			switch {
			case next == limit:
			case shortEscapes[at(s, next+1)] != 0:
				raw, decoded = raw+len(`\n`), decoded+1
			default:
				r, width := readCodePoint(s[next:])
				raw, decoded = raw+width, decoded+utf8.RuneLen(r)
			}
		}
		return raw
	}
	for i, e := range edits {
		edits[i] = edit{rawOffset(e.start), rawOffset(e.end), escape(e.text), origin{e.kind, e.depth + 1}}
	}
}
