package detect

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/processors/internal/lang/detect/people"
)

const (
	// maxEmbedding is how many levels of JSON inside strings are read as JSON. Deeper ones are read as text.
	maxEmbedding = 8
	// shortestCode is the length of a card's security code.
	shortestCode = 3
	// maxPooled is the most bytes that a buffer may hold and still be kept for the next call.
	maxPooled = 4 << 20
)

// walker goes through JSON and gathers edits. It reads the bytes itself, since it needs the place of every escape
// and no values.
type walker struct {
	scanner scanner
	replace Replace // when nil, only kinds is filled
	prompt  bool    // see Detector.Prompt
	kinds   []Kind
	tenant  string // of a prompt
	// unchanged counts the values that were found and left, of which edits has no trace.
	unchanged int

	literal *Matches // in place of all the above

	edits   []edit
	open    []container
	names   []memberName // of the open objects
	held    []heldMember // of the open objects
	decoded [maxEmbedding + 1][]byte
}

// container is an object or array whose end has not been reached.
type container struct {
	object    bool
	name      string // of the member that holds it, through any arrays
	member    string // the name that was read last
	label     string // the value of its "name" or "key", which may say what its "value" is
	wantsName bool
	renamed   bool
	shape     shape
	// member is a "value" whose label may still come.
	awaitsLabel bool
	// For labelled values: what member says, and what the names so far say together.
	field  people.Field
	record people.Record
	// For Kubernetes: it has the kind Secret; it is what would then be the Secret's values.
	isSecret, secretData bool
	call                 toolCallSigns
	// Where its own entries start in the walker's lists.
	names, held, matches int
}

// memberName is where a name stands, and what it becomes if it is edited.
type memberName struct {
	start, end int
	edited     bool
	text       string
}

var walkers = sync.Pool{New: func() any { return &walker{scanner: scanner{s: new(input)}} }}

func newWalker(d *Detector, replace Replace) *walker {
	w := walkers.Get().(*walker)
	w.scanner.Detector, w.replace = d, replace
	return w
}

func (w *walker) release() {
	const entrySize = 64
	if max(cap(w.edits), cap(w.names), cap(w.scanner.spans))*entrySize > maxPooled || cap(w.decoded[0]) > maxPooled {
		return
	}
	clear(w.edits)
	w.edits, w.open, w.names, w.held = w.edits[:0], w.open[:0], w.names[:0], w.held[:0]
	w.scanner.reset("", "")
	w.replace, w.kinds, w.literal = nil, nil, nil
	walkers.Put(w)
}

func (w *walker) rewrite(raw []byte) ([]byte, bool) {
	w.document(view(raw), "", 0)
	if len(w.edits) == 0 {
		return raw, false
	}
	return splice(view(raw), w.edits), true
}

// document adds the edits for the JSON text s, in order. name is that of the member that holds it.
func (w *walker) document(s, name string, level int) {
	firstEdit, floor := len(w.edits), len(w.open)
	w.open = append(w.open, container{member: name})
	for i := 0; i < len(s); {
		top := &w.open[len(w.open)-1]
		switch b := s[i]; b {
		case '"':
			end, escaped := stringEnd(s, i+1)
			if top.wantsName {
				w.name(s, i+1, end, escaped)
			} else if w.literal != nil {
				top.call.noteValue(top.member, s[i+1:end])
				w.str(s, i+1, end, escaped, &member{name: top.member}, level)
			} else if !w.hold(top, s, i+1, end) {
				w.str(s, i+1, end, escaped, &member{name: top.member}, level)
			}
			i = end + 1
		case '{', '[':
			w.begin(b == '{')
			i++
		case '}', ']':
			if len(w.open) > floor+1 {
				w.close(s, level)
			}
			i++
		case ',':
			top.wantsName = top.object
			i++
		case '-', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
			end := skip(s, i, alnum|hyphen|dot|base64Sign)
			w.number(s, i, end, top)
			i = end
		default:
			for i++; i < len(s) && s[i] == ' '; {
				i++
			}
		}
	}
	for len(w.open) > floor+1 { // Only in JSON that was cut short.
		w.close(s, level)
	}
	w.open = w.open[:floor]
	sortEdits(w.edits[firstEdit:])
}

func (w *walker) name(s string, start, end int, escaped bool) {
	text, firstEdit := s[start:end], len(w.edits)
	if escaped {
		text = view(unescape(nil, text))
	}
	entry := memberName{start: start, end: end}
	top := &w.open[len(w.open)-1]
	top.member, top.wantsName = memberContext(top, text), false
	if w.literal != nil {
		top.call.noteName(text)
	} else if finder := w.scanner.people; finder != nil {
		top.field = top.record.Note(finder.Field(top.member))
	}
	if w.literal != nil || !top.shape.noteName(text) && !w.scanner.passesOver(text) {
		w.text(text, &member{isKey: true})
	}
	if edits := w.edits[firstEdit:]; len(edits) > 0 {
		entry.edited, entry.text, top.renamed = true, view(splice(text, edits)), true
		liftEdits(edits, s, start)
		edits[0].kind = 0 // What a name becomes depends on the others.
	}
	w.names = append(w.names, entry)
}

// numberRepeatedNames keeps the names of an object distinct: the second "[REDACTED]" becomes "[REDACTED] (2)".
func (w *walker) numberRepeatedNames(s string, names []memberName) {
	uses := make(map[string]int, len(names))
	for _, n := range names {
		if !n.edited {
			uses[view(unescape(nil, s[n.start:n.end]))] = 1
		}
	}
	for _, n := range names {
		if !n.edited {
			continue
		}
		suffix := ""
		for uses[n.text+suffix] > 0 {
			uses[n.text]++
			suffix = " (" + strconv.Itoa(uses[n.text]) + ")"
		}
		uses[n.text+suffix] = 1
		if suffix != "" {
			w.edits = append(w.edits, edit{start: n.end, end: n.end, text: suffix})
		}
	}
}

// str adds the edits for the string whose contents are s[start:end].
func (w *walker) str(s string, start, end int, escaped bool, m *member, level int) {
	switch {
	case !w.prompt || level > 0:
	case w.usedByProvider(m.name, s[start:end]):
		return
	case end-start >= shortestRemembered && w.scanner.known == nil && w.scanner.other == nil:
		w.rememberedStr(s, start, end, escaped, m)
		return
	}
	w.decodedStr(s, start, end, escaped, m, level)
}

func (w *walker) decodedStr(s string, start, end int, escaped bool, m *member, level int) {
	text, firstEdit := s[start:end], len(w.edits)
	if escaped {
		w.decoded[level] = unescape(w.decoded[level][:0], text)
		text = view(w.decoded[level])
	}
	w.content(text, m, level+1)
	if len(w.edits) > firstEdit {
		liftEdits(w.edits[firstEdit:], s, start)
	}
}

// content adds the edits for decoded text, which may itself be JSON.
func (w *walker) content(s string, m *member, level int) {
	if m.kind == "" && level <= maxEmbedding && !is(s, 0, alnum) && isDocument(s) {
		w.document(s, m.name, level)
	} else {
		w.text(s, m)
	}
}

var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// isDocument reports whether s is a JSON object or array, or JSON that was encoded once more.
func isDocument(s string) bool {
	i := skip(s, 0, space)
	b := at(s, i)
	return (b == '{' || b == '[' || b == '"' && oneOf(s, i+1, "{[")) &&
		oneOf(s, skipBack(s, len(s), space, len(s))-1, `}]"`) && jsontext.Value(bytesOf(s)).IsValid(lenient...)
}

func (w *walker) text(s string, m *member) {
	if w.literal != nil {
		w.edits = w.literal.visit(s, w.edits)
	} else if spans := w.scanner.scan(s, m); len(spans) > 0 {
		w.replaceSpans(s, spans)
	}
}

func (w *walker) replaceSpans(s string, spans []span) {
	if w.replace != nil {
		// Growing by steps would allocate five times as much, for a text with a million values.
		w.edits = slices.Grow(w.edits, len(spans))
	}
	for _, found := range spans {
		if text, ok := w.replacementWithCodes(found.kind, s[found.start:found.end]); ok {
			w.edits = append(w.edits, edit{found.start, found.end, text, originOf(found.kind)})
		}
	}
}

// replacementWithCodes moves the colour codes within a value to after its replacement.
func (w *walker) replacementWithCodes(kind Kind, value string) (string, bool) {
	codes := ""
	if kind != Pattern {
		value, codes = withoutEscapes(value)
	}
	text, ok := w.replacement(kind, value)
	return text + codes, ok
}

// number turns a number into a string if the whole of it is a value to replace.
func (w *walker) number(s string, start, end int, top *container) {
	if end-start < shortestNumber && w.literal == nil && w.scanner.cluesSuffice() && !mayEndSecretName(top.member, len(top.member)) {
		return
	}
	digits := strings.TrimSuffix(s[start:end], ".0") // A data frame with gaps writes its integers so.
	m := &member{name: top.member, kind: w.labelledKind(top.record, top.field, digits), isKey: true}
	if w.literal != nil || m.kind == "" && !all(digits, digit) {
		return
	}
	if len(digits) < shortestCode { // A flag or a count, whatever its name.
		m.name = ""
	}
	if found := w.scanner.scan(digits, m); len(found) == 1 && found[0].end-found[0].start == len(digits) {
		if text, ok := w.replacement(found[0].kind, digits); ok {
			w.edits = append(w.edits, edit{start: start, end: end, text: `"` + escape(text) + `"`})
		}
	}
}

func (w *walker) replacement(kind Kind, value string) (string, bool) {
	if w.replace == nil {
		if !slices.Contains(w.kinds, kind) {
			w.kinds = append(w.kinds, kind)
		}
		return "", false
	}
	text := w.replace(kind, strings.Clone(value))
	if text == value {
		w.unchanged++
	}
	return text, text != value
}
