package modelapi

import (
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hookrail/hookrail/bus"
)

const wordEvery = 20 * time.Millisecond

// wordsOf cuts text as tokenizers do, with the space before each word, so that no word is whole until the next has come.
func wordsOf(text string) []string { return regexp.MustCompile(`\s*\S+`).FindAllString(text, -1) }

// startWriter starts a provider whose streams hold pieces as their text. It calls before ahead of each.
func startWriter(t testing.TB, pieces []string, before func(start time.Time, piece int)) *provider {
	return startProvider(t, func(w http.ResponseWriter, _ *http.Request, reply string) {
		start, whole := time.Now(), string(bus.String(strings.Join(pieces, "")))
		reply = regexp.MustCompile(`"logprobs":(\{"content":)?\[\{"token".*?\[\]\}\]\}?,"(finish|obfusc)`).ReplaceAllString(reply, `"logprobs":null,"$2`)
		// Node's SDK refuses an event that it does not know.
		events := slices.DeleteFunc(strings.SplitAfter(reply, "\n\n"), func(event string) bool { return strings.Contains(event, "future_event") })
		at := slices.IndexFunc(events, func(event string) bool { return strings.Contains(event, `"write to bo@exam"`) })
		head, tail, _ := strings.Cut(events[at], `"write to bo@exam"`)
		_, _ = io.WriteString(w, strings.Join(events[:at], ""))
		for i, piece := range pieces {
			if before != nil {
				_ = http.NewResponseController(w).Flush()
				before(start, i)
			}
			_, _ = io.WriteString(w, head+string(bus.String(piece))+tail)
		}
		_, _ = io.WriteString(w, strings.ReplaceAll(strings.Join(events[at+2:], ""), `"write to bo@example.org now"`, whole))
	})
}

func steadily(start time.Time, word int) {
	time.Sleep(time.Until(start.Add(time.Duration(word+1) * wordEvery)))
}
