package people

import (
	"slices"
	"strings"
)

const mostHeadingWords = 6

// table is a CSV or Markdown table whose headings have been read.
type table struct {
	delimiter byte
	columns   []Field
	record    Record
}

func (f *Finder) inTables(text string, add Add) {
	var current *table
	var cells []bounds
	for start := 0; start < len(text); {
		line := firstLine(text[start:])
		next := min(len(text), start+len(line)+1)
		if isRule(line) {
			start = next
			continue
		}
		// A rule under a line makes it the heading of a new table, unless it is a box's lower edge.
		underlined := func() bool { return isRule(firstLine(text[next:])) }
		if current != nil && strings.IndexByte(line, current.delimiter) >= 0 && (!underlined() || text[next] == '+') {
			cells, start = splitRow(cells[:0], text, start, current.delimiter)
			current.row(text, cells, add)
			continue
		}
		current = nil
		if delimiter := delimiterOf(line); delimiter != 0 {
			cells, _ = splitRow(cells[:0], text[:next], start, delimiter)
			if len(cells) == 2 && line[0] == '|' && !underlined() { // As in | First name | Mira |.
				labelled := table{columns: []Field{None, f.Field(text[cells[0].start:cells[0].end])}}
				labelled.row(text, cells, add)
			} else {
				current = f.heading(text, cells, delimiter)
			}
		}
		start = next
	}
}

func firstLine(text string) string {
	if end := strings.IndexByte(text, '\n'); end >= 0 {
		return text[:end]
	}
	return text
}

// delimiterOf returns what parts the cells of a heading, or 0 if line is none.
func delimiterOf(line string) byte {
	line = strings.TrimSpace(line)
	for _, delimiter := range []byte("|\t;,") {
		// A list in code or JSON has its comma at the end of the line.
		if i := strings.IndexByte(line, delimiter); 0 <= i && i < len(line)-1 {
			return delimiter
		}
	}
	return 0
}

// isRule reports whether line only draws a line, as |---|:-:| and +---+ do.
func isRule(line string) bool {
	return startsWithAny(strings.TrimSpace(line), "|+-:") && strings.Trim(line, "|+-=: \r") == "" &&
		strings.ContainsAny(line, "-=") && strings.ContainsAny(line, "|+")
}

// heading returns the table that cells head, if one of its columns says something.
func (f *Finder) heading(text string, cells []bounds, delimiter byte) *table {
	name := func(cell bounds) string {
		name := text[cell.start:cell.end]
		if strings.HasSuffix(name, ")") {
			name, _, _ = strings.Cut(name, " (")
		}
		if cell == cells[0] { // Words may lead up to a table in the same line.
			name = name[strings.LastIndexByte(name, ':')+1:]
		}
		return name
	}
	if !slices.ContainsFunc(cells, func(cell bounds) bool { return f.Field(name(cell)) != None }) {
		return nil
	}
	t := table{delimiter: delimiter}
	for _, cell := range cells {
		name := name(cell)
		if delimiter != '|' && (strings.Count(name, " ") >= mostHeadingWords || strings.ContainsAny(name, `=({":`)) {
			return nil
		}
		t.columns = append(t.columns, t.record.Note(f.Field(name)))
	}
	return &t
}

func (t *table) row(text string, cells []bounds, add Add) {
	for i, cell := range cells[:min(len(cells), len(t.columns))] {
		if t.columns[i] != None {
			if kind := t.record.Kind(t.columns[i], text[cell.start:cell.end]); kind != "" {
				add(cell.start, cell.end, kind)
			}
		}
	}
}

// splitRow appends the cells of the row at start, without their quotes and padding, and returns the start of the next.
func splitRow(cells []bounds, text string, start int, delimiter byte) (_ []bounds, next int) {
	for i := start; ; i++ {
		cell := bounds{i, i}
		for cell.start < len(text) && text[cell.start] == ' ' {
			cell.start++
		}
		quoteEnd := 0
		if i = cell.start; delimiter != '|' && startsWithAny(text[i:], `"`) {
			quoteEnd = closingQuote(text, i+1)
			i = max(i, quoteEnd)
		}
		for i < len(text) && text[i] != '\n' && (text[i] != delimiter || i > 0 && text[i-1] == '\\') {
			i++
		}
		if quoteEnd > 0 {
			cell = bounds{cell.start + 1, quoteEnd}
		} else {
			cell = trim(text, cell.start, i)
		}
		last := i == len(text) || text[i] == '\n'
		// Markdown may put a bar before the first cell and after the last.
		if delimiter != '|' || cell.start < cell.end || !last && strings.TrimSpace(text[start:i]) != "" {
			cells = append(cells, cell)
		}
		if last {
			return cells, i + 1
		}
	}
}

var padding = [256]bool{' ': true, '\t': true, '\r': true, '*': true, '`': true}

func trim(text string, start, end int) bounds {
	for start < end && padding[text[start]] {
		start++
	}
	for start < end && padding[text[end-1]] {
		end--
	}
	return bounds{start, end}
}

// closingQuote returns the end of the quoted cell whose contents start at i, or 0.
func closingQuote(text string, i int) int {
	for limit := min(len(text), i+16*longestValue); i < limit; i++ {
		if strings.HasPrefix(text[i:], `""`) {
			i++
		} else if text[i] == '"' {
			return i
		}
	}
	return 0
}
