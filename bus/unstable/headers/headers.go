// Package headers reads the values of the headers that Hookrail defines or binds to.
//
// It is shared by Hookrail's own packages, and may change in any release.
package headers

import (
	"net/url"
	"strings"
	"unicode/utf8"
)

// Attribute decodes a ce- header as the CloudEvents bindings for HTTP and NATS
// say: first as a quoted string, if it is one, and then one round of percent-decoding.
func Attribute(value string) string { return percentDecoded(unquoted(value)) }

// Run returns the JSON in a Hookrail-Run header, which may be percent-encoded as a whole.
// Bytes that are not UTF-8 are Latin-1, which is how fetch and Python's http.client send text.
func Run(value string) []byte {
	if strings.HasPrefix(value, "%") {
		return []byte(percentDecoded(value))
	}
	if utf8.ValidString(value) {
		return []byte(value)
	}
	var text []byte
	for _, c := range []byte(value) {
		text = utf8.AppendRune(text, rune(c))
	}
	return text
}

// percentDecoded lets a stray % stand for itself, as not every sender encodes.
func percentDecoded(value string) string {
	if decoded, err := url.PathUnescape(value); err == nil {
		return decoded
	}
	return value
}

func unquoted(value string) string {
	if !strings.HasPrefix(value, `"`) {
		return value
	}
	var text []byte
	for i := 1; i < len(value); i++ {
		switch {
		case value[i] == '"' && i == len(value)-1:
			return string(text)
		case value[i] == '"':
			return value
		case value[i] == '\\' && i+1 < len(value):
			i++
		}
		text = append(text, value[i])
	}
	return value
}
