package detect

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// nextSpecial returns the first index from i that holds a quote or a backslash, or len(s). It reads eight bytes at a
// time: escapes are too close together in code for a call to IndexByte to pay.
func nextSpecial(s string, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for b := bytesOf(s); i+8 <= len(b); i += 8 {
		eight := binary.LittleEndian.Uint64(b[i:])
		quotes, backslashes := eight^ones*'"', eight^ones*'\\'
		if zeros := ((quotes-ones)&^quotes | (backslashes-ones)&^backslashes) & highs; zeros != 0 {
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
	for end = nextSpecial(s, start); at(s, end) == '\\'; end = nextSpecial(s, end+len(`\n`)) {
		escaped = true
	}
	return end, escaped
}

// shortEscapes maps the letter after a backslash to the byte that the two stand for.
var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'n': '\n', 't': '\t', 'r': '\r', 'b': '\b', 'f': '\f'}

// unescape appends the decoded contents of a JSON string. It reads escapes as liftEdits does, so the two agree on
// every offset.
func unescape(out []byte, s string) []byte {
	for i := 0; ; {
		next := nextSpecial(s, i)
		if out = append(out, s[i:next]...); next == len(s) {
			return out
		}
		if b := shortEscapes[at(s, next+1)]; b != 0 {
			out, i = append(out, b), next+len(`\n`)
			continue
		}
		r, width := readCodePoint(s[next:])
		out, i = utf8.AppendRune(out, r), next+width
	}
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
		edits[i] = edit{rawOffset(e.start), rawOffset(e.end), escape(e.text)}
	}
}
