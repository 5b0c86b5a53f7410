// Package tokens estimates the size of a prompt.
package tokens

import (
	"bytes"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/outline"
)

const (
	charsPerToken = 4
	minMediaBytes = 1024
)

// Estimate counts a token for every four characters of a prompt's text.
func Estimate(prompt bus.JSON) int64 {
	var chars int64
	for value := range values(prompt) {
		chars += int64(countChars(value))
	}
	return (chars + charsPerToken - 1) / charsPerToken
}

// countChars counts the characters of a number or a string. Most strings need no decoding for that.
func countChars(value bus.JSON) int {
	if value[0] != '"' || bytes.Contains(value, []byte(`\u`)) {
		return utf8.RuneCountInString(bus.Text(value))
	}
	return utf8.RuneCount(value) - len(`""`) - bytes.Count(value, []byte(`\`)) + bytes.Count(value, []byte(`\\`))
}

// Texts yields the strings and numbers in a prompt. It leaves out keys, and
// base64 media, which providers do not charge for by its length.
func Texts(prompt bus.JSON) iter.Seq[string] {
	return func(yield func(string) bool) {
		for value := range values(prompt) {
			if !yield(bus.Text(value)) {
				return
			}
		}
	}
}

// values is Texts, with each as it is written.
func values(prompt bus.JSON) iter.Seq[bus.JSON] {
	return func(yield func(bus.JSON) bool) {
		o := outline.Of(prompt)
		decoder := jsontext.NewDecoder(bytes.NewBuffer(o.Text), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
		// keys has, for each depth, the name of the member that is being read.
		keys := []string{""}
		for {
			start := o.Offset(decoder.InputOffset())
			token, err := decoder.ReadToken()
			if err != nil {
				return
			}
			switch depth := decoder.StackDepth(); token.Kind() {
			case '{', '[':
				keys = append(keys[:depth], keys[depth-1])
			case '"', '0':
				value := bytes.TrimLeft(prompt[start:o.Offset(decoder.InputOffset())], ",: \t\r\n")
				if within, read := decoder.StackIndex(depth); within == '{' && read%2 == 1 {
					keys[depth] = token.String()
				} else if !isMedia(keys[depth], value) && !yield(value) {
					return
				}
			}
		}
	}
}

func isMedia(key string, value bus.JSON) bool {
	if len(value) < minMediaBytes || bytes.IndexByte(value, ' ') >= 0 {
		return false
	}
	text := bus.Text(value)
	if len(text) < minMediaBytes || strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || r >= utf8.RuneSelf }) {
		return false
	}
	switch key {
	case "data", "file_data", "bytes", "base64", "image", "images":
		return true
	}
	return strings.HasPrefix(text, "data:") && strings.Contains(text[:256], ";base64,")
}
