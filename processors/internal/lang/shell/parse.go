package shell

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var errSplitDelimiter = errors.New("a here-document's closing word is split over lines")

// script walks text in the current shell.
func (w *walker) script(text string) {
	defer w.leave()
	// Parsing costs more for each byte than expanding does.
	if !w.enter() || !w.spend(8*len(text)+32*stepCost) {
		return
	}
	if !known(text) {
		w.found.opaque = true
	}
	text = shown(fillUnknown(text, "${_}"))
	w.parseAndWalk(text)
	// The parser takes a carriage return for a space and Bash for a letter, which
	// changes where a comment starts and a line goes on. Both readings count.
	if rest := strings.ReplaceAll(strings.ReplaceAll(text, "\\\r", "\\\r\r"), "\r\n", "\n"); strings.Contains(rest, "\r") {
		w.parseAndWalk(strings.ReplaceAll(rest, "\r", "\ufffd"))
	}
}

func (w *walker) parseAndWalk(text string) {
	for strings.Contains(text, "#") && strings.Contains(text, `\`) && w.spend(8*len(text)) {
		mended := endComments(text)
		if mended == text {
			break
		}
		text = mended
	}
	stmts, err := statements(text)
	if errors.Is(err, errTooDeep) {
		w.limit = errTooDeep
	} else if err != nil {
		w.found.opaque, w.found.err = true, err
	}
	w.stmts(stmts)
}

// endComments blanks a backslash that ends a comment. The parser would carry the
// command on to the next line, where Bash starts a new one.
func endComments(text string) string {
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(shallowReader{strings.NewReader(text)}, "")
	if err != nil {
		return text
	}
	mended := []byte(text)
	depth := 0
	visit := func(node syntax.Node) bool {
		if node == nil {
			depth--
			return true
		}
		if comment, ok := node.(*syntax.Comment); ok {
			start := min(int(comment.Hash.Offset()), len(text))
			line, _, _ := strings.Cut(text[start:], "\n")
			if line = strings.TrimSuffix(line, "\r"); strings.HasSuffix(line, `\`) {
				mended[start+len(line)-1] = ' '
			}
		}
		if depth > maxParserFrames {
			return false
		}
		depth++
		return true
	}
	syntax.Walk(file, visit)
	return string(mended)
}

// statements returns what parses of text, up to its first error.
func statements(text string) ([]*syntax.Stmt, error) {
	var stmts []*syntax.Stmt
	var failure error
	for stmt, err := range syntax.NewParser().StmtsSeq(shallowReader{strings.NewReader(text)}) {
		if err != nil {
			failure = err
		} else {
			stmts = append(stmts, stmt)
		}
	}
	if failure == nil || errors.Is(failure, errTooDeep) {
		return stmts, failure
	}
	// The parser's own message may quote the script.
	if bad, ok := errors.AsType[syntax.ParseError](failure); ok {
		return stmts, fmt.Errorf("the script does not parse as Bash at line %d, column %d", bad.Pos.Line(), bad.Pos.Col())
	}
	return stmts, errors.New("the script does not parse as Bash")
}

// shallowReader stops the parser, which recurses without a limit and reads a
// small buffer at a time, before a run of brackets can overflow the stack.
type shallowReader struct{ text *strings.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	var frame [1]uintptr
	if r.text.Len() > 0 && r.text.Size() > int64(r.text.Len()) && runtime.Callers(maxParserFrames, frame[:]) > 0 {
		return 0, errTooDeep
	}
	return r.text.Read(p)
}
