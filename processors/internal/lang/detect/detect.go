// Package detect finds personal data and secrets in text and JSON, and replaces them without touching any other byte.
//
// One pass over the text (clues.go) finds places worth a look, and exact checks run only there. Each check reads a
// bounded window or a stretch that no later check of its sort reads again, so time is linear in the input.
// Checks read through an input, which notices when more text could change their result. Streams rest on that (stream.go).
package detect

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/lang/detect/people"
)

// Redacted is the default replacement.
const Redacted = "[REDACTED]"

// Options says what a Detector looks for.
type Options struct {
	// Detect lists kinds, or the groups "pii", "secrets" and "people", in any letter case.
	// When it is nil, pii and secrets are on, unless there are Patterns.
	Detect []string
	// Patterns are users' regular expressions. None may match the empty string.
	Patterns []string
	// Fields are users' own names of members, columns and labels whose values are to be found.
	Fields []string
	// Allow lists values to leave alone, in any letter case. A * matches any characters.
	Allow []string
	// Placeholders are the replacement templates in use, such as "<{kind}>". They are never found again.
	Placeholders []string
	// OtherKinds are those that other detectors report, which placeholders may name.
	OtherKinds []Kind
}

// Detector is safe for concurrent use.
type Detector struct {
	kinds        map[Kind]bool
	patterns     []*pattern
	allow        *regexp.Regexp
	placeholders *placeholders
	turns        *turns
	keys         *keyIndex
	people       *people.Finder           // nil unless labelled values are wanted
	known        *Known                   // see WithKnown
	other        func(text string) []Span // see WithOther
}

// Replace gives the text to put in place of a value. The value has its JSON escapes decoded.
type Replace func(kind Kind, value string) string

// New compiles the options.
func New(o Options) (*Detector, error) {
	d := &Detector{kinds: map[Kind]bool{}, placeholders: newPlaceholders(o.Placeholders, o.OtherKinds), keys: indexOfKeys(), turns: newTurns()}
	if o.Detect == nil && len(o.Patterns) == 0 {
		o.Detect = []string{"pii", "secrets"}
	}
	for _, name := range o.Detect {
		kinds, err := kindsNamed(name)
		if err != nil {
			return nil, err
		}
		for _, kind := range kinds {
			d.kinds[kind] = true
		}
	}
	if len(o.Fields) > 0 {
		d.kinds[Field] = true
	}
	if d.kinds[Field] || d.kinds[Person] || d.kinds[Address] || d.kinds[BirthDate] {
		var err error
		if d.people, err = people.NewFinder(o.Fields); err != nil {
			return nil, err
		}
	}
	for i, source := range o.Patterns {
		pattern, err := compilePattern(source)
		if err != nil {
			return nil, fmt.Errorf("pattern %d: %w", i+1, err)
		}
		if pattern.whole.MatchString("") {
			return nil, fmt.Errorf("pattern %d matches the empty string, and so would match everywhere", i+1)
		}
		d.patterns = append(d.patterns, pattern)
	}
	if len(o.Allow) > 0 {
		globs := make([]string, len(o.Allow))
		for i, glob := range o.Allow {
			globs[i] = strings.ReplaceAll(regexp.QuoteMeta(glob), `\*`, ".*")
		}
		var err error
		if d.allow, err = regexp.Compile("(?is)^(?:" + strings.Join(globs, "|") + ")$"); err != nil {
			return nil, fmt.Errorf("allow: %w", err)
		}
	}
	return d, nil
}

// Text replaces what it finds in s. A text that is a JSON object or array is read as one, and stays valid.
func (d *Detector) Text(s string, replace Replace) string {
	w := newWalker(d, replace)
	defer w.release()
	w.content(s, &member{}, 0)
	if len(w.edits) == 0 {
		return s
	}
	return view(splice(s, w.edits))
}

// JSON replaces what it finds in the strings, names and numbers of raw, which must be valid JSON. Every other byte
// stays as it is. A number that is replaced becomes a string, and names that come out alike are numbered.
// When nothing is found, it returns raw itself.
func (d *Detector) JSON(raw []byte, replace Replace) (out []byte, changed bool) {
	w := newWalker(d, replace)
	defer w.release()
	return w.rewrite(raw)
}

// FindJSON lists the distinct kinds in raw.
func (d *Detector) FindJSON(raw []byte) []Kind {
	w := newWalker(d, nil)
	defer w.release()
	w.document(view(raw), "", 0)
	return w.kinds
}

// FindText lists the distinct kinds in s.
func (d *Detector) FindText(s string) []Kind {
	w := newWalker(d, nil)
	defer w.release()
	w.content(s, &member{}, 0)
	return w.kinds
}

var scrubber = sync.OnceValue(func() *Detector {
	d, _ := New(Options{}) // Empty options hold nothing to refuse.
	return d
})

func redact(Kind, string) string { return Redacted }

// ScrubText replaces every kind in s with Redacted.
func ScrubText(s string) string { return scrubber().Text(s, redact) }

// ScrubJSON replaces every kind in raw, which must be valid JSON, with Redacted.
func ScrubJSON(raw []byte) []byte {
	out, _ := scrubber().JSON(raw, redact)
	return out
}

// ScrubKey scrubs a key that an expression made, which is either text or a JSON document.
func ScrubKey(key string) string {
	if (strings.HasPrefix(key, "{") || strings.HasPrefix(key, "[")) && bus.CheckJSON([]byte(key)) == nil {
		return string(ScrubJSON([]byte(key)))
	}
	return ScrubText(key)
}

// edit puts text in place of the bytes from start to end.
type edit struct {
	start, end int
	text       string
	origin
}

func sortEdits(edits []edit) {
	slices.SortFunc(edits, func(a, b edit) int { return a.start - b.start })
}

func splice(s string, edits []edit) []byte {
	size := len(s)
	for _, e := range edits {
		size += len(e.text) - (e.end - e.start)
	}
	out, at := make([]byte, 0, size), 0
	for _, e := range edits {
		out = append(append(out, s[at:e.start]...), e.text...)
		at = e.end
	}
	return append(out, s[at:]...)
}

// view reads b as a string with no copy. Whatever is handed to a caller is cloned first.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) } //nolint:gosec // See above.

// bytesOf is the reverse of view, for calls that only read.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) } //nolint:gosec // See above.
