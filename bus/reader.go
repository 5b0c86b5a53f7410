package bus

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus/unstable/outline"
)

// ErrTooLarge marks an event or decision past a limit of size or depth.
var ErrTooLarge = errors.New("too large")

// JavaScript cuts strings in the middle of a surrogate pair, and such text must
// pass. Bytes that are not UTF-8 are refused before the decoder sees them.
var allowLoneSurrogates = jsontext.AllowInvalidUTF8(true)

// reader walks a JSON text once. It returns slices of the text, and keeps the
// first error. Its errors say what and where, and never quote the text.
type reader struct {
	decoder jsontext.Decoder
	buffer  bytes.Buffer
	text    []byte
	// outline is what the decoder reads in place of text.
	outline outline.Outline
	err     error
	// broken is set by a syntax error, after which nothing more can be read.
	broken bool
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// read calls walk, which must consume the one value in text.
func read(text []byte, walk func(*reader), options ...jsontext.Options) error {
	return readOutline(text, outline.Of(text), walk, options...)
}

func readOutline(text []byte, o outline.Outline, walk func(*reader), options ...jsontext.Options) error {
	r, _ := readers.Get().(*reader)
	r.reset(text, o, options)
	walk(r)
	if !r.broken {
		if _, err := r.decoder.ReadToken(); !errors.Is(err, io.EOF) {
			r.fail(fmt.Errorf("more follows the JSON value, near byte %d", r.offset()))
		}
	}
	err := r.err
	r.reset(nil, outline.Outline{}, nil)
	readers.Put(r)
	return err
}

func (r *reader) reset(text []byte, o outline.Outline, options []jsontext.Options) {
	r.text, r.outline, r.err, r.broken = text, o, nil, false
	r.buffer = *bytes.NewBuffer(o.Text)
	if len(options) == 0 {
		r.decoder.Reset(&r.buffer, allowLoneSurrogates)
		return
	}
	r.decoder.Reset(&r.buffer, allowLoneSurrogates, options[0])
}

// offset returns how far into text the decoder has come.
func (r *reader) offset() int { return r.outline.Offset(r.decoder.InputOffset()) }

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) failSyntax(path string, err error) {
	r.broken = true
	offset := r.offset()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset = r.outline.Offset(syntax.ByteOffset)
	}
	rest := bytes.TrimLeft(r.text[min(offset, len(r.text)):], "-")
	what := "invalid JSON"
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		what = "a repeated key"
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		what = "the JSON is cut off"
	case bytes.HasPrefix(rest, []byte("NaN")), bytes.HasPrefix(rest, []byte("Infinity")):
		what = "NaN or Infinity, which JSON does not have,"
	}
	r.fail(fmt.Errorf("%s at byte %d, in %s", what, offset, path))
}

// value returns the next value as written, or nil after a syntax error.
func (r *reader) value(path string) JSON {
	if r.broken {
		return nil
	}
	value, err := r.decoder.ReadValue()
	if err != nil {
		r.failSyntax(path, err)
		return nil
	}
	start, end := r.outline.Offset(r.decoder.InputOffset()-int64(len(value))), r.offset()
	return r.text[start:end:end]
}

// typed returns the next value if it starts with one of the given bytes. Null counts as absent.
func (r *reader) typed(path, starts, want string) JSON {
	value := r.value(path)
	if value == nil || value[0] == 'n' {
		return nil
	}
	if bytes.IndexByte([]byte(starts), value[0]) < 0 {
		r.fail(fmt.Errorf("%s must be %s", path, want))
		return nil
	}
	return value
}

// object calls each, which must consume one value, for every member of the next
// value. It returns that object as written, or nil for null.
func (r *reader) object(path string, each func(name []byte)) JSON {
	if r.broken || r.decoder.PeekKind() != '{' {
		return r.rawObject(path)
	}
	r.token(path)
	start := r.offset() - 1
	for !r.broken && r.decoder.PeekKind() != '}' {
		if name := r.value(path); name != nil {
			each(unquote(name))
		}
	}
	if r.token(path); r.broken {
		return nil
	}
	end := r.offset()
	return r.text[start:end:end]
}

func (r *reader) token(path string) {
	if r.broken {
		return
	}
	if _, err := r.decoder.ReadToken(); err != nil {
		r.failSyntax(path, err)
	}
}

func (r *reader) rawObject(path string) JSON { return r.typed(path, "{", "an object") }

func (r *reader) string(path string) string {
	if value := r.typed(path, `"`, "a string"); value != nil {
		return string(unquote(value))
	}
	return ""
}

// name reads a string that goes into records, and so has a limit.
func (r *reader) name(path string) string {
	text := r.string(path)
	if len(text) > maxNameBytes {
		r.fail(fmt.Errorf("%s is %w: the limit is %d bytes", path, ErrTooLarge, maxNameBytes))
		return ""
	}
	return text
}

func (r *reader) strings(path string) []string {
	if r.broken || r.decoder.PeekKind() != '[' {
		r.typed(path, "[", "a list of strings")
		return nil
	}
	var list []string
	for r.token(path); !r.broken && r.decoder.PeekKind() != ']'; {
		list = append(list, r.string(path+"[]"))
	}
	r.token(path)
	return list
}

func (r *reader) bool(path string) bool {
	value := r.typed(path, "tf", "true or false")
	return value != nil && value[0] == 't'
}

func (r *reader) number(path string) float64 {
	value := r.typed(path, "-0123456789", "a number")
	if value == nil {
		return 0
	}
	number, err := strconv.ParseFloat(string(value), 64)
	if err != nil || number < 0 || number > maxCount {
		r.fail(fmt.Errorf("%s must be from 0 to %.0f", path, maxCount))
		return 0
	}
	return number
}

// count accepts 12.0 for 12, as Python writes it.
func (r *reader) count(path string) int64 {
	number := r.number(path)
	if number != math.Trunc(number) {
		r.fail(fmt.Errorf("%s must be a whole number", path))
	}
	return int64(number)
}

func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	// The only error left is a lone surrogate, which reads as U+FFFD.
	text, _ := jsontext.AppendUnquote(nil, quoted)
	return text
}

// readWithinLimits is read for a text that passes the limits that do not need a parser. Levels of
// nesting are counted in users' own values, so the envelope's are allowed on top.
func readWithinLimits(text []byte, envelopeDepth int, walk func(*reader)) error {
	switch {
	case len(text) > MaxEventBytes:
		return fmt.Errorf("%w: %d bytes, and the limit is 32 MiB", ErrTooLarge, len(text))
	case !utf8.Valid(text):
		return errors.New("the text is not UTF-8")
	}
	o := outline.Of(text)
	if deeperThan(o.Text, maxDepth+envelopeDepth) {
		return fmt.Errorf("%w: more than %d levels of nesting", ErrTooLarge, maxDepth)
	}
	return readOutline(text, o, walk)
}

func deeperThan(text []byte, limit int) bool {
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= limit {
		return false
	}
	depth := 0
	for i := 0; i < len(text) && depth <= limit; i++ {
		switch text[i] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '"':
			i = closingQuote(text, i)
		}
	}
	return depth > limit
}

// closingQuote returns the index of the quote that ends the string opened at open.
func closingQuote(text []byte, open int) int {
	for at := open; ; {
		next := bytes.IndexByte(text[at+1:], '"')
		if next < 0 {
			return len(text)
		}
		at += 1 + next
		backslashes := 0
		for text[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at
		}
	}
}

// CheckJSON returns an error unless value can stand in an event as users' own
// JSON: one value, in UTF-8, within the limits, with no repeated key.
func CheckJSON(value JSON) error {
	return readWithinLimits(value, 0, func(r *reader) { r.value("the value") })
}
