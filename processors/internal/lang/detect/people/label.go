package people

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// neighbours is how many labels on each side count as the same record.
const neighbours = 5

// Add takes the bounds of a value in a text.
type Add func(start, end int, kind Kind)

// InText finds the values of labels, as in YAML, forms and logs, and those in the columns of tables.
func (f *Finder) InText(text string, add Add) {
	if strings.Contains(text, ":") || strings.Contains(text, "=") {
		f.inLabels(text, add)
	}
	if strings.Contains(text, "\n") {
		f.inTables(text, add)
	}
}

// label is a name with a colon or an equals sign after it.
type label struct {
	field, parent Field
	separator     int
	lineStart     int
	column        int  // of the name in its line
	depth         int  // in brackets
	group         int  // changes at blank lines and closing braces
	inline        bool // its value is in brackets
}

func (f *Finder) inLabels(text string, add Add) {
	labels := f.labels(text)
	for i, l := range labels {
		record := Within(l.parent)
		for _, other := range labels[max(0, i-neighbours):min(len(labels), i+neighbours+1)] {
			if other.group == l.group && other.parent == l.parent {
				record.Note(other.field)
			}
		}
		field := record.Note(l.field)
		for _, item := range listItems(text, l, field) {
			if kind := record.Kind(field, text[item.start:item.end]); kind != "" {
				add(item.start, item.end, kind)
			}
		}
		for _, bounds := range valueReadings(text, l, field) {
			if kind := record.Kind(field, text[bounds.start:bounds.end]); kind != "" {
				add(bounds.start, bounds.end, kind)
				break
			}
		}
	}
}

var structural = [256]bool{'\n': true, '{': true, '[': true, '}': true, ']': true, ':': true, '=': true}

// labels lists those that say something.
func (f *Finder) labels(text string) (found []label) {
	var parents []label
	lineStart, depth, group := 0, 0, 0
	for i := range len(text) {
		if !structural[text[i]] {
			continue
		}
		switch text[i] {
		case '\n':
			if i-lineStart <= len("\r") || strings.HasPrefix(text[lineStart:], "---") {
				group++
			}
			lineStart = i + 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; text[i] == '}' {
				group++
			}
		case ':', '=':
			name, start := nameBefore(text[lineStart : i+1])
			if name == "" {
				continue
			}
			l := label{field: f.labelField(name), separator: i, lineStart: lineStart, column: start, depth: depth, group: group}
			for len(parents) > 0 && !parents[len(parents)-1].holds(l) {
				parents = parents[:len(parents)-1]
			}
			if len(parents) > 0 {
				l.parent = parents[len(parents)-1].field
			}
			if l.parent == own {
				l.field = own
			}
			if l.field != None {
				found = append(found, l)
			}
			rest := text[i+1:]
			for rest != "" && (rest[0] == ' ' || rest[0] == '\t' || rest[0] == '*') {
				rest = rest[1:]
			}
			if l.inline = startsWithAny(rest, "{["); l.inline || startsWithAny(rest, "\r\n") {
				parents = append(parents, l)
			}
		}
	}
	return found
}

func (parent label) holds(l label) bool {
	if parent.inline {
		return l.depth > parent.depth
	}
	return l.column > parent.column && l.group == parent.group
}

func startsWithAny(s, bytes string) bool { return s != "" && strings.IndexByte(bytes, s[0]) >= 0 }

var afterName = [256]bool{' ': true, '\t': true, '*': true, '"': true, '\'': true, '`': true, '\\': true}

// nameBefore returns the words before the separator that ends line, and where they start.
func nameBefore(line string) (name string, start int) {
	end, spaced := len(line)-1, line[len(line)-1] == ':'
	for ; end > 0 && afterName[line[end-1]]; end-- {
		spaced = spaced || line[end-1] == '"' || line[end-1] == '\''
	}
	start = end
	for i := end; i > 0; {
		r, width := rune(line[i-1]), 1
		if r >= utf8.RuneSelf {
			r, width = utf8.DecodeLastRuneInString(line[:i])
		}
		switch i -= width; {
		case end-i > longestLabel:
			return line[start:end], start
		case isWordRune(r):
			start = i
		case r == '_', r == '-', r == ' ' && spaced && line[i+1] != ' ', r == '\'' && strings.HasPrefix(line[i:], "'s "):
		default:
			return line[start:end], start
		}
	}
	return line[start:end], start
}

// labelField also looks for a user's field at the end of a phrase.
func (f *Finder) labelField(name string) Field {
	for rest, more := name, len(f.own) > 0; more; {
		if _, rest, more = strings.Cut(rest, " "); more && f.Field(rest) == own {
			return own
		}
	}
	return f.Field(name)
}

type bounds struct{ start, end int }

// valueReadings lists where the label's value may lie, the longest first. Text with no quotes does not say where it ends.
func valueReadings(text string, l label, field Field) (readings []bounds) {
	rest := text[l.separator+1:]
	if startsWithAny(rest, ":=/") {
		return nil // An operator or a URL.
	}
	rest = strings.TrimLeft(strings.TrimPrefix(strings.TrimPrefix(rest, ">"), "**"), " \t")
	start := len(text) - len(rest)
	line := rest[:min(len(rest), longestValue+2)]
	if end := strings.IndexAny(line, "\r\n"); end >= 0 {
		line = line[:end]
	}
	switch trimmed := strings.TrimRight(line, " \t"); {
	case trimmed == "" && field != address:
		return nil
	case trimmed == "", startsWithAny(trimmed, "|>") && len(trimmed) <= len("|2-"):
		return blockAfter(text, start+len(line), l.column)
	case startsWithAny(line, "{["):
		return nil
	}
	for _, quote := range [...]string{`"`, `'`, "`", `\"`} {
		if inner, quoted := strings.CutPrefix(line, quote); quoted {
			value, _, _ := strings.Cut(strings.ReplaceAll(strings.ReplaceAll(inner, `\'`, "__"), "''", "__"), quote)
			return []bounds{{start + len(quote), start + len(quote) + len(value)}}
		}
	}
	for _, value := range unquotedReadings(line, field) {
		readings = append(readings, bounds{start, start + len(value)})
	}
	return readings
}

// blockAfter returns the lines after i that are indented further than column, unless they hold labels of their own.
func blockAfter(text string, i, column int) []bounds {
	var block bounds
	_, rest, _ := strings.Cut(text[i:min(len(text), i+2*longestValue)], "\n")
	i += strings.IndexByte(text[i:], '\n') + 1
	for line := range strings.Lines(rest) {
		content := strings.TrimLeft(line, " \t")
		indent := len(line) - len(content)
		if content = strings.TrimSpace(content); indent <= column || content == "" || strings.Contains(content, ":") {
			break
		}
		if block.end == 0 {
			block.start = i + indent
		}
		block.end, i = i+indent+len(content), i+len(line)
	}
	return []bounds{block}
}

// unquotedReadings returns starts of line, the longest first.
func unquotedReadings(line string, field Field) (readings []string) {
	value := beforeNextLabel(line)
	for _, mark := range [...]string{";", "|", "<", "}", "\t", `"`, `\`, " # ", " - ", " — "} {
		value, _, _ = strings.Cut(value, mark)
	}
	if field != address && field != street {
		value, _, _ = strings.Cut(value, " (")
	}
	sentence, _, _ := strings.Cut(value, ". ")
	clause, after, _ := strings.Cut(value, ",")
	readings = []string{value, sentence, clause}
	switch field {
	case own, postalCode, birthDate:
		first, _, _ := strings.Cut(value, " ")
		readings = append(readings, first)
		if field == birthDate && isDate(strings.TrimRight(first, ",.")) && len(first) >= len("1.1.90") && !strings.Contains(value, ":") {
			readings = []string{first}
		}
	case personName, roleName, bareName, namePart, role:
		// "Okafor, Mira" is one name, and "Mira Okafor, Berlin" is not.
		if strings.Contains(clause, " ") && len(strings.TrimSpace(after)) > len("Ph.D.") {
			readings = []string{clause}
		}
		if start := capitalisedStart(clause); field == personName || field != role && strings.Contains(strings.TrimSpace(start), " ") {
			readings = append(readings, start)
		}
	}
	for i, reading := range readings {
		if readings[i] = strings.TrimRight(reading, " ,.*"); !strings.Contains(reading, "(") {
			readings[i] = strings.TrimRight(reading, " ,.*)")
		}
	}
	// In code, a small word with more after it is a variable.
	return slices.DeleteFunc(readings, func(reading string) bool {
		return field != own && startsSmall(reading) && !strings.Contains(reading, " ") && reading != strings.TrimSpace(line)
	})
}

// beforeNextLabel cuts line before the next label, as in "Mira, age: 35" and "Mira&age=35".
func beforeNextLabel(line string) string {
	for i := 1; i < len(line); i++ {
		if line[i] != '=' && (line[i] != ':' || !startsWithAny(line[i+1:], " *")) {
			continue
		}
		for _, marks := range [...]string{",;.&|", " "} {
			if end := strings.LastIndexAny(line[:i], marks); end > 0 && strings.Count(line[end:i], " ") <= 3 {
				return line[:end]
			}
		}
	}
	return line
}

func capitalisedStart(text string) string {
	end := 0
	for word := range strings.SplitAfterSeq(text, " ") {
		if startsSmall(word) || !isNameWord(strings.TrimSpace(word)) {
			break
		}
		end += len(word)
	}
	return text[:end]
}
