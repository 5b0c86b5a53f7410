package redact_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/config"
)

// scriptedModel takes each of its names for a person. The end-to-end tests run the real Presidio.
type scriptedModel struct {
	names []string
	mutex sync.Mutex
	asked []string
}

func (m *scriptedModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Text string `json:"text"`
	}
	if err := json.UnmarshalRead(r.Body, &request); err != nil || r.URL.Path != "/analyze" {
		http.Error(w, "bad request", http.StatusBadRequest)
		return
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.asked = append(m.asked, request.Text)
	var results []string
	for _, name := range m.names {
		if before, _, found := strings.Cut(request.Text, name); found {
			start := utf8.RuneCountInString(before)
			results = append(results, fmt.Sprintf(`{"entity_type":"PERSON","start":%d,"end":%d,"score":0.85}`, start, start+utf8.RuneCountInString(name)))
		}
	}
	_, _ = io.WriteString(w, "["+strings.Join(results, ",")+"]")
}

func (m *scriptedModel) takeAsked() (asked []string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	asked, m.asked = m.asked, nil
	return asked
}

func load(t *testing.T, with string) *processors.Chain {
	t.Helper()
	loaded, err := config.Parse("c", []byte("hooks: [{name: r, type: redact, with: "+with+"}]"), config.Options{})
	require.NoError(t, err)
	return loaded.Chain
}

func withDetector(t *testing.T, handler http.Handler) *processors.Chain {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return load(t, `{replacement: "<{kind}>", allow: [Ada], detectors: [{type: presidio, url: "`+server.URL+`/"}]}`)
}

func prompt(tenant, raw string) *bus.Event {
	return &bus.Event{Point: bus.BeforeModel, Tenant: tenant, Data: bus.Data{Model: bus.Model{Name: "m", Prompt: bus.JSON(raw)}}}
}

func TestADetectorsFindingsAreMaskedAsOurs(t *testing.T) {
	chain := withDetector(t, &scriptedModel{names: []string{"Zoë Okafor", "Ada", "Bo [EMAIL_k3j9"}})
	long := strings.Repeat(`Nothing here. `, 3000)
	for in, want := range map[string]string{
		`"🙂 né \ud83d \"Zo\u00eb Okafor\", Ada, bo@example.org"`: `"🙂 né \ud83d \"<person>\", Ada, <email>"`,
		`["{\"note\":\"Zoë Okafor, and Zoë Okafor\"}"]`:          `["{\"note\":\"<person>, and <person>\"}"]`,
		`"Bo [EMAIL_k3j9x2m4q7ab]"`:                              `"<person> [EMAIL_k3j9x2m4q7ab]"`,
		`"` + long + `Zoë Okafor"`:                               `"` + long + `<person>"`,
	} {
		result := chain.Run(t.Context(), prompt("acme", in))
		assert.Equal(t, want, string(result.Event.Model.Prompt))
		assert.Equal(t, bus.StreamHeld, result.Decision.Stream)
	}
}

func TestOnlyNewTextIsSentToADetector(t *testing.T) {
	model := &scriptedModel{names: []string{"Mira"}}
	chain := withDetector(t, model)
	const first = `{"role":"user","content":[{"type":"text","text":"I am Mira"},{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}}]}`
	const second = `,{"role":"assistant","content":"Hello"}`
	for _, turn := range []struct {
		tenant, messages string
		asked            []string
	}{{"acme", first, []string{"I am Mira"}}, {"acme", first + second, []string{"Hello"}}, {"other", first, []string{"I am Mira"}}} {
		result := chain.Run(t.Context(), prompt(turn.tenant, "["+turn.messages+"]"))
		assert.Contains(t, string(result.Event.Model.Prompt), "I am <person>")
		assert.Equal(t, turn.asked, model.takeAsked())
	}
}

func TestADetectorsFailureDenies(t *testing.T) {
	for answer, cause := range map[string]string{
		"":                 "HTTP 500",
		"null":             "not a list",
		`{"error":"Mira"}`: "not a list",
		`[{"entity_type":"PERSON","start":0,"end":5}]`:  "outside the text",
		`[{"entity_type":"A] Mira","start":0,"end":4}]`: "entity_type",
	} {
		decision := withDetector(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if answer == "" {
				w.WriteHeader(http.StatusInternalServerError)
			}
			_, _ = io.WriteString(w, answer)
		})).Run(t.Context(), prompt("acme", `"Mira"`)).Decision
		assert.Equal(t, bus.CodeHookError, decision.Code)
		assert.Contains(t, decision.Reason, cause)
		assert.NotContains(t, decision.Reason, "Mira")
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for with, want := range map[string]string{
		`{detectors: [{url: "http://127.0.0.1:1"}]}`:                                  "detector 1: type is missing",
		`{detectors: [{type: presidio}]}`:                                             "url must be",
		`{detectors: [{type: presidio, url: "http://127.0.0.1:1", min_score: 80}]}`:   "min_score",
		`{detectors: [{type: presidio, url: "http://127.0.0.1:1", entities: [a b]}]}`: "an entity must",
		`{fields: [a, "--"]}`: "field 2 must be a name",
	} {
		_, err := config.Parse("c", []byte("hooks: [{name: r, type: redact, with: "+with+"}]"), config.Options{})
		assert.ErrorContains(t, err, want)
	}
}
