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
		line, _, _ := strings.Cut(text[start:], "\n")
		next := min(len(text), start+len(line)+1)
		if isRule(line) {
			start = next
			continue
		}
		// A rule under a line makes it the heading of a new table.
		after, _, _ := strings.Cut(text[next:], "\n")
		if current != nil && (!isRule(after) || strings.HasPrefix(after, "+")) {
			var end int
			if cells, end = splitRow(cells[:0], text, start, current.delimiter); len(cells) >= min(2, len(current.columns)) && strings.IndexByte(line, current.delimiter) >= 0 {
				current.row(text, cells, add)
				start = end
				continue
			}
		}
		if current = nil; strings.ContainsAny(line, delimiters) {
			delimiter := delimiterOf(line)
			cells, _ = splitRow(cells[:0], text[:next], start, delimiter)
			if len(cells) == 2 && startsWithAny(line, "|") && !isRule(after) { // As in | First name | Mira |.
				labelled := table{columns: []Field{None, f.Field(text[cells[0].start:cells[0].end])}}
				labelled.row(text, cells, add)
			} else {
				current = f.heading(text, cells, delimiter)
			}
		}
		start = next
	}
}

const delimiters = "|\t;,"

func delimiterOf(line string) byte {
	line = strings.TrimSpace(line)
	return delimiters[max(0, strings.IndexFunc(delimiters, func(r rune) bool { return strings.ContainsRune(line, r) }))]
}

// isRule reports whether line only draws a line, as |---|:-:| and +---+ do.
func isRule(line string) bool {
	return strings.Trim(line, "|+-=: \r") == "" && strings.ContainsAny(line, "-=") && strings.ContainsAny(line, "|+")
}

// heading returns the table that cells head, if one of its columns says something.
func (f *Finder) heading(text string, cells []bounds, delimiter byte) *table {
	// A list in code or JSON has a comma at the end of each line.
	if len(cells) == 0 || delimiter != '|' && cells[len(cells)-1].start == cells[len(cells)-1].end && len(cells) <= 3 {
		return nil
	}
	t := table{delimiter: delimiter}
	for i, cell := range cells {
		name := text[cell.start:cell.end]
		if i == 0 { // Words may lead up to a table in the same line.
			name = name[strings.LastIndexByte(name, ':')+1:]
		}
		name, _, _ = strings.Cut(name, " (")
		if delimiter != '|' && (strings.Count(name, " ") >= mostHeadingWords || strings.ContainsAny(name, `=({":`)) {
			return nil
		}
		t.columns = append(t.columns, t.record.Note(f.Field(name)))
	}
	if !slices.ContainsFunc(t.columns, func(field Field) bool { return field != None }) {
		return nil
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
			value := strings.TrimLeft(text[cell.start:i], "*`\t")
			cell.start = i - len(value)
			cell.end = cell.start + len(strings.TrimRight(value, " \t\r*`"))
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
