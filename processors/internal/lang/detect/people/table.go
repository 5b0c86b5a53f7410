package people

import (
	"slices"
	"strings"

	"github.com/hookrail/hookrail/processors/internal/lang/detect/gutter"
)

const mostHeadingWords = 6

// table is a CSV or Markdown table whose headings have been read.
type table struct {
	delimiter byte // a line break if there is one column
	columns   []Field
	record    Record
	numbered  bool     // its lines have a gutter
	last      []bounds // the cells of the row before
}

func (f *Finder) inTables(text string, add Add) {
	var current *table
	var cells []bounds
	afterBlank, afterLead := true, false
	for start := 0; start < len(text); {
		line := firstLine(text[start:])
		next, margin := min(len(text), start+len(line)+1), gutter.Width(line)
		skipped := margin
		if current != nil && !current.numbered {
			skipped = 0
		}
		row := line[skipped:]
		if blank := strings.TrimSpace(row) == ""; blank || isRule(row) {
			start, afterBlank = next, afterBlank || blank
			continue
		}
		resumes, opens := afterBlank, afterBlank || afterLead
		afterBlank, afterLead = false, strings.HasSuffix(strings.TrimSpace(line), ":") || strings.HasPrefix(line, "```")
		below := func() string {
			below := firstLine(text[next:])
			if margin > 0 {
				return below[gutter.Width(below):]
			}
			return below
		}
		// A rule under a line makes it the heading of a new table, unless it is a box's lower edge.
		if current != nil && current.mayHold(row) && (!isRule(below()) || below()[0] == '+') {
			var end int
			if cells, end = splitRow(cells[:0], text, start+skipped, current.delimiter); !resumes || f.goesOn(current, text, row, cells) {
				current.row(text, cells, add)
				current.last, start = append(current.last[:0], cells...), end
				continue
			}
		}
		current, line = nil, line[margin:]
		if delimiter := delimiterOf(line); delimiter != 0 {
			cells, _ = splitRow(cells[:0], text[:next], start+margin, delimiter)
			if len(cells) == 2 && line[0] == '|' && !isRule(below()) { // As in | First name | Mira |.
				labelled := table{columns: []Field{None, f.Field(text[cells[0].start:cells[0].end])}}
				labelled.row(text, cells, add)
			} else {
				current = f.heading(text, cells, delimiter)
			}
		} else if opens {
			current = f.loneHeading(line, below())
		}
		if start = next; current != nil {
			current.numbered = margin > 0
		}
	}
}

// mayHold reports whether line could be one of the table's rows.
func (t *table) mayHold(line string) bool {
	if t.delimiter == '\n' {
		return !startsWithAny(line, "`< \t") && !strings.Contains(line, ": ")
	}
	return strings.IndexByte(line, t.delimiter) >= 0
}

// goesOn reports whether a line after a blank one is still a row of t, and neither prose nor another table's heading.
func (f *Finder) goesOn(t *table, text, line string, cells []bounds) bool {
	if t.delimiter == '|' || t.delimiter == '\n' || len(cells) != len(t.columns) {
		return false
	}
	if strings.Contains(line, ", ") && !strings.Contains(line, `"`) && t.delimiter == ',' {
		return false
	}
	hasNumber, recased := false, false
	for i, cell := range cells {
		value := text[cell.start:cell.end]
		number := startsWithAny(value, "0123456789")
		hasNumber = hasNumber || number
		if i < len(t.last) && value != "" && t.last[i].start < t.last[i].end {
			above := text[t.last[i].start:t.last[i].end]
			if number != startsWithAny(above, "0123456789") {
				return false
			}
			recased = recased || startsSmall(value) != startsSmall(above)
		}
	}
	return hasNumber || !recased && f.heading(text, cells, t.delimiter) == nil
}

// loneHeading returns the table of one column that line heads. With no delimiter to go by, the heading must be one
// word that leaves no doubt, and not the first in a list of columns' names.
func (f *Finder) loneHeading(line, below string) *table {
	name := strings.Trim(line, "\ufeff\"\r")
	if strings.ContainsFunc(name, func(r rune) bool { return !isWordRune(r) && r != '_' }) {
		return nil
	}
	switch field := f.Field(name); field {
	case own, personName, roleName, street, birthDate:
		if below = strings.TrimSpace(below); strings.Trim(below, "=-") != "" && !strings.Contains(below, "_") && f.Field(below) == None {
			return &table{delimiter: '\n', columns: []Field{field}}
		}
	}
	return nil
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
