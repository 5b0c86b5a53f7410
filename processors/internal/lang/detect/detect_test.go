package detect

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/integration/scenarios/corpus"
)

func mark(Kind, string) string { return "[R]" }

func bracket(_ Kind, value string) string { return "«" + value + "»" }

func detector(t *testing.T, o Options) *Detector {
	t.Helper()
	d, err := New(o)
	require.NoError(t, err)
	return d
}

func TestFindsEachKind(t *testing.T) {
	d := detector(t, Options{})
	for _, c := range corpus.Sensitive() {
		text := corpus.Unmarked(c.Text)
		if assert.Equal(t, c.Text, d.Text(text, bracket)) {
			assert.Equal(t, []Kind{Kind(c.Kind)}, d.FindText(text), c.Text)
			assert.Equal(t, c.Text, detector(t, Options{Detect: []string{c.Kind}}).Text(text, bracket))
		}
	}
}

func TestLeavesOrdinaryTextAlone(t *testing.T) {
	for _, text := range corpus.Harmless {
		assert.Equal(t, text, scrubber().Text(text, bracket))
	}
}

func TestRedactedTextIsUnchangedTheSecondTime(t *testing.T) {
	for _, template := range []string{Redacted, "<{kind}>", "(hidden {kind})", "***", "[{KIND}_k3j9x2m4q7ab]"} {
		o := Options{Detect: []string{"pii", "secrets"}, Patterns: []string{`REDAC|k3j9|hidden`}}
		if !strings.Contains(template, "{KIND}") { // A reversible mask is known without being listed.
			o.Placeholders = []string{template}
		}
		d := detector(t, o)
		for _, c := range corpus.Sensitive() {
			once := d.Text(corpus.Unmarked(c.Text), func(kind Kind, _ string) string {
				return strings.NewReplacer("{kind}", string(kind), "{KIND}", strings.ToUpper(string(kind))).Replace(template)
			})
			assert.Equal(t, once, d.Text(once, bracket))
		}
	}
}

func TestOptions(t *testing.T) {
	const text = "ref 415-555-0142, Bo@Acme.example, al@example.org, TOKEN=tulip42"
	for want, o := range map[string]Options{
		"ref [R], [R], [R], TOKEN=tulip42":                             {Detect: []string{"PII"}},
		"ref 415-555-0142, Bo@Acme.example, al@example.org, TOKEN=[R]": {Detect: []string{"Secrets"}},
		"ref [R], Bo@Acme.example, al@example.org, TOKEN=tulip42":      {Patterns: []string{`\d{3}-\d{3}`, `555-\d{4}`, `\b`}},
		"[R] 415-555-0142, [R], [R], TOKEN=tulip42":                    {Detect: []string{"email"}, Patterns: []string{`ref`}},
		"ref 415-555-0142, Bo@Acme.example, [R], TOKEN=[R]":            {Allow: []string{"*@acme.example", "415-555-0142", "tulip"}},
	} {
		assert.Equal(t, want, detector(t, o).Text(text, mark))
	}
	for want, o := range map[string]Options{
		"email iban card":             {Detect: []string{"emails"}},
		"pattern 2 matches the empty": {Patterns: []string{"a", "b*"}},
		"missing closing":             {Patterns: []string{"("}},
	} {
		_, err := New(o)
		assert.ErrorContains(t, err, want)
	}
}

func TestJSON(t *testing.T) {
	d := detector(t, Options{Placeholders: []string{"[R]"}})
	for in, want := range map[string]string{
		`{"cmd":"export DB_PASSWORD=tulip42","n":1}`:                `{"cmd":"export DB_PASSWORD=[R]","n":1}`,
		`{"arguments":"{\"to\":\"bo@example.org\",\"n\":12.0}"}`:    `{"arguments":"{\"to\":\"[R]\",\"n\":12.0}"}`,
		`["line one\nbo@example.org","bo\u0040example.org \ud83d"]`: `["line one\n[R]","[R] \ud83d"]`,
		`"\ud83d\ude42\/\u00e9 bo@example.org\t<&>"`:                `"\ud83d\ude42\/\u00e9 [R]\t<&>"`,
		`{"id":1187654321098765433, "to" : "bo@example.org"}`:       `{"id":1187654321098765433, "to" : "[R]"}`,
		`{"password":"tulip42","pass\u0077ord2":"a\"b","cvv":123}`:  `{"password":"[R]","pass\u0077ord2":"[R]","cvv":"[R]"}`,
		`{"n":4111111111111111,"ssn":178051120,"x":178051120}`:      `{"n":"[R]","ssn":"[R]","x":178051120}`,
		`["{\"n\":4111111111111111}"]`:                              `["{\"n\":\"[R]\"}"]`,
		`{"phones":["4155550142"],"mobile":{"number":4155550142}}`:  `{"phones":["[R]"],"mobile":{"number":"[R]"}}`,
		`{"a@example.org":1,"b@example.org":2,"[R] (2)":3}`:         `{"[R]":1,"[R] (3)":2,"[R] (2)":3}`,
		`{"078-05-1120":1,"[R]":2}`:                                 `{"[R] (2)":1,"[R]":2}`,
		`[{"name":"DB_PASSWORD","value":"tulip"}]`:                  `[{"name":"DB_PASSWORD","value":"[R]"}]`,
		`{"headers":{"Authorization":"Bearer tulip"}}`:              `{"headers":{"Authorization":"Bearer [R]"}}`,
		`{"id":"078-05-1120","name":"415-555-0142","role":"bo@example.org","data":"4111111111111111","signature":"078-05-1120"}`: `{"id":"[R]","name":"[R]","role":"[R]","data":"[R]","signature":"[R]"}`,
	} {
		out, changed := d.JSON([]byte(in), mark)
		assert.True(t, changed, in)
		assert.Equal(t, want, string(out))
		assert.Empty(t, d.FindJSON(out), want)
	}
}

func TestJSONThatStaysAsItIs(t *testing.T) {
	for _, in := range []string{
		toolArguments,
		`{"properties":{"password":{"type":"string","description":"The user's password"}},"required":["password"]}`,
		`{"max_tokens":512,"next_page_token":"` + corpus.Noise(40) + `","token":"USDC","password":null,"secret":true,"has_password":"maybe"}`,
		`{"password":"[REDACTED]","api_key":"[OPENAI_KEY_k3j9x2m4q7ab]","order_id":4111111111111111,"x":0.4111111111111111}`,
		`{"password":"Enter your password","api_key":"${KEY}","pwd":"/home/bo"}`,
	} {
		raw := []byte(in)
		out, changed := scrubber().JSON(raw, bracket)
		assert.False(t, changed, "%s", out)
		assert.Same(t, &raw[0], &out[0])
	}
}

func TestProviderStructureIsLeftWhole(t *testing.T) {
	key := "AKIA" + strings.Repeat("Q7", 8)
	d := detector(t, Options{Detect: []string{"secrets"}, Patterns: []string{"assistant|role|lookup|tool_use"}})
	for _, shape := range []string{
		`{"type":"image","source":{"data":"BLOB","type":"base64","media_type":"image/png"}}`,
		`{"type":"image_url","image_url":{"url":"data:image/png;base64,BLOB"}}`,
		`{"type":"input_audio","input_audio":{"data":"BLOB","format":"wav"}}`,
		`{"signature":"BLOB","thinking":"hm","type":"thinking"}`,
		`{"type":"redacted_thinking","data":"BLOB"}`,
		`{"type":"reasoning","id":"KEY","encrypted_content":"BLOB"}`,
		`{"parts":[{"inlineData":{"mimeType":"image/png","data":"BLOB"}},{"functionCall":{"name":"lookup","id":"KEY"},"thoughtSignature":"BLOB"}]}`,
		`{"role":"assistant","tool_calls":[{"id":"KEY","type":"function","function":{"name":"lookup","arguments":"{}"}}]}`,
		`{"role":"tool","tool_call_id":"KEY","content":"ok"}`,
		`{"id":"KEY","name":"lookup","input":{},"type":"tool_use"}`,
	} {
		shape = strings.NewReplacer("BLOB", `iVBOR\/`+key+"/w==", "KEY", key).Replace(shape)
		out, _ := d.JSON([]byte(`[`+shape+`,{"type":"text","text":"`+key+`"}]`), mark)
		assert.Equal(t, `[`+shape+`,{"type":"text","text":"[R]"}]`, string(out))
	}
	out, _ := d.JSON([]byte(`{"type":"tool_use","input":{"id":"`+key+`","data":"`+key+`"}}`), mark)
	assert.Equal(t, `{"type":"tool_use","input":{"id":"[R]","data":"[R]"}}`, string(out)) //nolint:testifylint // The bytes must match.
}

func TestLargeAndDeepInputsAreReadWhole(t *testing.T) {
	lines := strings.Repeat(`an ordinary line\n`, 3<<20/18)
	assert.True(t, `"`+lines+`[REDACTED]"` == string(ScrubJSON([]byte(`"`+lines+`bo@example.org"`)))) //nolint:testifylint // A diff would be 3 MiB.

	nest := func(s string) string { return strings.Repeat(`{"a":[`, 500) + s + strings.Repeat(`]}`, 500) }
	assert.Equal(t, nest(`"[REDACTED]"`), string(ScrubJSON([]byte(nest(`"bo@example.org"`)))))

	embed := func(s string) string {
		for range maxEmbedding + 3 {
			s = `["` + escape(s) + `"]`
		}
		return s
	}
	assert.Equal(t, embed(Redacted), string(ScrubJSON([]byte(embed("bo@example.org")))))
}

func TestLiteralsAreEscapedForTheirDepth(t *testing.T) {
	in := `{"a":"x \u005bA] [B]","[A]":"{\"b\":\"[A]\",\"n\":1.0}"}`
	literals, err := NewLiterals(`\[[AB]\]`)
	require.NoError(t, err)
	out := literals.InJSON([]byte(in)).Replace(map[string]string{"[A]": "q\"\n"})
	assert.Equal(t, `{"a":"x q\"\n [B]","q\"\n":"{\"b\":\"q\\\"\\n\",\"n\":1.0}"}`, string(out)) //nolint:testifylint // The bytes must match.
}

func TestValuesOutliveTheCallUnderConcurrentUse(t *testing.T) {
	var group sync.WaitGroup
	for _, address := range []string{"al@example.org", "bo@example.net", "cy@example.com"} {
		group.Go(func() {
			var values []string
			for range 200 {
				scrubber().JSON([]byte(`"\n`+address+`"`), func(_ Kind, value string) string {
					values = append(values, value)
					return ""
				})
				ScrubJSON([]byte(`"\nother text that overwrites the buffer"`))
			}
			assert.Equal(t, strings.Repeat(address, 200), strings.Join(values, ""))
		})
	}
	group.Wait()
}

func TestCleanJSONAllocatesNothing(t *testing.T) {
	raw, w := []byte(toolArguments), newWalker(scrubber(), redact) // Not through the pool, which the race detector empties.
	assert.Zero(t, testing.AllocsPerRun(20, func() { w.rewrite(raw) }))
}
