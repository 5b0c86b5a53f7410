package detect

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/hookrail/hookrail/integration/scenarios/corpus"
)

const toolArguments = `{"repository":"acme/billing-service","branch":"fix/invoice-rounding","title":"Round invoice lines before summing",` +
	`"body":"Totals were off by a cent on 3 of 1,200 invoices.\n\nEach line is now rounded first, as the tax office asks. ` +
	`See the \"rounding\" section of the handbook, and https://docs.acme.example/billing/rounding for the worked cases.",` +
	`"labels":["bug","billing","needs-review"],"draft":false,"reviewers":["platform-team","finance-tools"],"milestone":14,` +
	`"request_id":"7d444840-9dc0-11d1-b245-5ffdce74fad2","created":"2026-03-14T09:26:53Z","amount":1249.5,"currency":"EUR",` +
	`"files":[{"path":"internal/invoice/total.go","additions":12,"deletions":4},{"path":"internal/invoice/total_test.go",` +
	`"additions":48,"deletions":0}],"checks":{"command":"go test ./internal/invoice/ -run TestTotal -count=1","timeout_seconds":600,` +
	`"retries":2},"options":{"squash":true,"delete_branch":true,"notify":"channel","max_tokens":512},` +
	`"notes":"Customers in Germany and Austria were affected. Support has the list and will write to them once this ships."}`

// mixedText is equal parts of prose, code and JSON, with something to find every few kilobytes.
func mixedText(size int) string {
	const code = "func (s *Server) handleUpload(w http.ResponseWriter, r *http.Request) error {\n\tbody, err := io.ReadAll(io.LimitReader(r.Body, 1<<20))\n" +
		"\tif err != nil {\n\t\treturn fmt.Errorf(\"read upload: %w\", err)\n\t}\n\tfor i := 0; i < len(body); i += 512 {\n" +
		"\t\ts.chunks[i] = Chunk{Offset: i, Token: cfg.Token}\n\t}\n\treturn nil\n}\n"
	var b strings.Builder
	for i := 0; b.Len() < size; i++ {
		fmt.Fprintf(&b, "%s%s%s\nWrite to user%d@example.org or call 415-555-0142.\n", strings.Repeat(corpus.Prose, 3), strings.Repeat(code, 3), toolArguments, i)
	}
	return b.String()[:size]
}

func BenchmarkToolArguments(b *testing.B) {
	raw := []byte(toolArguments)
	b.SetBytes(int64(len(raw)))
	b.ReportAllocs()
	for b.Loop() {
		ScrubJSON(raw)
	}
}

func BenchmarkPrompt1MiB(b *testing.B) {
	raw := []byte(`[{"role":"user","content":"` + escape(mixedText(1<<20)) + `"}]`)
	b.SetBytes(int64(len(raw)))
	b.ReportAllocs()
	for b.Loop() {
		ScrubJSON(raw)
	}
}

func BenchmarkPeople1MiB(b *testing.B) {
	d := everything(b)
	raw := []byte(`[{"role":"user","content":"` + escape(mixedText(1<<20)) + `"}]`)
	b.SetBytes(int64(len(raw)))
	b.ReportAllocs()
	for b.Loop() {
		d.JSON(raw, redact)
	}
}

// BenchmarkConversation sends 100 turns that grow to 400 KB, with and without remembering the earlier ones.
func BenchmarkConversation(b *testing.B) {
	var prompts [][]byte
	var turns []string
	for i := range 100 {
		turns = append(turns, fmt.Sprintf(`{"role":"user","content":"%d %s"}`, i, escape(mixedText(3700))))
		prompts = append(prompts, []byte("["+strings.Join(turns, ",")+"]"))
	}
	b.Run("remembering", func(b *testing.B) {
		for tenant := 0; b.Loop(); tenant++ {
			for _, prompt := range prompts {
				scrubber().Prompt(strconv.Itoa(tenant), prompt, redact)
			}
		}
	})
	b.Run("afresh", func(b *testing.B) {
		for b.Loop() {
			for _, prompt := range prompts {
				ScrubJSON(prompt)
			}
		}
	})
}

func BenchmarkProse1MiB(b *testing.B) {
	raw := []byte(`"` + escape(strings.Repeat(corpus.Prose, 1<<20/len(corpus.Prose))) + `bo@example.org"`)
	b.SetBytes(int64(len(raw)))
	for b.Loop() {
		ScrubJSON(raw)
	}
}

// BenchmarkMixed64KiB sets the detector beside one regular expression for each kind. Those only find candidates:
// they check no checksum and replace nothing.
func BenchmarkMixed64KiB(b *testing.B) {
	text := mixedText(64 << 10)
	b.Run("detector", func(b *testing.B) {
		b.SetBytes(int64(len(text)))
		for b.Loop() {
			ScrubText(text)
		}
	})
	b.Run("regexp", func(b *testing.B) {
		var patterns []*regexp.Regexp
		for _, source := range plainPatterns() {
			patterns = append(patterns, regexp.MustCompile(source))
		}
		b.SetBytes(int64(len(text)))
		for b.Loop() {
			for _, pattern := range patterns {
				pattern.FindAllStringIndex(text, -1)
			}
		}
	})
}

// BenchmarkAwkward shows linear time: each input runs at the same rate at both sizes.
func BenchmarkAwkward(b *testing.B) {
	d := everything(b)
	for _, unit := range corpus.Awkward {
		for _, size := range []int{32 << 10, 320 << 10} {
			text := strings.Repeat(unit, size/len(unit))
			b.Run(fmt.Sprintf("%q/%dKiB", unit, size>>10), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					d.Text(text, redact)
				}
			})
		}
	}
}
