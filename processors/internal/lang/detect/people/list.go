package people

import (
	"strings"

	"github.com/hookrail/hookrail/processors/internal/lang/detect/gutter"
)

// listItems returns the plain items of the list that is the label's value, if it is one.
func listItems(text string, l label, field Field) []bounds {
	rest := strings.TrimLeft(text[l.separator+1:], " \t*")
	start := len(text) - len(rest)
	switch {
	case startsWithAny(rest, "["):
		return bracketedItems(text, start+1, text[l.separator] == ':', field)
	case startsWithAny(rest, "\r\n"):
		return dashedItems(text, start+len(firstLine(rest))+1, text[l.lineStart:l.separator])
	}
	return nil
}

// bracketedItems reads from i to the first closing bracket or nested value. Unless bare is set, items need quotes.
func bracketedItems(text string, i int, bare bool, field Field) (items []bounds) {
	for i < len(text) {
		rest := text[i:min(len(text), i+2*longestValue)]
		switch rest[0] {
		case '\n':
			i += 1 + gutter.Width(rest[1:])
		case ' ', '\t', '\r', ',':
			i++
		case '"', '\'':
			end := 1
			for ; end < len(rest) && rest[end] != rest[0] && rest[end] != '\n'; end++ {
				if rest[end] == '\\' {
					end++
				}
			}
			if end >= len(rest) || rest[end] == '\n' {
				return items
			}
			items, i = append(items, bounds{i + 1, i + end}), i+end+1
		default:
			end := strings.IndexAny(rest, ",]\n[{(:\"")
			if !bare || end <= 0 || !startsWithAny(rest[end:], ",]\n") {
				return items
			}
			if item := trim(text, i, i+end); (field == own || !startsSmall(rest)) && text[item.start:item.end] != "null" {
				items = append(items, item)
			}
			i += end
		}
	}
	return items
}

// dashedItems reads the lines from i that start with a dash, below a label whose line starts with head.
func dashedItems(text string, i int, head string) (items []bounds) {
	margin := gutter.Width(head)
	least := len(head) - margin - len(strings.TrimLeft(head[margin:], " -"))
	for i < len(text) {
		line := firstLine(text[i:])
		end := i + len(line)
		if margin > 0 {
			line = line[gutter.Width(line):]
		}
		item, dashed := strings.CutPrefix(strings.TrimLeft(line, " "), "- ")
		indent := len(line) - len(item) - len("- ")
		if !dashed || indent < least {
			break
		}
		start := end - len(item)
		item, _, _ = strings.Cut(item, " #")
		b := trim(text, start, start+len(item))
		if item = text[b.start:b.end]; len(item) > 1 && startsWithAny(item, `"'`) && item[len(item)-1] == item[0] {
			b = bounds{b.start + 1, b.end - 1}
		} else if strings.Contains(item, ": ") || strings.HasSuffix(item, ":") {
			break // A mapping, whose own labels say what it holds.
		}
		items, least, i = append(items, b), indent, end+1
	}
	return items
}
