package detect

import (
	"strings"
	"unicode/utf8"

	"github.com/hookrail/hookrail/bus"
)

// Literals finds the matches of one pattern in decoded text, so that they can be looked up and then replaced.
type Literals struct{ pattern *pattern }

// NewLiterals compiles a regular expression, which must have no assertions such as ^ or \b.
func NewLiterals(source string) (*Literals, error) {
	p, err := compilePattern(source)
	return &Literals{p}, err
}

// Matches is what Literals found in one text.
type Matches struct {
	// Found lists the matches in order.
	Found []string

	pattern       *pattern
	source        string
	walk          func(w *walker, source string)
	skipToolCalls bool
	ordinals      []int // of each of Found among all matches, those in tool calls included

	// The state of one walk.
	values        map[string]string // nil while finding
	visited, next int
}

// InJSON searches the strings and names of raw, which must be valid JSON.
func (l *Literals) InJSON(raw []byte) *Matches { return l.find(view(raw), walkJSON, false) }

// InReply is InJSON for a model's reply. It passes over the tool calls.
func (l *Literals) InReply(raw []byte) *Matches { return l.find(view(raw), walkJSON, true) }

// InPiece searches what can be released of a streamed reply, as Detector.Piece does, and returns the next carry.
func (l *Literals) InPiece(piece bus.Piece) (matches *Matches, carry string, err error) {
	stream, err := resume(piece)
	switch {
	case err != nil:
		return nil, "", err
	case stream.released == 0 && piece.Last:
		return l.find(stream.text, walkContent, true), "", nil
	case stream.released == 0 && mayBeDocument(stream.text):
		return l.find("", walkText, true), stream.carry(0, 0), nil
	}
	text := stream.known()
	cut := len(text)
	for start, end := range l.pattern.open.matches(text, stream.released) {
		if end == len(text) && !piece.Last {
			cut = start
		}
	}
	return l.find(text[stream.released:cut], walkText, true), stream.carry(cut, utf8.UTFMax), nil
}

func walkJSON(w *walker, s string)    { w.document(s, "", 0) }
func walkContent(w *walker, s string) { w.content(s, &member{}, 0) }
func walkText(w *walker, s string)    { w.text(s, &member{}) }

func (l *Literals) find(source string, walk func(*walker, string), skipToolCalls bool) *Matches {
	m := &Matches{pattern: l.pattern, source: source, walk: walk, skipToolCalls: skipToolCalls}
	w := newWalker(nil, nil)
	defer w.release()
	w.literal = m
	walk(w, source)
	return m
}

// Replace returns the text with each match that has a value replaced by it. A value is escaped for the depth of JSON
// inside strings at which it stands.
func (m *Matches) Replace(values map[string]string) []byte {
	w := newWalker(nil, nil)
	defer w.release()
	if len(values) > 0 {
		w.literal, m.values, m.visited, m.next = m, values, 0, 0
		m.walk(w, m.source)
	}
	return splice(m.source, w.edits)
}

// visit notes the matches in s or, on the walk that replaces them, appends their edits.
func (m *Matches) visit(s string, edits []edit) []edit {
	for _, match := range m.pattern.whole.FindAllStringIndex(s, -1) {
		if m.values == nil {
			m.Found, m.ordinals = append(m.Found, strings.Clone(s[match[0]:match[1]])), append(m.ordinals, m.visited)
		} else if m.next < len(m.ordinals) && m.ordinals[m.next] == m.visited {
			if value, known := m.values[m.Found[m.next]]; known {
				edits = append(edits, edit{start: match[0], end: match[1], text: value})
			}
			m.next++
		}
		m.visited++
	}
	return edits
}

func (m *Matches) count() int {
	if m == nil {
		return 0
	}
	return len(m.Found)
}

// dropToolCall forgets all matches but the first n. Only the end of an object tells that it was a tool call.
func (m *Matches) dropToolCall(n int) {
	if m.skipToolCalls && m.values == nil {
		m.Found, m.ordinals = m.Found[:n], m.ordinals[:n]
	}
}
