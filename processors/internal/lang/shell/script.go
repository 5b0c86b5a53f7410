// Package shell says what a Bash or PowerShell script would run and which files it names.
// Scripts are parsed, never run.
package shell

import (
	"errors"
	"strings"
)

const (
	maxScriptBytes = 1 << 20
	// maxDepth counts blocks, substitutions, wrappers and scripts within scripts.
	maxDepth = 200
	// maxWork is in bytes of expanded text, with stepCost for each word and statement.
	maxWork  = 64 << 20
	stepCost = 32
	// maxValues is how many possible values a variable keeps.
	maxValues = 64
	// maxParserFrames is far more stack than maxDepth levels need.
	maxParserFrames = 10_000
)

var (
	errTooLong  = errors.New("the script is longer than 1 MiB")
	errTooDeep  = errors.New("the script nests more than 200 levels deep")
	errTooLarge = errors.New("the script expands to too many words")
)

// Script is what was learnt from one script. It is safe for concurrent use.
type Script struct {
	commands []command
	unlisted int // how many of the last commands are only a second reading
	files    []string
	opaque   bool
	dotglob  bool // wildcards may match a leading dot
	err      error
}

// Dialect is the language of a script.
type Dialect int

// The dialects.
const (
	Bash Dialect = iota
	PowerShell
	// Either is for Windows, where a host's shell may be one or the other. Runs and Touches count both
	// readings. Opaque and Commands go by Bash's, unless the script does not parse as that.
	Either
)

// Parse reads a script. It fails only past a limit on size, nesting or
// expansion; for bad syntax see Err. No error quotes the script.
func Parse(script string, dialect Dialect) (*Script, error) {
	if len(script) > maxScriptBytes {
		return nil, errTooLong
	}
	script = unmarked(strings.TrimLeft(script, "\ufeff"))
	w := newWalker(nil)
	if dialect != PowerShell {
		w.script(script)
		if w.limit == nil && len(w.late) > 0 {
			w = newWalker(w.late)
			w.script(script)
		}
	}
	// PowerShell has no here-documents, and would take their text for commands.
	asBash, isBash := *w.found, dialect != PowerShell && w.found.err == nil
	if dialect == PowerShell || dialect == Either && (!isBash || !strings.Contains(script, "<<")) {
		clear(w.variables)
		w.found.opaque = false
		w.powerShell(script)
		if w.found.err = nil; isBash {
			w.found.opaque, w.found.unlisted = asBash.opaque, len(w.found.commands)-len(asBash.commands)
		}
	}
	if w.limit != nil {
		return nil, w.limit
	}
	return w.found, nil
}

// Commands returns each command's words with quotes removed. A wrapper and the
// command it wraps both appear. An unknown part reads $NAME or $(...).
func (s *Script) Commands() [][]string {
	all := make([][]string, len(s.commands)-s.unlisted)
	for i, c := range s.commands[:len(all)] {
		all[i] = shownAll(c.words)
	}
	return all
}

// Opaque reports whether the script runs something that its text does not show.
func (s *Script) Opaque() bool { return s.opaque }

// Err is not nil if part of a Bash script did not parse. That something was not
// found in such a script proves nothing.
func (s *Script) Err() error { return s.err }

// Runs reports whether some command matches p. With no match, it returns Err.
func (s *Script) Runs(p Pattern) (bool, error) {
	for i := range s.commands {
		if p.matches(&s.commands[i]) {
			return true, nil
		}
	}
	return false, s.err
}
