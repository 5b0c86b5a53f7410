// Package yamlhint names the usual causes of YAML's syntax errors.
//
// It is shared by Hookrail's own packages, and may change in any release.
package yamlhint

import (
	"bytes"
	"strings"
)

// For returns advice to put at the end of the parser's error on text, or nothing. It quotes neither.
func For(text []byte, err error) string {
	switch message := err.Error(); {
	case strings.Contains(message, "UTF-8"):
		return "; save the file as UTF-8"
	case bytes.HasPrefix(text, []byte("```")) || bytes.Contains(text, []byte("\n```")):
		return "; remove the ``` lines, which are Markdown"
	case bytes.Contains(text, []byte(":\u00a0")) || bytes.Contains(text, []byte("\n\u00a0")):
		return "; this file has no-break spaces, as text copied from a web page does, where YAML needs plain ones"
	case bytes.Contains(text, []byte("\n\t")):
		return "; YAML is indented with spaces, and this file has tabs"
	case bytes.Contains(text, []byte(": !")):
		return "; a value that starts with ! must be in quotes"
	case strings.Contains(message, "expected alphabetic or numeric character") || strings.Contains(message, "unknown anchor"):
		return "; a value that starts with * or & must be in quotes"
	}
	return ""
}
