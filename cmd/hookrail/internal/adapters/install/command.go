package install

import (
	"errors"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Command returns the line that the host hands to its shell.
func (h Hook) Command() (string, error) {
	words := append([]string{filepath.ToSlash(h.Program), "hook", h.Host.Name}, h.Flags...)
	for i, word := range words {
		if !utf8.ValidString(word) || strings.ContainsFunc(word, unicode.IsControl) {
			return "", errors.New("the hook's command must be text without control characters")
		}
		words[i] = quote(word)
		if runtime.GOOS == "windows" && words[i] != word {
			return "", errors.New("hosts on Windows use shells that quote differently, so no part of the command may need quotes; " +
				"use --program hookrail, and HOOKRAIL_* variables in place of flags")
		}
	}
	return strings.Join(words, " "), nil
}

const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:"

// quote also parts a $ from what follows it: hosts expand variables in their
// settings before the shell sees the quotes.
func quote(word string) string {
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.NewReplacer(`'`, `'\''`, `$`, `$''`).Replace(word) + "'"
}

// isOurs recognises the hook under other flags, and from a binary that has since moved.
func (h Hook) isOurs(command string) bool {
	tail := ` hook ` + regexp.QuoteMeta(h.Host.Name) + `( |$)`
	anyBinary := `(('[^']*'|"[^"]*"|\\.|[^\s'"\\])*?)(['"][^'"]*)?hookrail[\w.-]*['"]?`
	own := regexp.QuoteMeta(quote(filepath.ToSlash(h.Program)))
	matched, _ := regexp.MatchString(`^(`+anyBinary+`|`+own+`)`+tail, command)
	return matched
}
