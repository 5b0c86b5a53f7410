// Package tokens estimates the size of a prompt.
package tokens

import (
	"bytes"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus"
)

const (
	charsPerToken = 4
	minMediaBytes = 1024
)

// Estimate counts a token for every four characters of a prompt's text.
func Estimate(prompt bus.JSON) int64 {
	var chars int64
	for text := range Texts(prompt) {
		chars += int64(utf8.RuneCountInString(text))
	}
	return (chars + charsPerToken - 1) / charsPerToken
}

// Texts yields the strings and numbers in a prompt. It leaves out keys, and
// base64 media, which providers do not charge for by its length.
func Texts(prompt bus.JSON) iter.Seq[string] {
	return func(yield func(string) bool) {
		decoder := jsontext.NewDecoder(bytes.NewBuffer(prompt), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
		// keys has, for each depth, the name of the member that is being read.
		keys := []string{""}
		for {
			token, err := decoder.ReadToken()
			if err != nil {
				return
			}
			switch depth := decoder.StackDepth(); token.Kind() {
			case '{', '[':
				keys = append(keys[:depth], keys[depth-1])
			case '"', '0':
				text := token.String()
				if within, read := decoder.StackIndex(depth); within == '{' && read%2 == 1 {
					keys[depth] = text
				} else if !isMedia(keys[depth], text) && !yield(text) {
					return
				}
			}
		}
	}
}

func isMedia(key, text string) bool {
	if len(text) < minMediaBytes || strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || r >= utf8.RuneSelf }) {
		return false
	}
	switch key {
	case "data", "file_data", "bytes", "base64", "image", "images":
		return true
	}
	return strings.HasPrefix(text, "data:") && strings.Contains(text[:256], ";base64,")
}
