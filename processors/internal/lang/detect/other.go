package detect

import (
	"iter"
	"strings"
)

// Span is a value that another detector found, by its offsets in bytes.
type Span struct {
	Start, End int
	Kind       Kind
}

// WithOther returns a detector that also takes the values that find reports. find gets each decoded text, but no
// member's name, provider's structure or data URL. It must clone a text that it keeps.
func (d *Detector) WithOther(find func(text string) []Span) *Detector {
	with := *d
	with.other = find
	return &with
}

func (sc *scanner) otherDetectors() {
	if sc.other == nil {
		return
	}
	text := sc.s.whole
	for start, end := range outsideDataURLs(text) {
		for _, found := range sc.other(text[start:end]) {
			sc.addAroundPlaceholders(span{start + found.Start, start + found.End, found.Kind})
		}
	}
}

// addAroundPlaceholders leaves out the placeholders that a model has taken for a part of a value.
func (sc *scanner) addAroundPlaceholders(found span) {
	add := func(end int) {
		end = sc.s.skipBack(end, space, end-found.start)
		if start := sc.s.skip(found.start, space); start < end {
			sc.spans = append(sc.spans, span{start, end, found.kind})
		}
	}
	for i := max(0, found.start-sc.placeholders.longest); i < found.end; i++ {
		if n := sc.placeholders.length(sc.s, i); n > 0 && i+n > found.start {
			add(i)
			found.start = i + n
		}
	}
	add(found.end)
}

// outsideDataURLs yields the bounds of the stretches of text between its base64 data URLs.
func outsideDataURLs(text string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		const scheme = "data:"
		start := 0
		for i := 0; ; {
			next := strings.Index(text[i:], scheme)
			if next < 0 {
				yield(start, len(text))
				return
			}
			i += next + len(scheme)
			if end := dataURLEnd(&input{whole: text}, i-1); end > 0 {
				if !yield(start, i-len(scheme)) {
					return
				}
				start, i = end, end
			}
		}
	}
}
