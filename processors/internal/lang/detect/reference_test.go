package detect

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/scenarios/corpus"
)

// plainPatterns gives each kind's syntax as one regular expression, with no checksum and no context.
func plainPatterns() map[Kind]string {
	patterns := map[Kind]string{
		Email:        `[\pL\pN\pM._%+'-]+(?:@|%40)[\pL\pN\pM.-]+\.[\pL\pN\pM-]+`,
		IBAN:         `[A-Za-z]{2}\d\d(?:[\pZ\p{Pd}]?[A-Za-z\d]){11,30}`,
		Card:         `\d(?:[\pZ\p{Pd}.]?\d){11,18}`,
		SSN:          `\d{3}[\pZ\p{Pd}./]?\d\d[\pZ\p{Pd}./]?\d{4}`,
		IPv4:         `\d{1,3}(?:\.\d{1,3}){3}`,
		IPv6:         `[[:xdigit:]]{0,4}(?::[[:xdigit:]]{0,4}){2,7}(?:\.\d+){0,3}`,
		Phone:        `\(?\+?[ (]?\d(?:[\pZ\p{Pd}./()]{0,3}\d){6,16}(?: ?(?:x|ext\.? ?)\d+)?`,
		PrivateKey:   `-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[^-]*(?:-----END [A-Z ]*-----)?`,
		AzureKey:     `[A-Za-z\d]{52}JQQJ99[A-Za-z\d]{26}|[A-Za-z\d+/]{76}\+ASt[A-Za-z\d+/]{6}==|[\w.-]{3}8Q~[\w-]{31,34}`,
		JWT:          `eyJ[\w-]+\.[\w-]*\.[\w-]*`,
		BearerToken:  `(?i)(?:bearer|basic|token) +[\w.~+/=-]+`,
		URLPassword:  `://[^\s:/]*:[^\s/]+@`,
		NamedSecret:  `(?i)(?:passw(?:or)?d|pwd|secret|token|key|auth|cookie)["']?\s*[:=]\s*\S+`,
		RandomString: `[\w+/-]{32,128}={0,2}`,
	}
	for _, f := range keyFormats {
		source := fmt.Sprintf(`%s[\w.+/=-]{%d,}`, regexp.QuoteMeta(f.prefix), f.shortest)
		patterns[f.kind] = strings.TrimPrefix(patterns[f.kind]+"|"+source, "|")
	}
	return patterns
}

// plainClues spells each clue as a regular expression, in the order in which the scanner follows them.
var plainClues = [clueCount]*regexp.Regexp{
	atSign:        regexp.MustCompile(`@$`),
	encodedAtSign: regexp.MustCompile(`%40$`),
	colonOrEquals: regexp.MustCompile(`[:=]$`),
	digitRun:      regexp.MustCompile(`\d[\d ./()\xc2\xa0\xe2\xe3\x80\x89\x90-\x93\xaf-]{6}$`),
	ibanStart:     regexp.MustCompile(`[A-Za-z]{2}\d\d$`),
	longToken:     regexp.MustCompile(`[\w+/-]{20}$`),
	passwordWord:  regexp.MustCompile(`(?i)password$`),
	bearerWord:    regexp.MustCompile(`(?i)bearer $`),
	pemStart:      regexp.MustCompile(`(?i)---b$`),
	commandFlag:   regexp.MustCompile(` -[-up]$`),
	setterCall:    regexp.MustCompile(`[evy]\(["']$`),
	foldable:      regexp.MustCompile(`[\x1b\xef]$`),
}

// referenceScan tries every clue at every byte, with no automaton and no reuse of memory.
func referenceScan(s, name string) []span {
	sc := scanner{Detector: scrubber(), s: new(input)}
	folded := fold(s)
	s = folded.text
	sc.reset(s, name)
	sc.memberValue("")
	for i, from := 1, 0; i <= len(s); i++ {
		var window []rune // A rune for each byte, since regexp reads UTF-8.
		for _, b := range []byte(s[max(from, i-shortestToken):i]) {
			window = append(window, rune(b))
		}
		for c, pattern := range plainClues {
			if i > sc.checked[c] && pattern.MatchString(string(window)) {
				if end := sc.check(clue(c), i); end > i {
					i, from = end, end
					break
				}
			}
		}
	}
	sc.unfold(&folded)
	return sc.finish()
}

func referenceText(s, name string) string {
	for _, found := range slices.Backward(referenceScan(s, name)) {
		_, codes := withoutEscapes(s[found.start:found.end])
		s = s[:found.start] + Redacted + codes + s[found.end:]
	}
	return s
}

// decodedStrings lists the names and string values of raw as the JSON library reads them, and fails on invalid JSON
// or a repeated name.
func decodedStrings(t *testing.T, raw []byte) (texts []string) {
	decoder := jsontext.NewDecoder(bytes.NewReader(raw), jsontext.AllowInvalidUTF8(true))
	for {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return texts
		}
		require.NoError(t, err, "%s", raw)
		if token.Kind() == '"' {
			texts = append(texts, token.String())
		}
	}
}

// spell writes s as a JSON string, with needless escapes here and there.
func spell(s string, random *rand.Rand) string {
	var b strings.Builder
	for _, r := range s {
		if r <= 0xffff && random.IntN(8) == 0 {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteString(escape(string(r)))
		}
	}
	return `"` + b.String() + `"`
}

func checkAgainstReference(t *testing.T, s string, random *rand.Rand) {
	sc := scanner{Detector: scrubber(), s: new(input)}
	require.Equal(t, fmt.Sprint(referenceScan(s, "")), fmt.Sprint(sc.scan(s, &member{})), "%q", s)

	if out := ScrubJSON([]byte(s)); jsontext.Value(s).IsValid() {
		decodedStrings(t, out)
	}
	if !utf8.ValidString(s) || isDocument(s) {
		return
	}
	// However a text is spelt, and however deep in JSON strings it stands, it comes out as the plain text does.
	raw, depth := s, 1+random.IntN(3)
	for range depth {
		raw = "[" + spell(raw, random) + ", 12.0]"
	}
	got := string(ScrubJSON([]byte(raw)))
	for range depth {
		require.True(t, strings.HasSuffix(got, ", 12.0]"), got)
		got = decodedStrings(t, []byte(got))[0]
	}
	require.Equal(t, referenceText(s, ""), got, "%q", raw)
}

func TestAgreesWithReference(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 600 {
		checkAgainstReference(t, corpus.Mix(random, 5), random)
	}
}

// The patterns that the benchmark runs are the detector's own only if they match what it finds.
func TestPlainPatternsMatchWhatIsFound(t *testing.T) {
	patterns := plainPatterns()
	for _, kind := range Kinds() {
		pattern, matched := regexp.MustCompile(patterns[kind]), 0
		for _, c := range corpus.Sensitive() {
			if Kind(c.Kind) == kind && pattern.MatchString(fold(corpus.Unmarked(c.Text)).text) {
				matched++
			} else if Kind(c.Kind) == kind {
				require.NotContains(t, personalKinds, kind, c.Text)
			}
		}
		require.Positive(t, matched, kind)
	}
}

func FuzzAgreesWithReference(f *testing.F) {
	for i, c := range corpus.Sensitive() {
		if i%3 == 0 {
			f.Add(corpus.Unmarked(c.Text), uint64(i))
		}
	}
	f.Add(`{"a@example.org":4111111111111111,"b@example.org":"[\"x\\u0040example.org\"]","type":"thinking","signature":"AA=="}`, uint64(0))
	f.Fuzz(func(t *testing.T, s string, seed uint64) {
		checkAgainstReference(t, s, rand.New(rand.NewPCG(seed, 0)))
	})
}

func everything(t testing.TB) *Detector {
	d, err := New(Options{Detect: []string{"pii", "secrets", "people"}, Fields: []string{"employee_id"}})
	require.NoError(t, err)
	return d
}

// Whatever is labelled, only the values change, and JSON stays valid.
func FuzzLabelledValues(f *testing.F) {
	for _, text := range []string{
		`{"customer":{"name":"Mira Okafor","dob":[1990,4],"address":{"zip":78701}},"employee_id":{"a":"Mira Okafor"}}`,
		"customer:\n  name: Mira O'Brien, age: 3\n  address: |\n    12 Elm St (rear)\n**DOB:** 5 May 1990\nemployee id='a''b'",
		"name,\"address\",dob\nMira Okafor,\"12 \"\"Elm\"\"\nSt\",1.2.1990\n\n| 姓名 | x |\n|-|-|\n| 张伟 | \\| |\n",
	} {
		f.Add(text)
	}
	d := everything(f)
	f.Fuzz(func(t *testing.T, text string) {
		var known Known
		d.Text(text, func(kind Kind, value string) string {
			known.Add(kind, value)
			return value
		})
		masked := d.WithKnown(&known).Text(text, bracket)
		if isDocument(text) {
			require.True(t, isDocument(masked), masked)
		} else if !strings.ContainsAny(text, "«»\x1b") && utf8.ValidString(text) {
			require.Equal(t, text, corpus.Unmarked(masked))
		}
	})
}
